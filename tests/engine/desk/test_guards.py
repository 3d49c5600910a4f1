"""What tables cannot say: many orders, a listing in flight, and notes with any numbers in them."""

from random import Random

import pytest
from msgspec.structs import replace

from engine.admission.request import operate, place
from engine.desk.routing import MAX_OWN_VENUE_ORDERS, MAX_VENUE_ORDERS
from schemas import desk_notes, notes
from schemas.codes import House, OrderType, Reason, Side
from schemas.specs import Asset
from tests.engine.desk.scenario import DeskScenario
from tests.engine.desk.test_tables import OPENING
from tests.engine.scenario import run_scenario
from tests.engine.scenario_text import Line

EDGES = [0, 1, -1, 2, 100_000, 2**31, 2**40, 2**55, 2**56, 2**62, 2**63 - 1, -(2**63), 2**64 - 1]


def desk_after(*rows):
    scenario = DeskScenario()
    run_scenario(OPENING + [Line(__file__, at, row) for at, row in enumerate(rows)], scenario)
    return scenario.pipeline


def buy(account, lots, market=1):
    return place(account, market, Side.BUY, OrderType.MARKET, 0, lots)


def test_one_account_cannot_take_every_place_at_the_venue():
    pipeline = desk_after("desk mode=HL_MODE", *[f"trader t{n} 10000" for n in range(3)])
    counts = []
    for account in range(1, 6):
        orders = [buy(account, 100) for _ in range(MAX_OWN_VENUE_ORDERS + 1)]
        pipeline.execute(*orders)
        assert orders[-1].reason == Reason.VENUE_BUSY
        counts.append(sum(not order.reason for order in orders))
    assert counts == [MAX_OWN_VENUE_ORDERS] * 4 + [0]
    assert sum(counts) == MAX_VENUE_ORDERS


def test_open_interest_is_what_customers_hold():
    rows = "route ann buy 20 @ 1001", "deal bob sell 9 @ 998 times=12", "hedged sell 54 @ 999"
    assert desk_after(*rows).view.futures.contracts[1].open_interest_lots == 12_800


def test_a_listing_in_flight_stops_nothing():
    pipeline = desk_after("deal ann buy 9 @ 1002.01 times=12")
    spec = pipeline.view.registry.catalog.markets[1].spec
    rules = replace(spec.rules, dealer=replace(spec.rules.dealer, coin="ETH"))
    listing = notes.ListMarket(replace(spec, symbol="ETH", base=Asset("ETH", 2), rules=rules))
    early = [
        operate(desk_notes.Quote(2, ((1, 1),), ((2, 1),), 1)),
        operate(desk_notes.Rehedge(House.HEDGE, 2)),
    ]
    others = [buy(2, 100), operate(desk_notes.Rehedge(House.HEDGE, 1))]
    pipeline.execute(operate(listing), *early, *others, order := buy(1, 100, market=2))
    assert [each.reason for each in early] == [Reason.UNKNOWN_MARKET] * 2
    assert [each.reason for each in others] == [Reason.NONE] * 2
    assert order.reason == Reason.STALE_QUOTE


@pytest.mark.parametrize(
    "note",
    [
        desk_notes.Deal(1, 1, 1, 1, 1),
        desk_notes.VenueOrder(1, House.HEDGE, 1, Side.BUY, 1, 1, 1, 1),
        desk_notes.DeskTally(),
        desk_notes.FundReserve(1, 2, 1),
    ],
    ids=lambda note: type(note).__name__,
)
def test_no_worker_may_write_this(note):
    [answer] = desk_after().execute(operate(note))
    assert answer.reason == Reason.NOT_ALLOWED


@pytest.mark.parametrize("together", [1, 200])
@pytest.mark.parametrize(
    "make",
    [
        lambda n: desk_notes.VenueFill(House.HEDGE, 1, 0, str(n), Side.BUY, 2**38, 2**17, 0, n),
        lambda n: desk_notes.VenueFunding(House.HEDGE, 1, 2**55, n),
    ],
    ids=["fills", "funding"],
)
def test_the_venue_cannot_take_the_books_past_64_bits(make, together):
    pipeline, requests = desk_after(), [operate(make(n)) for n in range(400)]
    for start in range(0, 400, together):
        pipeline.execute(*requests[start : start + together])
    assert (requests[0].reason, requests[-1].reason) == (Reason.NONE, Reason.NOTIONAL_TOO_LARGE)


def test_no_number_in_a_note_stops_the_exchange():
    random, pipeline = Random(7), desk_after("route ann buy 20 @ 1001", "deal bob buy 1 @ 1002.01")
    for turn in range(1, 400):
        pipeline.execute(buy(1, 1100))
        sent = max(pipeline.view.registry.desk.venue_orders, default=0)
        level = random.choice(EDGES), random.choice(EDGES)
        sound = [
            desk_notes.Quote(1, ((99_900, 5000),), ((100_100, 5000),), 1),
            desk_notes.Quote(1, (level,), ((2**50, 1),), 1),
            desk_notes.Quote(1, ((1, 1),), (level,), 1),
            desk_notes.VenueFill(House.ROUTED, 1, sent, str(turn), Side.BUY, 1, 100_100, 0, turn),
            desk_notes.VenueFill(House.HEDGE, 1, 0, str(turn), Side.SELL, 1, 100_100, 0, turn),
            desk_notes.VenueDone(sent, 0),
            desk_notes.VenueFunding(House.HEDGE, 1, 1, turn),
            desk_notes.VenueBalance(House.HEDGE, 1, 0),
            desk_notes.Rehedge(random.choice([House.ROUTED, House.HEDGE]), 1),
            desk_notes.ReviewDesk(0, 0),
        ]
        note = random.choice(sound)
        fields = [name for name in note.__struct_fields__ if type(getattr(note, name)) is int]
        odd = replace(note, **{random.choice(fields): random.choice(EDGES)})
        close = place(2, 1, Side.SELL, OrderType.MARKET, 0, 1)
        pipeline.execute(operate(odd), operate(random.choice(sound[1:3])), close, operate(sound[0]))
    pipeline.restart()
    pipeline.referee.check_view(pipeline.view)
    assert pipeline.referee.seen["VenueFill"] > 10
