from collections import Counter
from contextlib import suppress
from decimal import Decimal
from unittest.mock import Mock

import pytest

from connectors.signer.signer import SignerUnavailable
from connectors.wallet.books import Halt
from connectors.wallet.keeper import Keeper
from schemas.codes import Stage
from schemas.custody_notes import BlockAddress, Payment
from tests.chains.proxy import Proxy
from tests.wallet.stand import ALICE, BOB, COIN, USDT, funded, opened

GWEI = 10**9


class Killed(BaseException):
    pass


def payments(stand, purpose="withdrawal"):
    return [each for each in stand.logged(Payment) if each.purpose == purpose]


def test_killed_before_and_after_every_step(daemon):
    token = daemon.deploy_token() if daemon.kind == "evm" else None
    stand = opened(daemon, token=token, shares={"hot_share": "0.2", "warm_share": "0.3"})
    asset, deaths, poll = USDT if token else COIN, set(), stand.poll

    def die_once(*point):
        if point not in deaths:
            deaths.add(point)
            raise Killed

    def make_mortal(owner, name, name_step):
        call = getattr(owner, name)

        def mortal(first, *rest):
            die_once("before", *name_step(first))
            answer = call(first, *rest)
            die_once("after", *name_step(first))
            return answer

        setattr(owner, name, mortal)

    def name_broadcast(raw):
        [payment] = [each for each in stand.vault.payments.values() if each.raw == raw]
        return "broadcast", payment.purpose, raw

    def poll_until_it_survives():
        while True:
            with suppress(Killed):
                return poll()
            stand.restart()

    make_mortal(stand, "send", lambda note: (type(note).__name__, "", repr(note)))
    make_mortal(stand.signer, "sign", lambda unsigned: ("sign", "", unsigned.claims))
    make_mortal(stand.node, "broadcast", name_broadcast)
    stand.poll = poll_until_it_survives
    stand.pay(stand.hot, 1)
    stand.deposit(ALICE, 10, asset)
    daemon.mine()
    stand.poll()
    stand.settle()
    addresses = [stand.withdraw(ALICE, amount, asset) for amount in (1, 3)]
    stand.settle()
    assert [stand.on_chain(each, asset) for each in addresses] == [Decimal("0.99"), Decimal("2.99")]
    assert stand.balance(ALICE, asset) == (6, 0)
    purposes = "withdrawal", "sweep", "rebalance", *["gas"] * bool(token)
    steps = ["ScanChain", "SeePending", "sign", "Payment", "ReportBroadcast"]
    expected = {(step, "") for step in steps} | {("broadcast", each) for each in purposes}
    for when in ("before", "after"):
        assert {death[1:3] for death in deaths if death[0] == when} >= expected


def test_two_workers_that_draft_at_once_pay_once(daemon):
    stand = funded(daemon)
    rival = Keeper(stand.chain, stand.settings, stand, stand.node, Mock(wraps=stand.signer))
    sign = stand.signer.sign

    def overtaken(*terms):
        del stand.signer.sign
        stand.withdraw(ALICE, 2, address=second)
        assert rival.poll(stand.pipeline.now_us)
        return sign(*terms)

    first, second = stand.withdraw(ALICE, 1), daemon.new_address()
    stand.signer.sign = overtaken
    stand.poll()
    stand.settle()
    assert [stand.on_chain(first), stand.on_chain(second)] == [Decimal("0.99"), Decimal("1.99")]
    assert set(Counter(each for p in payments(stand) for each in p.withdrawals).values()) == {1}
    assert sum(isinstance(n, Payment) and bool(n.withdrawals) for n in stand.sent) > len(
        payments(stand)
    )


def test_a_broadcast_with_no_answer_keeps_the_hold_and_is_sent_again(daemon):
    with Proxy(daemon) as proxy:
        stand = funded(daemon, url=proxy.url)
        address = stand.withdraw(ALICE, 1)
        proxy.drop_answer()
        stand.poll()
        assert (stand.stages(address)[-1], stand.balance(ALICE)) == (Stage.UNKNOWN, (9, 1))
        stand.poll()
        assert stand.stages(address)[-1] == Stage.BROADCAST
        stand.settle()
    assert (len(payments(stand)), stand.on_chain(address)) == (1, Decimal("0.99"))


def test_a_token_transfer_that_would_revert_is_not_sent(anvil):
    stand = funded(anvil, token=anvil.deploy_token())
    stand.token.set_mode(stand.token.REVERTS)
    anvil.mine()
    address, gas = stand.withdraw(ALICE, 4, USDT), stand.on_chain(stand.hot)
    stand.deposit(BOB, 1, USDT)
    stand.settle()
    assert stand.delays(address) == ["its transaction would revert"]
    assert (stand.balance(ALICE, USDT), stand.on_chain(stand.hot)) == ((6, 4), gas)


def test_a_token_transfer_that_fails_when_mined_is_refunded_once(anvil):
    stand = funded(anvil, token=anvil.deploy_token())
    stand.token.set_mode(stand.token.DOES_NOTHING)
    anvil.mine()
    address = stand.withdraw(ALICE, 4, USDT)
    stand.deposit(BOB, 1, USDT)
    stand.settle()
    stand.restart()
    stand.settle()
    assert stand.stages(address)[-3:] == [Stage.BROADCAST, Stage.FAILED, Stage.REFUNDED]
    assert (stand.balance(ALICE, USDT), stand.on_chain(address, USDT)) == ((10, 0), 0)
    sweeps = [p for p in payments(stand, "sweep") if p.spends[0].address == stand.address(BOB)]
    assert len(sweeps) == 1


