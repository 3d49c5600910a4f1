"""The engine against the plain model. The pipeline's referee compares them after every batch."""

from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from engine.admission.view import View
from engine.matching.lane import LANE_COUNT
from schemas.codes import Action, Change, Reason, names
from schemas.notes import Refusal
from tests.engine.flow import random_request
from tests.engine.model.admission import objections
from tests.engine.model.funding import hold_for
from tests.engine.model.things import DAY_US
from tests.engine.pipeline import Core, opened
from tests.engine.rows import rebatch
from tests.engine.states import state_of_view

NOT_FROM_A_RANDOM_FLOW = {
    *(Reason.TOO_MANY_WAITING, Reason.TOO_MANY_MARKETS),
    *range(Reason.NONCE_USED, Reason.TOO_MANY_AGENTS + 1),
    *range(Reason.STALE_QUOTE, Reason.OUTCOME_UNKNOWN + 1),  # The desk, custody, the sequencer.
}
ONLY_FROM_PERPETUALS = {
    *(Reason.NOTHING_TO_REDUCE, Reason.LIQUIDATING),
    *range(Reason.INSUFFICIENT_MARGIN, Reason.UNBACKED + 1),
}
# By an order's type, by a condition that it has, or by how it came to change.
OUTCOMES = {
    "limit": "filled, expired self_trade, rejected price_band, expired price_band",
    "ioc": "filled, expired no_liquidity, expired self_trade, rejected in_auction",
    "fok": "filled, expired no_liquidity",
    "market": "filled, expired no_liquidity, expired self_trade, expired price_band, reduced",
    "resting": "expired self_trade, canceled cancel_timer, canceled by_operator",
    "auction": "filled, expired self_trade, triggered",
    "change": "unchanged not_a_reduction, unchanged notional_too_small",
    "quote_units": "filled, rejected no_liquidity, rejected notional_too_small",
    "display_lots": "filled, reduced, triggered",
    "expires_us": "filled, expired time_up",
    "trigger": "triggered, filled, rejected would_trigger, expired budget_spent, expired time_up",
    "trailing_bps": "triggered, filled",
    "other_leg_id": "filled, triggered, reduced, canceled, expired other_leg, rejected other_leg",
}


def trade_at_random(pipeline, random, rounds):
    """A lone request is judged as the model judges it. A burst races in one batch."""
    model = pipeline.referee.model
    for _ in range(rounds):
        if random.random() < 0.3:
            pipeline.wait(random.choices([1, 3000, 30_000, DAY_US], [30, 60, 20, 1])[0])
        if random.random() < 0.02:
            pipeline.restart()
        burst = [random_request(random, model) for _ in range(random.choice([1, 1, 1, 2, 6]))]
        reason = next(objections(model, burst[0]), Reason.NONE)
        is_placed = burst[0].action == Action.PLACE and not reason
        hold_units = hold_for(model, burst[0]) if is_placed else 0
        first = len(pipeline.log)
        assert set(pipeline.execute(*burst)) >= set(burst)
        logged = pipeline.log[first]
        found = logged.note.reason if isinstance(logged.note, Refusal) else Reason.NONE
        assert (found, logged.hold_units) == (reason, hold_units), logged


def check_replay(pipeline, sizes, restores):
    """In other batches, and restored from snapshots on the way, the log gives the same events."""
    core, view = Core(), View()
    for batch in rebatch(pipeline.log, sizes):
        view.apply(core.process(batch))
        if restores(batch.number):
            before = state_of_view(view)
            core, view = Core(core.snapshot()), View(view.snapshot())
            assert state_of_view(view) == before
    assert view.digest == pipeline.view.digest
    assert state_of_view(view) == state_of_view(pipeline.view)


@settings(max_examples=100)
@given(
    random=st.randoms(use_true_random=False),
    rounds=st.integers(1, 60),
    sizes=st.lists(st.integers(1, 40), min_size=1, max_size=4),
    restore_every=st.integers(1, 5),
)
def test_any_flow_matches_the_model_in_any_batches(random, rounds, sizes, restore_every):
    pipeline = opened()
    trade_at_random(pipeline, random, rounds)
    check_replay(pipeline, sizes, lambda number: number % restore_every == 0)


def test_long_flows_reach_every_outcome_in_every_busy_market():
    seen, trades = set(), []
    for seed, sizes in enumerate([[1], [4096], [1, 7], [100], [3], [20]]):
        pipeline = opened()
        trade_at_random(pipeline, Random(seed), 1000)
        check_replay(pipeline, sizes, lambda number: number % 9 == 0)
        seen |= set(pipeline.referee.seen)
        trades += pipeline.referee.trades

    spot_reasons = set(names(Reason)) - NOT_FROM_A_RANDOM_FLOW - ONLY_FROM_PERPETUALS
    assert {reason for *_, reason in seen} == spot_reasons
    reached = {
        (kind, f"{names(Change)[change]} {names(Reason)[reason]}".removesuffix(" none"))
        for kind, change, reason in seen
    }
    wanted = {(kind, each) for kind, text in OUTCOMES.items() for each in text.split(", ")}
    assert wanted - reached == set()
    assert min(trade.buyer_fee_units for trade in trades) < 0
    assert min(trade.seller_fee_units for trade in trades) < 0
    lanes = [market % LANE_COUNT for market in {trade.market for trade in trades}]
    assert 1 < len(set(lanes)) < len(lanes)
