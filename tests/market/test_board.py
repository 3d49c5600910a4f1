"""The flow's logic and a gateway's copy of its results, on made-up trades."""

from collections import defaultdict
from itertools import count
from random import Random

import pytest
from librt.strings import BytesWriter

from engine.marketdata.board import Board
from engine.marketdata.reporter import Reporter
from schemas.batches import EventBatch
from schemas.candles import INTERVALS, INTERVALS_BY_NAME
from schemas.reports import KEYFRAME_SPACING, Report, last_keyframe
from schemas.rows import write_trade
from tests.market import reference
from tests.market.reference import at_us

SECOND_US = 1_000_000
DAY_US = 86_400 * SECOND_US
MARKETS = (1, 2)


def commands(seed, start_us, gaps_us, length=400, most_lots=1000):
    """The time and the trades of each. Some have none."""
    pick, time_us = Random(seed), start_us
    ids = {market: count(1) for market in MARKETS}
    for sequence in range(1, length + 1):
        time_us += pick.choice(gaps_us)
        out, market, side = BytesWriter(), pick.choice(MARKETS), pick.randint(0, 1)
        ticks = pick.randint(900, 1100)
        for fill in range(pick.choice([0, 1, 1, 2, 5])):
            ticks += pick.choice([0, 0, 1])
            taker = sequence + (fill > 3)  # A stop that the command fired.
            orders = (fill, taker) if side else (taker, fill)
            write_trade(
                out,
                **dict(zip(("buy_order_id", "sell_order_id"), orders, strict=True)),
                **dict.fromkeys(("buyer", "seller", "buyer_fee_units", "seller_fee_units"), 1),
                sequence=sequence,
                time_us=time_us,
                trade_id=next(ids[market]),
                price_ticks=ticks,
                quantity_lots=pick.randint(1, most_lots),
                market=market,
                taker_side=side,
            )
        yield time_us, out.getvalue()


def batched(made, size=1):
    made = list(made)
    groups = [made[at : at + size] for at in range(0, len(made), size)]
    return [
        EventBatch(number, 0, group[-1][0], trades=b"".join(trades for _, trades in group))
        for number, group in enumerate(groups, 1)
    ]


class Followed:
    def __init__(self, batches=()):
        self.reporter, self.board = Reporter(None), Board()
        self.payloads, self.trades = [], []
        self.closed = defaultdict(list)
        for batch in batches:
            self.take(batch)

    def take(self, batch):
        for made in self.reporter.process(batch):
            self.payloads.append(made.encode())
            report = Report.decode(self.payloads[-1])
            self.trades += report.trades
            for closing in self.board.apply(report):
                self.closed[closing.market, closing.interval.name].append(closing)

    def candles(self, market, name):
        closed = [each for closing in self.closed[market, name] for each in closing.candles(10**9)]
        still_open = self.board.markets[market].series.open_candle(INTERVALS_BY_NAME[name])
        return [tuple(candle.row()) for candle in [*closed, still_open]]


@pytest.mark.parametrize(
    ("start", "gaps_us", "names"),
    [
        # A Monday that also begins a month and a year.
        ("2023-12-31T23:50", [0, 1, 250_000, 999_999, 9 * SECOND_US], reference.INTERVALS),
        ("2024-02-27", [0, 600 * SECOND_US, 3599 * SECOND_US], reference.INTERVALS[1:]),
        ("2099-06-01", [DAY_US - 1, 1, DAY_US, 9 * DAY_US], reference.INTERVALS[9:]),
    ],
)
def test_candles_equal_those_from_polars(start, gaps_us, names):
    batches = batched(commands(1, at_us(start), gaps_us))
    followed = Followed(batches)
    assert [interval.name for interval in INTERVALS] == reference.INTERVALS
    for market in MARKETS:
        trades = reference.trades_of(batches, market)
        for name in names:
            expected = reference.candles(trades, name, batches[-1].time_us)
            assert followed.candles(market, name) == expected, name
        own = [trade for trade in followed.trades if trade.market == market]
        assert reference.as_aggregates(own) == reference.aggregates(trades)


@pytest.mark.parametrize("most_lots", [1000, 2**60])
def test_rolling_figures_are_right_after_hours_or_days_with_no_trade(most_lots):
    hours_us = [3600 * SECOND_US] * 4
    gaps_us = [*[0, 400_000, SECOND_US, 100 * SECOND_US] * 4, *hours_us, DAY_US - SECOND_US]
    batches = batched(commands(2, at_us("2024-01-01"), gaps_us, 250, most_lots))
    followed = Followed()
    for done, batch in enumerate(batches, 1):
        followed.take(batch)
        for market in followed.board.markets:
            trades = reference.trades_of(batches[:done], market)
            reference.check_rolling(followed.board, trades, market)


def test_batch_boundaries_change_nothing():
    made = list(commands(3, at_us("2024-01-31T23:30"), [0, 300_000, 20 * SECOND_US]))
    one_by_one = Followed(batched(made))
    for size in (2, 37, len(made)):
        followed = Followed(batched(made, size))
        assert followed.trades == one_by_one.trades
        assert followed.board.save() == one_by_one.board.save()
        for name in reference.INTERVALS:
            assert followed.candles(1, name) == one_by_one.candles(1, name)


def test_a_snapshot_at_any_batch_gives_the_same_reports():
    gaps_us = [0, 300_000, 100 * SECOND_US] * 3 + [DAY_US // 3, DAY_US]
    batches = batched(commands(4, at_us("2024-01-01"), gaps_us))
    followed = Followed()
    for batch in batches:
        followed.reporter = Reporter(followed.reporter.snapshot(), followed.reporter.pages())
        followed.take(batch)
    assert followed.payloads == Followed(batches).payloads


def test_a_new_term_is_reported_even_if_time_stands_still():
    batches = [EventBatch(at, 0, SECOND_US, term=term) for at, term in enumerate([7, 7, 8], 1)]
    assert [Report.decode(payload).batch for payload in Followed(batches).payloads] == [1, 3]


def test_a_jump_of_weeks_is_one_small_report():
    made = list(commands(5, at_us("2024-01-01"), [SECOND_US], 50))
    followed = Followed(batched([*made, (at_us("2024-02-01"), b"")]))
    assert len(followed.payloads) == 51
    assert len(followed.payloads[-1]) < 400
    _, *empty = followed.closed[1, "1s"][-1].candles(3)
    last_ms = at_us("2024-01-31T23:59:59") // 1000
    assert [candle.start_ms for candle in empty] == [last_ms - 2000, last_ms - 1000, last_ms]


def test_idle_markets_add_nothing_and_a_reader_starts_at_the_last_keyframe():
    made = list(commands(6, at_us("2024-01-01"), [SECOND_US], 50))
    made += [(made[-1][0] + beat * SECOND_US, b"") for beat in range(1, KEYFRAME_SPACING)]
    followed = Followed(batched(made))
    assert max(map(len, followed.payloads[400:KEYFRAME_SPACING])) < 50
    first = last_keyframe(len(followed.payloads))
    assert first == KEYFRAME_SPACING + 1
    late = Board()
    for payload in followed.payloads[first - 1 :]:
        late.apply(Report.decode(payload))
    assert late.save() == followed.board.save()
