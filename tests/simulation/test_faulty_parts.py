"""The checks against the chains and the venue must be able to fail."""

import pytest
from msgspec.structs import replace

from schemas.desk_notes import VenueFill
from tapeline.compiled import ROOT
from tests.simulation.exchange import simulate
from tests.simulation.planted import FAULTS
from tests.simulation.venue import Worker
from tests.simulation.wallet import Node

DESK_SEEDS, CUSTODY_SEEDS = range(4, 400, 8), range(6, 400, 8)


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


class SignsAgain(Worker):
    def send(self, order):
        super().send(order)
        super().send(replace(order, nonce_ms=self.world.random.getrandbits(40)))


class ForgetsAUnitOfFee(Worker):
    def report(self, note):
        is_fill = isinstance(note, VenueFill)
        super().report(replace(note, fee_units=note.fee_units - 1) if is_fill else note)


@pytest.mark.parametrize(
    ("part", "faulty", "seeds", "message"),
    [
        ("custodian.Node", SendsBeforeLogging, CUSTODY_SEEDS, "paid unlogged"),
        ("custodian.Node", SeesOneOutput, CUSTODY_SEEDS, "the vault is not the chain"),
        ("custodian.Node", HidesReverts, CUSTODY_SEEDS, "not paid once"),
        ("desk.Worker", SignsAgain, DESK_SEEDS, "took an order twice"),
        ("desk.Worker", ForgetsAUnitOfFee, DESK_SEEDS, "money differs"),
    ],
)
def test_a_faulty_part_is_caught(monkeypatch, part, faulty, seeds, message):
    monkeypatch.setattr(f"tests.simulation.{part}", faulty)
    with pytest.raises(AssertionError, match=message):
        [simulate(seed, steps=2000) for seed in seeds]


def test_each_planted_fault_still_has_its_place_in_the_source():
    assert [f.name for f in FAULTS if (ROOT / f.path).read_text().count(f.right) != 1] == []
