"""A rolling window over the seconds that had trades."""

from collections import deque
from typing import Final, final

from engine.marketdata.paged_queue import PagedQueue, Pages
from schemas.candles import SECOND_MS, Candle, candle_from_row
from schemas.reports import SavedWindow


@final
class Window:
    def __init__(self, length_ms: int) -> None:
        self.length_ms: Final = length_ms
        self.previous_close_ticks = 0  # Of the last second that left.
        self._oldest: Candle | None = None
        self._later: Final = PagedQueue()  # The seconds after it: 86,400 on a busy day.
        self._newest = Candle(0, 0)
        self._total = Candle(0, 0)
        self._highs: Final = _Extremes(1)
        self._lows: Final = _Extremes(-1)

    def add(self, second: Candle) -> None:
        if self._oldest is None:
            self._oldest = second
        else:
            _push(self._later, second, self._newest)
        self._newest = second
        self._total.extend(second)
        self._highs.add(second.start_ms, second.high_ticks)
        self._lows.add(second.start_ms, second.low_ticks)

    def expire(self, now_ms: int) -> bool:
        """Drop what is too old at the start of this second, and say whether there was any."""
        has_changed = False
        while self._oldest is not None and self._oldest.start_ms < now_ms - self.length_ms:
            gone, has_changed = self._oldest, True
            self.previous_close_ticks = gone.close_ticks
            self._total.add_sums(gone, -1)
            self._highs.drop(gone.start_ms)
            self._lows.drop(gone.start_ms)
            self._oldest = None if self._later.is_empty else _pop(self._later, gone)
        return has_changed

    def summary(self) -> Candle:
        """Its start is left at 0, as that moves each second."""
        if self._oldest is None:
            return Candle(0, self.previous_close_ticks)
        summary = self._total.followed_by(Candle(0, 0))
        summary.open_ticks = self._oldest.open_ticks
        summary.first_trade_id = self._oldest.first_trade_id
        summary.high_ticks, summary.low_ticks = self._highs.best(), self._lows.best()
        return summary

    def pages(self) -> Pages:
        return self._later.pages()

    def save(self) -> SavedWindow:
        return SavedWindow(
            previous_close_ticks=self.previous_close_ticks,
            oldest=None if self._oldest is None else self._oldest.row(),
            later=self._later.save(),
            newest=self._newest.row(),
            total=self._total.row(),
            highs=list(self._highs.prices),
            lows=list(self._lows.prices),
        )

    def load(self, saved: SavedWindow, pages: Pages) -> None:
        self.previous_close_ticks = saved.previous_close_ticks
        self._oldest = None if saved.oldest is None else candle_from_row(saved.oldest)
        self._later.load(saved.later, pages)
        self._newest, self._total = candle_from_row(saved.newest), candle_from_row(saved.total)
        self._highs.prices.extend(saved.highs)
        self._lows.prices.extend(saved.lows)


def _push(queue: PagedQueue, second: Candle, before: Candle) -> None:
    """Each field goes as its difference from a good guess, which takes a byte or a few."""
    queue.push((second.start_ms - before.start_ms) // SECOND_MS)
    queue.push(second.low_ticks - before.low_ticks)
    queue.push(second.open_ticks - second.low_ticks)
    queue.push(second.high_ticks - second.low_ticks)
    queue.push(second.close_ticks - second.low_ticks)
    queue.push(second.first_trade_id - before.last_trade_id)
    queue.push(second.last_trade_id - second.first_trade_id)
    queue.push(second.trades)
    queue.push(second.lots)
    queue.push(second.tick_lots - second.low_ticks * second.lots)
    queue.push(second.taker_buy_lots)
    queue.push(second.taker_buy_tick_lots - second.low_ticks * second.taker_buy_lots)


def _pop(queue: PagedQueue, before: Candle) -> Candle:
    second = Candle(before.start_ms + queue.pop() * SECOND_MS, 0)
    second.low_ticks = queue.pop() + before.low_ticks
    second.open_ticks = queue.pop() + second.low_ticks
    second.high_ticks = queue.pop() + second.low_ticks
    second.close_ticks = queue.pop() + second.low_ticks
    second.first_trade_id = queue.pop() + before.last_trade_id
    second.last_trade_id = queue.pop() + second.first_trade_id
    second.trades = queue.pop()
    second.lots = queue.pop()
    second.tick_lots = queue.pop() + second.low_ticks * second.lots
    second.taker_buy_lots = queue.pop()
    second.taker_buy_tick_lots = queue.pop() + second.low_ticks * second.taker_buy_lots
    return second


@final
class _Extremes:
    """The prices that no later one has passed, so the first is the highest or the lowest."""

    def __init__(self, sign: int) -> None:
        self._sign: Final = sign
        self.prices: Final[deque[tuple[int, int]]] = deque()

    def add(self, start_ms: int, price_ticks: int) -> None:
        while self.prices and (price_ticks - self.prices[-1][1]) * self._sign >= 0:
            self.prices.pop()
        self.prices.append((start_ms, price_ticks))

    def drop(self, start_ms: int) -> None:
        if self.prices[0][0] == start_ms:
            self.prices.popleft()

    def best(self) -> int:
        return self.prices[0][1]
