"""What is particular to UTXO chains: coins, change, dust, and proofs of amounts."""

import pytest
from embit import bech32
from embit.psbt import PSBT
from msgspec.structs import replace

from connectors.chains.chain import CannotPay, Output
from connectors.chains.factory import scheme_for
from connectors.chains.utxo import drafter
from connectors.chains.utxo.networks import NETWORKS
from tests.chains.custodian import COIN, Custodian, gains

GENESIS = {network.name: genesis for genesis, network in NETWORKS.items()}


@pytest.fixture
def world(nodes):
    return nodes["utxo"]


def spent(unsigned):
    return [int(source.atoms) for source in unsigned.sources]


def test_one_transaction_pays_three_customers(world, ours):
    amounts = {ours.customer(): atoms for atoms in (10_001, 29_000_000, 110_000_001)}
    world.pay_many(amounts)
    (found,) = ours.settle()
    assert gains(found) == {(address, COIN): atoms for address, atoms in amounts.items()}


def test_a_coinbase_counts_once_it_can_be_spent(world, ours):
    customer = ours.customer()
    world.rpc("generatetoaddress", 1, customer)
    assert ours.settle(99) == ()
    (found,) = ours.settle()
    assert gains(found) == {(customer, COIN): world.balance(customer)}
    assert ours.holdings(ours.height - 1) == {}
    sweep = ours.send(ours.draft(ours.hot, None, sources=[customer]), "sweep")
    assert [each.hash for each in ours.settle()] == [sweep.hash]


def test_a_coin_gained_and_spent_within_one_scan(world, ours):
    first_height, empty = ours.height + 1, Custodian(world).vault
    empty.chain = ours.vault.chain
    ours.fund(ours.one)
    ours.send(ours.draft(world.new_address(), 10**6))
    (found,) = ours.settle()
    assert ours.node.scan(empty, first_height, ours.height).transactions[1] == found


def test_coin_selection_change_and_dust(world, ours):
    for atoms in 100_000, 300_000, 900_000:
        ours.fund(atoms)
    to = world.new_address()
    assert spent(ours.draft(to, 200_000)) == [300_000]
    assert spent(ours.draft(to, 1_000_000)) == [900_000, 300_000]
    assert [o.address for o in ours.scheme.effect(ours.draft(to, 90_000)).outputs] == [to, ours.hot]
    with pytest.raises(CannotPay, match="too small"):
        ours.draft(to, 5_459)
    changeless = ours.draft(to, 96_000)
    assert ours.scheme.effect(changeless).max_fee_atoms == 4_000
    stuck = ours.send(changeless)
    faster = ours.node.replace(ours.vault, stuck)
    assert spent(faster) == [100_000, 900_000]
    ours.send(faster)
    ours.settle()
    assert world.balance(to) == 96_000


@pytest.mark.parametrize(("estimate", "rate"), [(0.00001, 5), (0.0002, 20), (1, 50)])
def test_the_estimate_is_kept_between_floor_and_ceiling(world, proxy, estimate, rate):
    ours = Custodian(world, url=proxy.url, min_fee_rate=5, max_fee_rate=50)
    ours.fund(ours.one)
    proxy.edits["estimatesmartfee"] = lambda _: {"feerate": estimate}
    unsigned = ours.draft(world.new_address(), 10**6)
    size = world.rpc("decoderawtransaction", ours.sign(unsigned).raw.hex())["vsize"]
    assert ours.scheme.effect(unsigned).max_fee_atoms == rate * size


def test_many_inputs_and_outputs_stay_within_the_limits(world, ours, monkeypatch):
    monkeypatch.setattr(drafter, "MAX_INPUTS", 20)
    customers = [ours.customer() for _ in range(25)]
    world.pay_many(dict.fromkeys(customers, 10**6))
    ours.settle()
    with pytest.raises(CannotPay, match="more coins than fit"):
        ours.draft(world.new_address(), 21 * 10**6, sources=customers)
    sweeps = [ours.send(ours.draft(ours.hot, None, sources=customers), "sweep") for _ in range(2)]
    assert [len(sweep.claims) for sweep in sweeps] == [20, 5]
    ours.settle()
    addresses = [world.rpc("getnewaddress", "", kind) for kind in ("legacy", "p2sh-segwit")]
    addresses += [world.new_address() for _ in range(ours.node.max_outputs - 2)]
    ours.send(ours.node.draft(ours.vault, [ours.hot], [Output(a, COIN, 5460) for a in addresses]))
    ours.settle()
    assert {world.balance(address) for address in addresses[:3]} == {5460}


def test_a_signer_is_not_fooled_about_amounts(world, ours):
    ours.fund(ours.one)
    unsigned = ours.draft(world.new_address(), ours.one - 10_000)
    lie = replace(unsigned, sources=(replace(unsigned.sources[0], atoms=str(ours.one - 1)),))
    forged, bare = PSBT.parse(unsigned.body), PSBT.parse(unsigned.body)
    forged.inputs[0].non_witness_utxo.vout[forged.inputs[0].vout].value -= 1
    bare.inputs[0].non_witness_utxo = None
    for each in lie, replace(lie, body=forged.serialize()), replace(lie, body=bare.serialize()):
        with pytest.raises(ValueError, match="parent"):
            ours.scheme.sign(each, ours.keys.__getitem__)


def test_addresses_are_checked():
    bitcoin, litecoin = (scheme_for("utxo", GENESIS[name]) for name in ("Bitcoin", "Litecoin"))
    # BIP 173's example, the address of the curve's generator.
    key = bytes.fromhex("0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798")
    address, taproot = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", bech32.encode("bc", 1, key[1:])
    assert bitcoin.address_of(key) == bitcoin.canonical(address.upper()) == address
    assert bitcoin.canonical(taproot) == taproot
    assert litecoin.address_of(key).startswith("ltc1qw508d6qejxtdg4y5r3zarvary0c5xw7k")
    for scheme, text, cause in [
        (litecoin, address, "not one of Litecoin"),
        (litecoin, "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa", "not one of Litecoin"),
        (bitcoin, address[:-1] + "5", "checksum"),
        (bitcoin, "bc1Q" + address[4:], "malformed"),
        (bitcoin, bech32.encode("bc", 2, bytes(32)), "anyone could spend"),
        (bitcoin, "", "not one of Bitcoin"),
        (bitcoin, "é", "not one of Bitcoin"),
        (bitcoin, "1" * 1000, "too long"),
    ]:
        with pytest.raises(ValueError, match=cause):
            scheme.canonical(text)
