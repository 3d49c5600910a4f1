"""The market-data state beside the simulated exchange, with crashes of its own."""

from collections import defaultdict
from datetime import UTC, datetime

from engine.marketdata.board import Board
from engine.marketdata.reporter import Reporter
from schemas.batches import EventBatch
from schemas.candles import INTERVALS
from schemas.codes import Flag, Side
from schemas.layouts import Trade
from schemas.reports import Report
from tests.engine.rows import read_rows

_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


class MarketData:
    """It may be ahead of an events log that a power cut has shortened, and must then wait."""

    def __init__(self, world):
        self.reports = {}  # By number.
        self._world = world
        self._batch, self._reporter = 0, Reporter(None)
        self._snapshots = [(0, None, {})]
        world.add_steps({self.report: 100, self.snapshot_reporter: 2}, {self.restart_reporter: 1})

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
        self._snapshots.append((self._batch, self._reporter.snapshot(), self._reporter.pages()))

    def restart_reporter(self):
        self._batch, snapshot, pages = self._world.random.choice(self._snapshots[-3:])
        self._reporter = Reporter(snapshot, pages)

    def check(self):
        """Its figures follow from the trades."""
        while self.report():
            pass
        board, trades = Board(), defaultdict(list)
        for payload in self.reports.values():
            board.apply(Report.decode(payload))
        for payload in self._world.events.payloads:
            for trade in read_rows(Trade, EventBatch.decode(payload).trades):
                if not trade.flags & Flag.DELEVERAGE:  # These are not public.
                    trades[trade.market].append(trade)
        assert board.markets.keys() == trades.keys()
        self._world.counts["trades"] += sum(map(len, trades.values()))
        for market, figures in board.markets.items():
            _check_figures(figures, trades[market], board.time_us // 10**6)


def _check_figures(figures, trades, now_s):
    assert figures.last_trade.last_lots == trades[-1].quantity_lots
    assert figures.rolling.previous_close_ticks == _close_before(trades, now_s - 86_400)
    for candle, length_s in (figures.day(), 86_400), (figures.five_minutes(), 300):
        assert tuple(candle.row()[1:]) == _since(trades, now_s - length_s)
    for interval in INTERVALS:
        start_s = _start_s(interval.name, now_s)
        expected = start_s * 1000, *_since(trades, start_s)
        assert tuple(figures.series.open_candle(interval).row()) == expected


def _start_s(interval, now_s):
    """Weeks begin on Monday, which 1970 did not."""
    count, unit = int(interval[:-1]), interval[-1]
    if unit == "M":
        month = datetime.fromtimestamp(now_s, UTC).replace(day=1, hour=0, minute=0, second=0)
        return int(month.timestamp())
    return now_s - (now_s + 3 * _UNIT_S["d"] * (unit == "w")) % (count * _UNIT_S[unit])


def _close_before(trades, time_s):
    return next((t.price_ticks for t in reversed(trades) if t.time_us < time_s * 10**6), 0)


def _since(trades, start_s):
    inside = [trade for trade in trades if trade.time_us >= start_s * 10**6]
    if not inside:
        return *[_close_before(trades, start_s)] * 4, -1, -1, *[0] * 5
    prices = [trade.price_ticks for trade in inside]
    return (
        *(prices[0], max(prices), min(prices), prices[-1]),
        *(inside[0].trade_id, inside[-1].trade_id, len(inside)),
        *_volumes(inside),
        *_volumes([trade for trade in inside if trade.taker_side == Side.BUY]),
    )


def _volumes(trades):
    lots = sum(trade.quantity_lots for trade in trades)
    return lots, sum(trade.quantity_lots * trade.price_ticks for trade in trades)
