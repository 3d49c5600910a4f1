"""A gateway's copy of the board, which it keeps from the market-data log."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing

from engine.admission.order_state import OrderState
from engine.marketdata.board import Board, Figures
from engine.marketdata.series import Closing
from schemas.batches import EventBatch, UnknownFormatError
from schemas.reports import Report, last_keyframe
from sinks.history import HistoryUnavailable
from streams.log import Log, LogError, LogReader, Position

_READ_BYTES = 64 << 10  # Orders get a turn of the loop between reads.
_WAIT_S = 3
_RETRY_S = 5

logger = logging.getLogger(__name__)


class LiveBoard:
    def __init__(self, reports: Log, view_batch: int) -> None:
        self.board = Board()
        self.batch = 0  # The event batch of the last report.
        self.traded_batch = view_batch  # The gateway has told nobody of a trade after this one.
        self._reports = reports
        self._number: int | None = None  # Of the last report taken, once the start is known.
        self._listeners: list[Callable[[Report, list[Closing]], None]] = []
        self._advanced = asyncio.Event()

    def listen(self, listener: Callable[[Report, list[Closing]], None]) -> None:
        self._listeners.append(listener)

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        if events.trades:
            self.traded_batch = max(self.traded_batch, events.number)

    async def figures(self) -> dict[int, Figures]:
        """By market, once they include every trade that the gateway knew of at this call."""
        needed_batch = self.traded_batch
        try:
            async with asyncio.timeout(_WAIT_S):
                while self.batch < needed_batch:
                    await self._advanced.wait()
        except TimeoutError:
            cause = f"market data has reached batch {self.batch} of {needed_batch}"
            raise HistoryUnavailable(cause) from None
        return self.board.markets

    async def run(self) -> None:
        """A fault in this log must not stop the trading."""
        while True:
            try:
                if self._number is None:  # A broker may take seconds to answer.
                    last_number = await asyncio.to_thread(self._reports.last_number)
                    self._number = last_keyframe(last_number) - 1
                with closing(self._reports.reader(Position(self._number))) as reader:
                    await self._follow(reader)
            except (LogError, OSError, UnknownFormatError) as error:
                logger.warning("market data cannot be read: %s", error)
            await asyncio.sleep(_RETRY_S)

    async def _follow(self, reader: LogReader) -> None:
        loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(reader.fileno(), is_readable.set)
        try:
            while await is_readable.wait():
                is_readable.clear()
                for record in reader.read(_READ_BYTES):
                    self._apply(Report.decode(record.payload))
                self._advanced.set()
                self._advanced.clear()
        finally:
            loop.remove_reader(reader.fileno())

    def _apply(self, report: Report) -> None:
        closings = self.board.apply(report)
        self._number, self.batch = report.number, report.batch
        if report.trades:
            self.traded_batch = max(self.traded_batch, report.batch)
        for listener in self._listeners:
            listener(report, closings)
