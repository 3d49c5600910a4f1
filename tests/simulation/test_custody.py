from collections import Counter

import pytest
from msgspec.structs import replace

from tests.simulation.custody import simulate_custody
from tests.simulation.wallet import Node

REACHED = {
    *("signed withdrawal", "signed sweep", "signed gas", "signed rebalance", "replaced"),
    *("stage queued", "stage rejected", "stage unknown", "stage failed", "stage unpaid"),
    *("stage recalled", "reversed a deposit", "frozen", "unfrozen", "alert of a stranger"),
    *("refused daily_limit", "refused same_operator", "refused address_blocked", "trades"),
    *("worker killed", "restart_gateway", "restart_core", "cut_power"),
}


def test_the_books_match_the_chains_through_every_fault():
    counts = Counter()
    for seed in range(5):
        print(f"python -m tests.simulation --first {seed} --seeds 1 --custody")
        counts += simulate_custody(seed)
    assert REACHED - set(counts) == set()


def test_a_seed_repeats_exactly():
    assert simulate_custody(1, steps=3000) == simulate_custody(1, steps=3000)


class SendsBeforeLogging(Node):
    def sign(self, unsigned, accounts):
        self.broadcast(unsigned.body)
        return super().sign(unsigned, accounts)


class SeesOneOutput(Node):
    def scan(self, vault, first_height, last_height):
        blocks = super().scan(vault, first_height, last_height)
        if vault.chain.kind == "evm":  # There, the worker finds the rest by its balance.
            return blocks
        found = (t if t.claims else replace(t, changes=t.changes[:1]) for t in blocks.transactions)
        return replace(blocks, transactions=tuple(found))


class HidesReverts(Node):
    def scan(self, vault, first_height, last_height):
        blocks = super().scan(vault, first_height, last_height)
        found = (replace(each, succeeded=True) for each in blocks.transactions)
        return replace(blocks, transactions=tuple(found))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (SendsBeforeLogging, "paid unlogged"),
        (SeesOneOutput, "the vault is not the chain"),
        (HidesReverts, "not paid once"),
    ],
)
def test_a_faulty_node_is_caught(node, message):
    with pytest.raises(AssertionError, match=message):
        [simulate_custody(seed, steps=8000, node=node) for seed in range(6)]
