from collections import Counter

import pytest
from msgspec.structs import replace

from schemas.desk_notes import VenueFill
from tests.simulation.desk import simulate_desk
from tests.simulation.venue import Worker

REACHED = {
    *("sent large_order", "sent at_venue", "sent venue_only", "sent exposure_limit"),
    *("sent hedge", "sent routed", "rule loss_limit", "posted reserve", "posted funding"),
    *("liquidated against desk", "liquidated against routed", "ended venue_failed"),
    *("refused stale_quote", "refused already_exists", "refused venue_margin_low"),
    *("venue refused", "venue filled in part", "venue saw a repeat", "venue late"),
    *("kill_worker", "restart_risk", "restart_gateway", "restart_core", "cut_power"),
}


def test_the_books_match_the_venue_through_every_fault():
    counts = Counter()
    for seed in range(6):
        print(f"python -m tests.simulation --first {seed} --seeds 1 --desk")
        counts += simulate_desk(seed)
    assert REACHED - set(counts) == set()


def test_a_seed_repeats_exactly():
    assert simulate_desk(1, steps=1500) == simulate_desk(1, steps=1500)


class SignsAgain(Worker):
    def send(self, order):
        super().send(replace(order, nonce_ms=self.world.random.getrandbits(40)))


class ForgetsAUnitOfFee(Worker):
    def report(self, note):
        is_fill = isinstance(note, VenueFill)
        super().report(replace(note, fee_units=note.fee_units - 1) if is_fill else note)


@pytest.mark.parametrize(
    ("worker", "message"),
    [(SignsAgain, "took an order twice"), (ForgetsAUnitOfFee, "money differs")],
)
def test_a_faulty_worker_is_caught(worker, message):
    with pytest.raises(AssertionError, match=message):
        [simulate_desk(seed, steps=4000, worker=worker) for seed in range(4)]
