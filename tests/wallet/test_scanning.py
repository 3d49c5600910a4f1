from contextlib import suppress
from decimal import Decimal
from types import SimpleNamespace

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from connectors.chains.chain import Blocks, NodeUnavailable
from connectors.chains.factory import scheme_of
from connectors.signer.addresses import deposit_address
from connectors.wallet.books import Halt
from connectors.wallet.scanner import DOUBTFUL_POLLS, MAX_BLOCKS
from connectors.wallet.unseen import LOST_BLOCKS, Unseen
from engine.custody.vault import Vault
from schemas.codes import Reason, Wallet
from schemas.custody_notes import (
    AssignAddress,
    Booking,
    Chain,
    ChainTransaction,
    CoinChange,
    Payment,
    ReviewWithdrawal,
    RewindChain,
    ScanChain,
    ScanPart,
)
from schemas.notes import Deposit, SwitchWithdrawals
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


def test_a_block_too_large_for_one_request_is_credited_whole_and_reversed_whole(anvil):
    stand, count = opened(anvil, token=anvil.deploy_token()), 2200
    stand.act(SwitchWithdrawals(True))  # So nothing is swept.
    stand.deposit(BOB, 1)
    everyone = [stand.address(ALICE)] * count
    stand.token.call("mint(address[],uint256[])", everyone, [1] * count, gas=20_000_000)
    stand.deposit(CAROL, 2)
    anvil.mine()
    stand.poll()
    assert len(stand.vault.pending.transactions) == 2
    stand.settle()
    assert len(msgpack.encode([each.transaction for each in stand.logged(Booking)])) > 1 << 18
    assert stand.balance(ALICE, USDT) == (Decimal(count).scaleb(-6), 0)
    assert [stand.balance(each)[0] for each in (BOB, CAROL)] == [1, 2]
    anvil.reorganise(CONFIRMATIONS + 1)
    outlast_doubt(stand)
    assert (stand.balance(ALICE, USDT), stand.balance(CAROL)) == ((0, 0), (0, 0))


def test_parts_that_the_sequencer_lost_are_sent_again(litecoind, monkeypatch):
    monkeypatch.setattr("connectors.wallet.scanner.cut", lambda found: [*zip(found), ()])
    stand = opened(litecoind)
    send, lost = stand.send, []

    def forgetful(note):
        if isinstance(note, ScanPart) and not lost:
            return lost.append(note) or 0
        return send(note)

    stand.send = forgetful
    litecoind.pay_many({stand.address(each): stand.atoms(each) for each in (ALICE, BOB, CAROL)})
    stand.settle()
    assert lost
    assert [stand.balance(each)[0] for each in (ALICE, BOB, CAROL)] == [1, 2, 3]


@pytest.mark.parametrize("code", [-32601, -32600])
def test_what_a_contract_sends_is_credited_once_though_the_node_refuses_traces(anvil, code):
    wallet = anvil.deploy_token()
    with Proxy(anvil) as proxy:
        stand = opened(anvil, url=proxy.url)
        proxy.errors["debug_traceBlockByHash"] = {"code": code, "message": "not on this plan"}
        wallet.forward({stand.address(ALICE): stand.atoms(2)})
        stand.deposit(ALICE, 1)
        anvil.mine()
        for _ in range(2):
            with suppress(NodeUnavailable):
                stand.poll()
        assert stand.balance(ALICE) == (0, 0)
        stand.settle()
        stand.restart()
        stand.settle()
    assert stand.balance(ALICE) == (3, 0)


def test_a_token_that_is_listed_later_has_its_balances_booked(anvil):
    stand, token = opened(anvil), anvil.deploy_token()
    token.pay_many({stand.address(ALICE): 5 * 10**6, stand.cold: 7 * 10**6})
    stand.settle()
    listed = replace(stand.settings.tokens["COIN"], contract=token.address, decimals=6)
    stand.settings.tokens[USDT], stand.token = listed, token
    stand.restart()
    stand.settle()
    assert stand.balance(ALICE, USDT) == (5, 0)
    assert f"tokens wait for gas: send some COIN to {stand.hot}" in stand.alerts()


def test_a_withdrawal_that_a_contract_passes_to_a_customer_is_a_deposit(anvil):
    stand, forwarder = funded(anvil), anvil.new_address()
    # CALL(gas, Bob's address, the value, with no data)
    anvil.rpc("anvil_setCode", forwarder, f"0x5f5f5f5f3473{stand.address(BOB)[2:]}5af100")
    stand.withdraw(ALICE, 1, address=forwarder)
    stand.settle()
    assert (stand.balance(ALICE), stand.balance(BOB)) == ((9, 0), (Decimal("0.99"), 0))


def test_a_withdrawal_whose_coin_may_return_is_neither_refunded_nor_signed_again(
    litecoind, monkeypatch
):
    monkeypatch.setattr("connectors.wallet.unseen.LOST_BLOCKS", 4)
    stand = opened(litecoind)
    stand.act(Deposit(ALICE, stand.chain.tokens[0].asset, 10**8))
    stand.confirm()
    lost = stand.pay(stand.hot, 5)
    stand.confirm()
    address = stand.withdraw(ALICE, 1)
    stand.poll()
    reorganise(litecoind, CONFIRMATIONS, lost)
    outlast_doubt(stand)
    stand.confirm()
    for _ in range(3):
        stand.confirm()
    assert "waits for it" in stand.alerts()
    for approves in False, True:
        review = ReviewWithdrawal(stand.steps(address)[0].id, approves, operator="ada")
        assert stand.send(review) == Reason.ALREADY_SIGNED
    litecoind.drop(lost, -(10**8))
    stand.settle()
    assert (stand.balance(ALICE), stand.on_chain(address)) == ((0, 0), Decimal("0.99"))


def test_a_payment_is_given_up_if_it_pays_nobody_or_its_coin_cannot_return():
    def payment(name, coin, *withdrawals):
        return Payment("NET", name, b"", "withdrawal", (coin,), (), withdrawals)

    def book(transaction, *ended):
        vault.keep(Booking("NET", transaction, (), (), 1, 0, ended))

    vault = Vault(Chain("NET", "utxo", "", False, 1, "", "hot", "warm", "cold", ()))
    mined = ChainTransaction("rival", 1, (CoinChange("old:0", "hot", 1, "-1"),))
    book(mined, payment("replaced", "old:0"), payment("rival", "old:0"))
    book(ChainTransaction("lost:a", 2, ()), payment("sweep", "a:0"), payment("child", "b:0", 1))
    for coin in "replaced:1", "child:1", "sweep:0", "gift:0":
        vault.payments[f"from {coin}"] = payment(f"from {coin}", coin, 2)
    vault.payments["idle"] = payment("idle", "deposit:0")
    unseen = Unseen(SimpleNamespace(vault=vault, alert=lambda *_: None), None)
    blocks = Blocks("", "b", ())
    assert unseen.at(3, blocks) == []
    [lost] = unseen.at(3 + LOST_BLOCKS, blocks)
    assert lost.claims == ("child:1", "deposit:0", "replaced:1")


def test_a_node_on_another_network_is_never_followed(anvil):
    with Proxy(anvil) as proxy:
        stand = opened(anvil, url=proxy.url)
        proxy.edits["eth_chainId"] = lambda _: "0x539"
        with pytest.raises(Halt, match="the node is on network 1337, but the log's is 31337"):
            stand.restart()
        proxy.edits["eth_getBlockByNumber"] = lambda block: block | {"hash": "0x" + "11" * 32}
        with pytest.raises(Halt, match="now on another network"):
            outlast_doubt(stand)
    assert stand.logged(RewindChain) == []
