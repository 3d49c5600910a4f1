"""What is particular to EVM chains: tokens, contracts, gas and checksums."""

import pytest
from msgspec.structs import replace

from connectors.chains.chain import CannotPay, NeedsGas, NodeUnavailable, Output
from connectors.chains.evm.transfer import Transfer
from connectors.chains.factory import scheme_for
from tests.chains.custodian import COIN, TOKEN, Custodian, gains
from tests.chains.nodes import Erc20


@pytest.fixture
def world(nodes):
    return nodes["evm"]


@pytest.fixture
def token(world):
    return world.deploy_token()


@pytest.fixture
def ours(world, token):
    return Custodian(world, token)


def test_one_transaction_pays_three_customers_in_either_asset(ours, token):
    amounts = {ours.customer(): atoms for atoms in (5, 6, 7)}
    token.pay_many(amounts)
    token.forward(amounts)
    for found, asset in zip(ours.settle(13), (TOKEN, COIN), strict=True):
        assert gains(found) == {(address, asset): atoms for address, atoms in amounts.items()}
        assert len({change.index for change in found.changes}) == 3


def test_what_only_looks_like_a_deposit_is_ignored(world, ours, token):
    customer = ours.customer()
    world.deploy_token().pay(customer, 5)
    sent = [
        token.pay(customer, 0),
        token.call("emitMalformed(address)", customer),
        token.call("forwardAndUndo(address)", customer, value=5),
        token.call("payThenRevert(address)", customer, value=5),
    ]
    assert ours.settle() == ()
    statuses = [world.rpc("eth_getTransactionReceipt", each)["status"] for each in sent]
    assert statuses == ["0x1", "0x1", "0x1", "0x0"]


def test_without_traces_only_direct_payments_are_seen(world, token, proxy, caplog):
    ours = Custodian(world, token, proxy.url)
    customer = ours.customer()
    world.pay(customer, 5)
    token.forward({customer: 7})
    world.mine()
    proxy.errors["debug_traceBlockByHash"] = {"code": -32005, "message": "too many requests"}
    with pytest.raises(NodeUnavailable):
        ours.node.scan(ours.vault, world.height, world.height)
    proxy.errors["debug_traceBlockByHash"] = {"code": -32601, "message": "no such method"}
    (found,) = ours.node.scan(ours.vault, world.height, world.height).transactions
    assert gains(found) == {(customer, COIN): 5}
    assert [each.atoms for each in ours.holdings(world.height).values()] == ["12"]
    assert "no traces" in caplog.text


def test_the_deepest_trace_is_read(world, proxy):
    ours = Custodian(world, url=proxy.url)
    customer, other = ours.customer(), world.new_address()
    call = {"type": "CALL", "from": other, "to": customer, "value": "0x5"}
    for _ in range(1024):
        call = {"type": "CALL", "from": other, "to": other, "calls": [call]}
    proxy.edits["debug_traceBlockByHash"] = lambda _: [{"result": call}]
    world.pay(other, 1)
    world.mine()
    (found,) = ours.node.scan(ours.vault, world.height, world.height).transactions
    assert gains(found) == {(customer, COIN): 5}


def test_a_token_sweep_asks_for_gas_first(world, ours, token):
    customer = ours.customer()
    token.pay(customer, 500)
    ours.fund(ours.one)
    with pytest.raises(NeedsGas) as raised:
        ours.draft(ours.hot, None, TOKEN, [customer])
    assert raised.value.address == customer
    ours.send(ours.draft(customer, raised.value.atoms), "gas")
    ours.settle()
    unsigned = ours.draft(ours.hot, None, TOKEN, [customer])
    assert ours.scheme.effect(unsigned).outputs == (Output(ours.hot, TOKEN, 500),)
    ours.send(unsigned, "sweep")
    (found,) = ours.settle()
    assert found.succeeded
    assert token.balance(ours.hot) == 500


@pytest.mark.parametrize("mode", [Erc20.REVERTS, Erc20.RETURNS_FALSE, Erc20.DOES_NOTHING])
def test_a_transfer_that_moves_nothing_fails_and_costs_its_fee(world, ours, token, mode):
    token.pay(ours.hot, 500)
    ours.fund(ours.one)
    unsigned = ours.draft(world.new_address(), 200, TOKEN)
    token.set_mode(mode)
    ours.settle()
    payment = ours.send(unsigned)
    (found,) = ours.settle()
    assert (found.claims, found.succeeded) == (payment.claims, False)
    assert gains(found) == {(ours.hot, COIN): -int(found.fee_atoms)}


def test_nothing_is_drafted_for_a_contract_that_refuses_coins(world, ours):
    refuser = world.deploy_token().address
    ours.fund(ours.one)
    with pytest.raises(CannotPay, match="would revert"):
        ours.draft(refuser, 200)


@pytest.mark.parametrize(
    ("fields", "extra_atoms"),
    [
        ({"l1Fee": "0x64"}, 100),
        ({"operatorFeeScalar": hex(2000), "operatorFeeConstant": "0x3"}, 45),
        ({"operatorFeeScalar": "0x2", "daFootprintGasScalar": "0x0"}, 4_200_000),
    ],
)
def test_a_rollups_fees_are_added(world, proxy, fields, extra_atoms):
    ours = Custodian(world, url=proxy.url)
    ours.fund(ours.one)
    ours.send(ours.draft(world.new_address(), 1))
    (plain,) = ours.settle()
    proxy.edits["eth_getTransactionReceipt"] = lambda receipt: receipt | fields
    (found,) = ours.node.scan(ours.vault, ours.height, ours.height).transactions
    assert int(found.fee_atoms) == int(plain.fee_atoms) + extra_atoms


@pytest.mark.parametrize(
    ("limits", "cause"), [({"max_gas": 30_000}, "gas"), ({"max_fee_rate": 2}, "ceiling")]
)
def test_a_payment_beyond_a_limit_waits(world, token, limits, cause):
    ours = Custodian(world, token, **limits)
    token.pay(ours.hot, 500)
    world.rpc("anvil_setNextBlockBaseFeePerGas", hex(10**9))  # Empty blocks wear it down.
    ours.fund(ours.one)
    with pytest.raises(CannotPay, match=cause):
        ours.draft(world.new_address(), 200, TOKEN)


def test_a_signer_takes_only_plain_transfers_on_its_chain(world, ours, token):
    token.pay(ours.hot, 500)
    ours.fund(ours.one)
    unsigned = ours.draft(world.new_address(), 200, TOKEN)
    plain = Transfer.from_body(unsigned.body)
    for fields, cause in [
        ({"chain_id": 1}, "another chain"),
        ({"nonce": 9}, "nonce"),
        ({"to": b"\x01" * 20}, "not a listed token"),
        ({"value": 1}, "other than a transfer"),
        ({"data": bytes.fromhex("095ea7b3") + plain.data[4:]}, "other than a transfer"),
        ({"data": plain.data + b"\0"}, "other than a transfer"),
        ({"data": b""}, "other than a transfer"),
        ({"data": b"", "to": bytes(20)}, "zero address"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ours.scheme.effect(replace(unsigned, body=replace(plain, **fields).body()))


def test_addresses_are_checked():
    scheme, address = scheme_for("evm", "1"), "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"
    assert scheme.canonical(address.lower()) == scheme.canonical(address) == address
    for text, cause in [
        (address.replace("aA", "Aa"), "checksum"),
        ("0x" + "0" * 40, "zero address"),
        ("vitalik.eth", "40 hexadecimal"),
        (address + "\n", "40 hexadecimal"),
    ]:
        with pytest.raises(ValueError, match=cause):
            scheme.canonical(text)
