from collections import Counter
from random import Random

from engine.admission.request import cancel
from flows.sequencer import MAX_INBOX
from schemas.codes import Reason, Step, names
from tests.engine.test_model import ONLY_FROM_PERPETUALS
from tests.simulation.exchange import LONG_STEPS, Exchange, simulate
from tests.simulation.world import World

# Past the first few, each runs only if something is still to be reached.
SEEDS = 0, 3, 28, 18, 7, *range(30, 60)
REACHED = {
    *(f"answer {reason}" for reason in ("not_ready", "outcome_unknown", "insufficient_funds")),
    *("answer duplicate_client_id", "lost answer given again", "place_again"),
    *("ended time_up", "ended cancel_timer", "ended by_operator", "ended other_leg"),
    *("ended self_trade", "write torn", "write ignored", "late write counted", "handed over"),
    *(f"step {name}" for name in names(Step).values()),
    *(names(Reason)[reason] for reason in ONLY_FROM_PERPETUALS),
    *("BadDebt", "MarginCall", "SettleFunding", "deficit", "moved", "released"),
    *("wash_trading", "spoofing", "trades", "file of commands torn", "file of events torn"),
    *("sent large_order", "sent at_venue", "sent venue_only", "sent exposure_limit"),
    *("sent hedge", "sent routed", "rule loss_limit", "posted reserve", "posted funding"),
    *("liquidated against desk", "liquidated against routed", "ended venue_failed"),
    *("refused stale_quote", "refused already_exists", "refused venue_margin_low"),
    *("venue refused", "venue filled in part", "venue saw a repeat", "venue late"),
    *("signed withdrawal", "signed sweep", "signed gas", "signed rebalance", "replaced"),
    *("stage queued", "stage rejected", "stage unknown", "stage failed", "stage unpaid"),
    *("stage recalled", "reversed a deposit", "frozen", "unfrozen", "alert of a stranger"),
    *("refused daily_limit", "refused same_operator", "refused address_blocked", "worker killed"),
}


def test_the_promises_hold_through_every_fault():
    counts, wanted = Counter(), REACHED | {step.__name__ for step in Exchange(1).world.weights}
    for seed in SEEDS:
        print(f"python -m tests.simulation --first {seed} --seeds 1 --steps {LONG_STEPS}")
        counts += simulate(seed, LONG_STEPS)
        print("not yet reached:", sorted(wanted - set(counts)))
        if wanted <= set(counts):
            break
    assert wanted - set(counts) == set()
    assert counts["answer none"] > max(5000, counts["answer not_ready"])


def test_a_seed_repeats_exactly():
    assert simulate(7) == simulate(7)


def test_a_full_inbox_refuses_at_once():
    world = World(Random(0))
    world.settle()
    for _ in range(MAX_INBOX):
        world.sequencer.submit(cancel(1, 1, 1))
    assert not world.counts
    world.submit(one_more := cancel(1, 1, 1))
    assert one_more.reason == Reason.OVERLOADED
