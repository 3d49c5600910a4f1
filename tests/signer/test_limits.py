import pytest
from eth_account import Account
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack
from msgspec.structs import replace

from connectors.chains.factory import scheme_for
from connectors.signer.addresses import deposit_address
from connectors.signer.server import answer
from connectors.signer.signer import Refused
from connectors.signer.tally import DAY_S
from connectors.signer.wire import AskSignature
from tests.signer.drafts import (
    COIN,
    ETHER,
    GENESIS,
    GWEI,
    STRANGER,
    USDT,
    local_signer,
    spend,
    transfer,
)

BITCOIN_STRANGER = "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu"


def refusal(signer, unsigned, accounts=None):
    with pytest.raises(Refused) as refused:
        signer.sign(unsigned, accounts or {})
    return str(refused.value)


def test_by_default_a_public_network_pays_only_our_own_wallets(tmp_path):
    signer = local_signer(tmp_path)
    ours = signer.wallets("ETH")
    for source, to in [(ours.hot, ours.cold), (ours.warm, ours.hot)]:
        signed = signer.sign(transfer(source, to, 1000 * ETHER), {})
        assert Account.recover_transaction(signed.raw) == source
    assert "per_day.ETH" in refusal(signer, transfer(ours.hot, STRANGER, 1))
    assert "per_day.USDT" in refusal(signer, transfer(ours.hot, STRANGER, 1, contract=USDT))
    assert "max_fee" in refusal(signer, transfer(ours.hot, ours.warm, 1, rate=501 * GWEI))


def test_deposit_and_warm_keys_pay_no_stranger(tmp_path):
    signer = local_signer(tmp_path, per_day={"ETH": 100, "USDT": 100})
    ours = signer.wallets("ETH")
    five, six = (deposit_address(scheme_for("evm", "1"), ours.deposit_key, n) for n in (5, 6))
    accounts = {five: 5, six: 6, STRANGER: 7}
    sweep = transfer(five, ours.hot, ETHER, contract=USDT)
    assert Account.recover_transaction(signer.sign(sweep, accounts).raw) == five
    assert "no key" in refusal(signer, sweep, {five: 6})
    assert "no key" in refusal(signer, transfer(ours.cold, ours.hot, 1))
    for source in (five, ours.warm):
        assert "only our own" in refusal(signer, transfer(source, STRANGER, 1), accounts)
        assert "only our own" in refusal(signer, transfer(source, six, 1, contract=USDT), accounts)
        signer.sign(transfer(source, six, ETHER // 20), accounts)
        assert "max_gas" in refusal(signer, transfer(source, six, ETHER // 20 + 1), accounts)


def test_a_day_rolls_and_counts_each_claim_once_at_its_largest(tmp_path):
    now_s = 0
    limits = {"per_transaction": {"ETH": 6}, "per_day": {"ETH": 10, "USDT": "0.5"}}
    signer = local_signer(tmp_path, clock_s=lambda: now_s, **limits)
    hot = signer.wallets("ETH").hot

    def paying(atoms, nonce, **terms):
        return transfer(hot, STRANGER, atoms, nonce, **terms)

    assert "per_transaction.ETH" in refusal(signer, paying(6 * ETHER + 1, 0))
    assert signer.sign(paying(6 * ETHER, 0), {}) == signer.sign(paying(6 * ETHER, 0), {})
    signer.sign(paying(1, 0), {})  # The larger may still be the one that is mined.
    now_s = 100
    signer.sign(paying(4 * ETHER, 1), {})
    signer.sign(paying(4 * ETHER, 1, rate=2 * GWEI), {})
    assert "per_day.ETH" in refusal(signer, paying(4 * ETHER + 1, 1))
    signer.sign(paying(500_000, 2, contract=USDT), {})
    assert "per_day.USDT" in refusal(signer, paying(1, 3, contract=USDT))
    now_s = DAY_S - 1
    assert "per_day.ETH" in refusal(signer, paying(1, 3))
    now_s = DAY_S
    signer.sign(paying(6 * ETHER, 3), {})
    assert "per_day.ETH" in refusal(signer, paying(1, 4))


def test_fees_and_gas_have_a_daily_limit(tmp_path):
    signer = local_signer(tmp_path, fees_per_day="0.0102")
    ours = signer.wallets("ETH")
    deposit = deposit_address(scheme_for("evm", "1"), ours.deposit_key, 5)
    signer.sign(transfer(ours.hot, deposit, ETHER // 100, 0), {deposit: 5})
    signer.sign(transfer(ours.hot, ours.warm, ETHER, 1), {})
    assert "fees_per_day" in refusal(signer, transfer(ours.hot, ours.warm, ETHER, 2))


def test_the_body_counts_and_not_what_the_caller_says(tmp_path):
    signer = local_signer(tmp_path, per_day={"ETH": 1})
    hot = signer.wallets("ETH").hot
    signer.sign(first := transfer(hot, STRANGER, ETHER), {})
    for cause, changed in [
        ("nonce", transfer(hot, STRANGER, ETHER, nonce=1)),
        ("per_day.ETH", transfer(hot, STRANGER, 2 * ETHER)),
        ("another chain", transfer(hot, STRANGER, 1, chain_id=10)),
        ("not a listed token", transfer(hot, hot, 1, contract=STRANGER)),
    ]:
        assert cause in refusal(signer, replace(first, body=changed.body))
    assert "no chain" in refusal(signer, replace(first, chain="SOL"))


def test_utxo_change_is_free_and_outputs_add_up(tmp_path):
    signer = local_signer(tmp_path, "BTC", per_transaction={"BTC": 2}, per_day={"BTC": 9})
    ours, one = signer.wallets("BTC"), (BITCOIN_STRANGER, COIN)
    hot = [(ours.hot, 10 * COIN + 500)]
    deposit = deposit_address(scheme_for("utxo", GENESIS["Bitcoin"]), ours.deposit_key, 5)
    signer.sign(spend(hot, [one, one, (ours.hot, 8 * COIN)]), {})
    assert "per_transaction.BTC" in refusal(signer, spend(hot, [*[one] * 3, (ours.hot, 7 * COIN)]))
    assert "max_fee" in refusal(signer, spend(hot, [one]))
    mixed = [*hot, (deposit, COIN)]
    signer.sign(spend(mixed, [(ours.hot, 11 * COIN)]), {deposit: 5})
    leaking = spend(mixed, [one, (ours.hot, 10 * COIN)])
    assert "only our own" in refusal(signer, leaking, {deposit: 5})


@pytest.mark.parametrize("chain", ["ETH", "BTC"])
def test_a_damaged_request_gets_an_answer(tmp_path, chain):
    signer = local_signer(tmp_path, chain)
    ours = signer.wallets(chain)
    if chain == "ETH":
        unsigned = transfer(ours.hot, ours.warm, ETHER, contract=USDT)
    else:
        unsigned = spend([(ours.hot, COIN + 500)], [(ours.warm, COIN)])
    whole = msgpack.encode(AskSignature(unsigned, {ours.hot: 1}))
    assert answer(signer, whole).signed
    assert "cannot be read" in answer(signer, b"\x81\xa1x" + b"\x91" * 100_000).refusal

    @settings(derandomize=True, max_examples=300, deadline=None, database=None)
    @given(st.integers(0, len(whole)), st.binary(max_size=6), st.sampled_from([0, 0, 0, 1, 99]))
    def check(at, noise, cut):
        given = answer(signer, whole[:at] + noise + whole[at + len(noise) + cut :])
        assert bool(given.signed) != bool(given.refusal)

    check()
