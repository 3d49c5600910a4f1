from contextlib import suppress
from decimal import Decimal

import pytest
from msgspec.structs import replace

from connectors.chains.chain import NodeUnavailable
from connectors.chains.factory import scheme_of
from connectors.signer.addresses import deposit_address
from connectors.wallet.books import Halt
from connectors.wallet.scanner import DOUBTFUL_POLLS, MAX_BLOCKS
from schemas.codes import Wallet
from schemas.custody_notes import AssignAddress, RewindChain, ScanChain
from schemas.notes import SwitchWithdrawals
from tests.chains.proxy import Proxy
from tests.wallet.stand import ALICE, BOB, CAROL, CONFIRMATIONS, USDT, Stand, funded, opened


def reorganise(daemon, depth, *lost):
    daemon.reorganise(depth)
    for txid in lost if daemon.kind == "utxo" else ():
        daemon.drop(txid)


def outlast_doubt(stand):
    for _ in range(DOUBTFUL_POLLS - 1):
        with pytest.raises(Halt, match="another branch"):
            stand.poll()
    stand.poll()


def test_the_first_scan_books_what_is_there_once_whoever_else_tries(daemon):
    stand = Stand(daemon)
    stand.pay(stand.cold, 3)
    stand.deposit(ALICE, 2)
    daemon.mine(CONFIRMATIONS)
    stand.poll()
    opening = next(note for note in stand.sent if isinstance(note, ScanChain))
    later = replace(opening.transactions[0], hash="again", height=opening.height + 1)
    assert stand.send(replace(opening, height=later.height, transactions=(later,)))
    stand.settle()
    assert stand.balance(ALICE) == (2, 0)
    assert stand.vault.totals_atoms[Wallet.COLD, stand.chain.tokens[0].asset] == stand.atoms(3)


def test_one_transaction_pays_three_customers(daemon):
    stand = opened(daemon, token=daemon.deploy_token() if daemon.kind == "evm" else None)
    payer, asset = (stand.token, USDT) if stand.token else (daemon, "COIN")
    payer.pay_many({stand.address(each): stand.atoms(each, asset) for each in (ALICE, BOB, CAROL)})
    daemon.mine()
    stand.poll()
    [pending] = stand.vault.pending.transactions
    assert len(pending.changes) == 3
    assert stand.balance(ALICE, asset) == (0, 0)
    stand.pay(stand.hot, 1)
    stand.settle()
    assert [stand.balance(each, asset)[0] for each in (ALICE, BOB, CAROL)] == [1, 2, 3]
    assert not stand.vault.pending.transactions
    assert not any(stand.on_chain(address, asset) for address in stand.vault.accounts)


def test_a_long_absence_is_made_up_in_bounded_ranges(anvil):
    stand = opened(anvil)
    anvil.mine(MAX_BLOCKS + 5)
    stand.deposit(ALICE, 1)
    stand.restart()
    stand.settle()
    ranges = [scan.height - scan.first_height + 1 for scan in stand.vault.scans[1:]]
    assert max(ranges) == MAX_BLOCKS
    assert stand.balance(ALICE) == (1, 0)


def test_a_reorganisation_before_the_credit_only_clears_what_was_pending(daemon):
    stand = opened(daemon)
    lost = stand.deposit(ALICE, 1)
    daemon.mine()
    stand.poll()
    assert stand.vault.pending.transactions
    reorganise(daemon, 1, lost)
    stand.settle()
    assert not stand.vault.pending.transactions
    assert (stand.balance(ALICE), stand.logged(RewindChain)) == ((0, 0), [])


def test_a_reorganisation_after_the_credit_takes_back_only_what_it_undid(daemon):
    stand = opened(daemon)
    stand.act(SwitchWithdrawals(True))  # So nothing is swept.
    stand.deposit(BOB, 2)
    daemon.mine()
    lost = stand.deposit(ALICE, 1)
    stand.confirm()
    assert (stand.balance(ALICE), stand.balance(BOB)) == ((1, 0), (2, 0))
    reorganise(daemon, CONFIRMATIONS, lost)
    outlast_doubt(stand)
    assert (stand.balance(ALICE), stand.balance(BOB)) == ((0, 0), (2, 0))
    assert "1 confirmed transactions are reversed" in stand.alerts()
    stand.deposit(ALICE, 1)
    stand.settle()
    assert stand.balance(ALICE) == (1, 0)