def outbid(stand, base_fee=50 * GWEI):
    """A block that leaves out our payment."""
    if stand.daemon.kind == "evm":
        stand.daemon.rpc("anvil_setNextBlockBaseFeePerGas", hex(base_fee))
        stand.daemon.mine()
    else:
        stand.daemon.rpc("generateblock", stand.daemon.new_address(), [])
    stand.poll()


@pytest.fixture
def calm_fees(anvil):
    yield
    anvil.rpc("anvil_dropAllTransactions")
    anvil.rpc("anvil_setNextBlockBaseFeePerGas", hex(GWEI))
    anvil.mine()


def test_an_underpriced_withdrawal_is_replaced_with_the_same_claim(daemon, calm_fees):
    stand = funded(daemon, stuck_blocks=2)
    address = stand.withdraw(ALICE, 1)
    stand.poll()
    outbid(stand)
    assert len(payments(stand)) == 1
    outbid(stand)
    first, second = payments(stand)
    assert (first.claims[0], stand.on_chain(address)) == (second.claims[0], 0)
    stand.settle()
    assert (stand.on_chain(address), stand.balance(ALICE)) == (Decimal("0.99"), (9, 0))
    assert stand.steps(address)[-1].transaction == second.hash


def test_nothing_is_paid_or_replaced_above_the_ceiling(anvil, calm_fees):
    stand = funded(anvil, stuck_blocks=1, max_fee_rate=20 * GWEI)
    stuck = stand.withdraw(ALICE, 1)
    stand.poll()
    outbid(stand)
    waiting = stand.withdraw(ALICE, 2)
    outbid(stand)
    outbid(stand)
    assert stand.delays(waiting) == ["the network's fees are above the ceiling"]
    assert stand.alerts().count("is stuck") == len(payments(stand)) == 1
    anvil.rpc("anvil_setNextBlockBaseFeePerGas", hex(GWEI))
    stand.settle()
    assert [stand.on_chain(stuck), stand.on_chain(waiting)] == [Decimal("0.99"), Decimal("1.99")]


def test_those_that_cannot_be_paid_say_why_once_and_block_no_other(daemon):
    stand = funded(daemon, limits={"per_transaction": {COIN: 3}})
    large, blocked = stand.withdraw(ALICE, 4), stand.withdraw(ALICE, 1)
    stand.act(BlockAddress(blocked, True))
    small = [stand.withdraw(ALICE, 1), stand.withdraw(ALICE, 1)]
    stand.settle()
    stand.settle()
    assert stand.delays(large) == ["over the signer's per_transaction.COIN limit"]
    assert stand.delays(blocked) == ["it is on hold"]
    assert [stand.on_chain(each) for each in (large, blocked, *small)] == [
        *(0, 0, Decimal("0.99"), Decimal("0.99"))
    ]
    assert len(payments(stand)) == (2 if daemon.kind == "evm" else 1)


def test_deposits_go_on_while_the_signer_is_down_and_another_signer_is_refused(anvil):
    stand = funded(anvil)
    signer, down = stand.signer, Mock(side_effect=SignerUnavailable("gone"))
    stand.signer = Mock(sign=down, wallets=down)
    stand.restart()
    address = stand.withdraw(ALICE, 1)
    stand.deposit(BOB, 1)
    with pytest.raises(SignerUnavailable):
        stand.confirm()
    assert (stand.balance(BOB), stand.delays(address)) == ((1, 0), ["the signer is not answering"])
    stand.signer = stand.new_signer()
    stand.restart()
    with pytest.raises(Halt, match="not those of the logged addresses"):
        stand.poll()
    stand.signer = signer
    stand.restart()
    stand.settle()
    assert stand.on_chain(address) == Decimal("0.99")


def test_dust_is_credited_and_left_where_it_is(anvil):
    stand = opened(anvil, shares={"min_sweep": 0})
    stand.deposit(ALICE, "0.00003")  # Enough for the fee, and no more than as much again.
    anvil.rpc("anvil_setNextBlockBaseFeePerGas", 1)
    stand.settle()
    assert (stand.balance(ALICE), stand.logged(Payment)) == ((Decimal("0.00003"), 0), [])


def test_shares_are_kept_and_a_short_hot_wallet_asks_for_a_refill(daemon):
    stand = funded(daemon, shares={"hot_share": "0.1", "warm_share": "0.2"})
    held = [stand.on_chain(each) for each in (stand.hot, stand.warm, stand.cold)]
    assert [round(amount) for amount in held] == [1, 2, 7]
    from_warm = stand.withdraw(ALICE, "1.5")
    stand.settle()
    assert stand.delays(from_warm) == ["the wallet is short of funds"]
    assert (stand.on_chain(from_warm), stand.alerts()) == (Decimal("1.49"), "")
    from_cold = stand.withdraw(ALICE, 5)
    stand.settle()
    assert stand.on_chain(from_cold) == 0
    assert stand.alerts().count("refill the hot wallet from cold, with 4.5") == 1
