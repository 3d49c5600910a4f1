"""Notes that no table can spell, and the bounds on what custody keeps."""

import pytest
from msgspec.structs import replace

from engine.admission.request import operate, withdraw
from engine.custody.checks import MAX_ATTEMPTS, MAX_OPEN_WITHDRAWALS
from engine.custody.parts import MAX_PARTS
from engine.custody.vault import KEPT_BLOCKS
from engine.custody.withdrawals import KEPT_CLIENT_IDS, Withdrawals
from schemas import custody_notes as custody
from schemas.codes import Reason, Stage
from tests.engine.custody.scenario import CustodyScenario
from tests.engine.custody.test_tables import OPENING
from tests.engine.scenario import run_scenario
from tests.engine.scenario_text import Line

TERMS = custody.Withdraw(1, "main", 1, 10**8, "away")
COIN = custody.CoinChange("ann:ETH", "ann", 1, "5")
DEPOSIT = custody.ChainTransaction("d2", 2, (COIN,))
PAYMENT = custody.Payment("main", "p", b"", "sweep", ("a",), ())


def scan(*transactions, height=2, block_hash="b"):
    return custody.ScanChain("main", 2, height, block_hash, transactions)


def changing(**fields):
    return scan(replace(DEPOSIT, changes=(replace(COIN, **fields),)))


@pytest.fixture
def pipeline():
    scenario = CustodyScenario(crashes=False)
    rows = ["chain main ETH:18 USD:6", "address ann", "mine d1 ann 100 ETH"]
    run_scenario(OPENING + [Line(__file__, 0, row) for row in rows], scenario)
    return scenario.pipeline


def reasons(pipeline, requests):
    requests = list(requests)
    pipeline.execute(*requests)
    return [request.reason for request in requests]


def test_nobody_may_send_the_notes_that_admission_writes(pipeline):
    forged = [
        TERMS,
        custody.Withdrawal(9, TERMS, 0, 0, 0, 0, Stage.REFUNDED),
        custody.Booking("main", DEPOSIT, (), (custody.Credit(1, 5, 0, COIN),), 1, 0),
        custody.CollectDebt(1, 1, 5),
        *pipeline.view.registry.custody.as_notes(),
    ]
    assert reasons(pipeline, map(operate, forged)) == [Reason.NOT_ALLOWED] * 5


def test_malformed_notes_are_refused(pipeline):
    malformed = [
        *(changing(atoms=atoms) for atoms in ["", "1.5", "1e3", "5\n", "9" * 79]),
        *(changing(asset=asset) for asset in [0, 2, 2**63]),
        changing(address="hot"),
        *(scan(replace(DEPOSIT, hash=text)) for text in ["", "a\nb", "x" * 101]),
        *(scan(replace(DEPOSIT, height=height)) for height in [1, 3]),
        *(scan(height=height) for height in [1, 2**63]),
        scan(block_hash=""),
        custody.SeePending("main", changing(address="other").transactions, 3),
        replace(PAYMENT, claims=()),
        replace(PAYMENT, purpose="withdrawal"),
        custody.BlockAddress("a\n", True),
    ]
    assert set(reasons(pipeline, map(operate, malformed))) == {Reason.BAD_TERMS}
    assert reasons(pipeline, map(operate, [scan(DEPOSIT), PAYMENT])) == [Reason.NONE] * 2


def test_a_scan_needs_each_of_its_parts_once_and_only_the_latest_are_held(pipeline):
    parts = [custody.ScanPart("main", str(n), (DEPOSIT,)) for n in range(MAX_PARTS + 1)]
    assert not any(reasons(pipeline, map(operate, parts)))
    named = [("0", "1"), ("1", "1"), ("1", "2"), ("1", "2")]
    answers = reasons(pipeline, (operate(replace(scan(), parts=each)) for each in named))
    assert answers == [Reason.NOT_ALLOWED] * 2 + [Reason.NONE, Reason.NOT_ALLOWED]
    booked = pipeline.view.registry.custody.vaults["main"].bookings[-1]
    assert booked.transaction == replace(DEPOSIT, changes=(COIN, COIN))


def test_open_withdrawals_and_attempts_are_bounded(pipeline):
    asked = (withdraw(TERMS) for _ in range(MAX_OPEN_WITHDRAWALS + 1))
    signed = (operate(replace(PAYMENT, hash=f"p{n}")) for n in range(MAX_ATTEMPTS + 1))
    for requests in asked, signed:
        *taken, last = reasons(pipeline, requests)
        assert (set(taken), last) == ({Reason.NONE}, Reason.TOO_MANY_ORDERS)


def test_old_bookings_are_forgotten(pipeline):
    pipeline.execute(operate(scan(DEPOSIT)))
    vault = pipeline.view.registry.custody.vaults["main"]
    for first, height, kept in [(3, KEPT_BLOCKS + 1, {"d2"}), (KEPT_BLOCKS + 2, 5000, set())]:
        pipeline.execute(operate(custody.ScanChain("main", first, height, f"b{height}")))
        assert {each.transaction.hash for each in vault.bookings} == vault.booked == kept


def test_an_account_keeps_only_its_latest_client_ids():
    withdrawals = Withdrawals()
    withdrawals.name(2, "0", 0)
    for number in range(KEPT_CLIENT_IDS + 1):
        withdrawals.name(1, str(number), number)
    assert len(withdrawals.client_ids) == KEPT_CLIENT_IDS + 1
    assert {(1, "0"), (1, "1"), (2, "0")} - withdrawals.client_ids.keys() == {(1, "0")}