def test_a_confirmed_withdrawal_that_is_reorganised_away_is_paid_once(daemon):
    stand = funded(daemon)
    address = stand.withdraw(ALICE, 3)
    stand.poll()
    stand.confirm()
    assert stand.balance(ALICE) == (7, 0)
    daemon.reorganise(CONFIRMATIONS)
    assert stand.on_chain(address) == 0
    outlast_doubt(stand)
    assert stand.balance(ALICE) == (7, 3)
    stand.settle()
    assert (stand.balance(ALICE), stand.on_chain(address)) == ((7, 0), Decimal("2.99"))


def test_a_reorganisation_past_every_kept_scan_stops_the_chain(anvil):
    stand = opened(anvil)
    anvil.reorganise(CONFIRMATIONS)
    with pytest.raises(Halt, match="too deep"):
        outlast_doubt(stand)
    assert "too deep to undo" in stand.alerts()
    assert stand.registry.withdrawals.paused


def test_a_node_that_lags_or_strays_for_a_moment_causes_no_rewind(anvil):
    with Proxy(anvil) as proxy:
        stand = funded(anvil, url=proxy.url)
        stand.withdraw(ALICE, 1)
        stray = {"eth_getBlockByNumber": lambda block: block | {"hash": "0x" + "11" * 32}}
        shorter = {"eth_blockNumber": lambda head: hex(int(head, 16) - 1)}
        behind = {"eth_getBlockByNumber": lambda _: None}
        for edits, polls in [(stray, DOUBTFUL_POLLS - 1), (stray | shorter, 9), (behind, 9)]:
            proxy.edits = edits
            for _ in range(polls):
                with pytest.raises(Halt, match="the node is"):
                    stand.poll()
        assert not stand.vault.payments
        proxy.edits = {}
        stand.settle()
    assert (stand.balance(ALICE), stand.logged(RewindChain)) == ((9, 0), [])


@pytest.mark.parametrize("is_replacing", [False, True])
def test_an_address_given_out_during_a_scan_loses_no_deposit(anvil, monkeypatch, is_replacing):
    stand = opened(anvil)
    scan = stand.node.scan

    def interrupted(*terms):
        monkeypatch.undo()
        if is_replacing:  # The deposit then lands in the very range that is being read.
            anvil.rpc("anvil_rollback", 3)
        stand.deposit(BOB, 1)
        anvil.mine(3)
        return scan(*terms)

    anvil.mine(3)
    monkeypatch.setattr(stand.node, "scan", interrupted)
    with suppress(NodeUnavailable):
        stand.poll()
    stand.settle()
    assert stand.balance(BOB) == (1, 0)


def test_a_logged_address_that_is_not_derived_is_reported_and_never_credited(anvil):
    stand = opened(anvil)
    stranger = deposit_address(scheme_of(stand.chain), stand.chain.deposit_key, 77)
    stand.act(AssignAddress("NET", BOB, stranger))
    stand.poll()
    assert "logged for account 2, does not derive" in stand.alerts()
    assert stand.registry.withdrawals.paused
    stand.deposit(BOB, 1)
    stand.confirm()
    assert stand.balance(BOB) == (0, 0)


def test_a_flood_of_dust_does_not_stop_the_scan(litecoind, monkeypatch):
    monkeypatch.setattr("connectors.wallet.scanner.MAX_SCAN_BYTES", 400)
    stand = opened(litecoind)
    amounts = {ALICE: "0.001", BOB: "0.001", CAROL: 1}
    litecoind.pay_many({stand.address(each): stand.atoms(amounts[each]) for each in amounts})
    stand.confirm()
    assert [stand.balance(each)[0] for each in amounts] == [0, 0, 1]
    assert "too many deposits" in stand.alerts()
