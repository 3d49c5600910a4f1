"""The market-data flow's state machine: event batches in, reports out."""

from typing import Final, final

from msgspec import json

from engine.marketdata.board import Board
from engine.marketdata.paged_queue import Pages
from engine.marketdata.series import Closing
from engine.marketdata.window import Window
from schemas.aggregator import aggregate
from schemas.batches import EventBatch
from schemas.candles import DAY_MS, MINUTE_MS, SECOND, Candle
from schemas.reports import Report, Rolling, SavedReporter, last_keyframe
from schemas.snapshot import SnapshotError, seal, unseal

_SNAPSHOT_VERSION: Final = 2


@final
class _Windows:
    def __init__(self) -> None:
        self.day: Final = Window(DAY_MS)
        self.five_minutes: Final = Window(5 * MINUTE_MS)

    def add(self, second: Candle) -> None:
        self.day.add(second)
        self.five_minutes.add(second)

    def expire(self, now_ms: int) -> bool:
        return self.day.expire(now_ms) | self.five_minutes.expire(now_ms)

    def rolling(self, market: int) -> Rolling:
        day, five_minutes = self.day.summary().row(), self.five_minutes.summary().row()
        return Rolling(market, day, five_minutes, self.day.previous_close_ticks)


@final
class Reporter:
    def __init__(self, snapshot: bytes | None, pages: Pages | None = None) -> None:
        """`pages` must include what `pages()` gave when the snapshot was taken."""
        self.board: Final = Board()
        self._number = 0
        self._batch = 0
        self._term = 0
        self._last_aggregate_ids: dict[int, int] = {}
        self._windows: Final[dict[int, _Windows]] = {}  # By market.
        if snapshot is not None:
            saved = json.decode(unseal(_SNAPSHOT_VERSION, snapshot), type=SavedReporter)
            self._restore(saved, pages or {})

    def process(self, events: EventBatch) -> list[Report]:
        if events.number != self._batch + 1:
            raise SnapshotError(f"event batch {events.number} came after batch {self._batch}")
        # A new gateway waits for a report, which must come even if its clock has been set back.
        is_new_term = events.term != self._term
        is_new_second = SECOND.floor_ms(events.time_us // 1000) > self.board.second_ms
        self._batch, self._term = events.number, events.term
        if not (events.trades or is_new_second or is_new_term):
            return []
        self._number += 1
        keyframe = self.board.save() if last_keyframe(self._number) == self._number else None
        trades = aggregate(events.trades, self._last_aggregate_ids)
        closings = self.board.follow(trades, events.time_us)
        rolling = self._roll(closings) if closings else []
        self.board.roll(rolling)
        return [Report(self._number, events.number, events.time_us, trades, rolling, keyframe)]

    def snapshot(self) -> bytes:
        saved = SavedReporter(
            self._number,
            self._batch,
            self._term,
            self._last_aggregate_ids,
            self.board.save(),
            {market: (w.day.save(), w.five_minutes.save()) for market, w in self._windows.items()},
        )
        return seal(_SNAPSHOT_VERSION, json.encode(saved))

    def pages(self) -> Pages:
        """The bulk of the state, which a snapshot only names."""
        pages: Pages = {}
        for windows in self._windows.values():
            pages.update(windows.day.pages())
            pages.update(windows.five_minutes.pages())
        return pages

    def _roll(self, closings: list[Closing]) -> list[Rolling]:
        traded: set[int] = set()
        for closing in closings:
            if closing.interval is SECOND and closing.candle.trades:
                if closing.market not in self._windows:
                    self._windows[closing.market] = _Windows()
                self._windows[closing.market].add(closing.candle)
                traded.add(closing.market)
        return [
            windows.rolling(market)
            for market, windows in self._windows.items()
            if windows.expire(self.board.second_ms) or market in traded
        ]

    def _restore(self, saved: SavedReporter, pages: Pages) -> None:
        self._number, self._batch, self._term = saved.number, saved.batch, saved.term
        self._last_aggregate_ids = saved.last_aggregate_ids
        self.board.load(saved.board)
        for market, (day, five_minutes) in saved.windows.items():
            windows = self._windows[market] = _Windows()
            windows.day.load(day, pages)
            windows.five_minutes.load(five_minutes, pages)
