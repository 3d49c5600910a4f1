"""The market-data state beside the simulated exchange, with crashes of its own."""

from engine.marketdata.board import Board
from engine.marketdata.reporter import Reporter
from schemas.batches import EventBatch
from schemas.candles import INTERVALS
from schemas.codes import Flag
from schemas.reports import Report
from tests.market import reference


class MarketData:
    """It may be ahead of an events log that a power cut has shortened, and must then wait."""

    def __init__(self, world):
        self.reports = {}  # By number.
        self._world = world
        self._batch, self._reporter = 0, Reporter(None)
        self._snapshots = [(0, None)]
        world.add_steps({self.report: 100, self.snapshot_reporter: 2, self.restart_reporter: 1})

    def report(self):
        events = self._world.events
        if self._batch >= events.published:
            return False
        for report in self._reporter.process(EventBatch.decode(events.payloads[self._batch])):
            payload = report.encode()
            assert self.reports.setdefault(report.number, payload) == payload, "promise 2"
        self._batch += 1
        return True

    def snapshot_reporter(self):
        self._snapshots.append((self._batch, self._reporter.snapshot()))

    def restart_reporter(self):
        self._batch, snapshot = self._world.random.choice(self._snapshots[-3:])
        self._reporter = Reporter(snapshot)

    def check(self):
        """Its figures follow from the trades."""
        while self.report():
            pass
        board, batches = Board(), list(map(EventBatch.decode, self._world.events.payloads))
        for payload in self.reports.values():
            board.apply(Report.decode(payload))
        assert board.markets
        for market, figures in board.markets.items():
            trades = reference.trades_of(batches, market)
            trades = trades.filter(trades["flags"] & Flag.DELEVERAGE == 0)  # These are not public.
            reference.check_rolling(board, trades, market)
            for interval in INTERVALS if len(trades) else ():
                [expected] = reference.candles(trades, interval.name, board.time_us, last=1)
                assert tuple(figures.series.open_candle(interval).row()) == expected
