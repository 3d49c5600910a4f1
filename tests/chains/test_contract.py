"""What every connector must do, on its real node."""

import logging
import socket
import traceback

import pytest
from msgspec.structs import replace

from connectors.chains.chain import CannotPay, Network, NodeLimits, NodeUnavailable, Output
from connectors.chains.factory import node_of
from tests.chains.custodian import COIN, Custodian, gains


def test_it_names_its_network_and_its_blocks(world, ours):
    assert ours.node.network() == Network(world.network, is_public=False)
    world.mine(3)
    head = ours.node.head_height()
    blocks = ours.node.scan(ours.vault, head - 1, head)
    assert head == world.height
    assert blocks.parent_hash == ours.node.block_hash(head - 2)
    assert blocks.last_hash == ours.node.block_hash(head)
    assert ours.node.block_hash(head + 1) is None
    with pytest.raises(NodeUnavailable):
        ours.node.scan(ours.vault, head, head + 1)


def test_an_unknown_network_is_public(world, proxy):
    proxy.edits = {"eth_chainId": lambda _: "0x7a6a", "getblockhash": lambda _: "ab" * 32}
    assert node_of(world.kind, proxy.url).network().is_public


def test_a_scan_finds_our_deposits_alone(world, ours):
    customer = ours.customer()
    sent = world.pay(customer, ours.one + 1)
    world.pay(world.new_address(), ours.one)
    (found,) = ours.settle()
    assert (found.hash, found.height, found.claims, found.fee_atoms) == (sent, ours.height, (), "0")
    assert gains(found) == {(customer, COIN): ours.one + 1}


def test_a_payment_arrives_and_its_fee_is_exact(world, ours):
    ours.fund(ours.one)
    to, atoms, before = world.new_address(), ours.one // 3, dict(ours.vault.coins)
    unsigned = ours.draft(to, atoms)
    effect, payment = ours.scheme.effect(unsigned), ours.send(unsigned)
    assert effect.outputs[0] == Output(to, COIN, atoms)
    assert not ours.node.is_mined(payment)
    world.mine()
    assert ours.node.is_mined(payment)
    assert ours.holdings(ours.height) == before  # The past, from a vault that is still there...
    (found,) = ours.settle()
    assert ours.holdings(ours.height - 2) == before  # ...and from one that has moved on.
    assert (found.hash, found.claims, found.succeeded) == (payment.hash, payment.claims, True)
    assert 0 < int(found.fee_atoms) <= effect.max_fee_atoms
    assert world.balance(to) == atoms
    assert world.balance(ours.hot) == ours.one - atoms - int(found.fee_atoms)


def test_open_payments_share_neither_funds_nor_claims(world, ours):
    for _ in range(2):
        ours.fund(ours.one)
    to, atoms = world.new_address(), ours.one * 9 // 10
    first, second = (ours.sign(ours.draft(to, atoms)) for _ in range(2))
    assert not set(first.claims) & set(second.claims)
    with pytest.raises(CannotPay, match="short of funds"):
        ours.draft(to, atoms)
    for payment in first, second:
        ours.node.broadcast(payment.raw)
    ours.settle()
    assert world.balance(to) == 2 * atoms


def test_a_replacement_pays_once(world, ours):
    ours.fund(ours.one)
    to = world.new_address()
    stuck = ours.send(ours.draft(to, ours.one // 2))
    faster = ours.send(ours.node.replace(ours.vault, stuck))
    assert faster.claims[0] == stuck.claims[0]
    assert [each.hash for each in ours.settle()] == [faster.hash]
    assert world.balance(to) == ours.one // 2
    assert ours.node.is_mined(stuck)
    with pytest.raises(CannotPay, match="turned it down"):
        ours.node.broadcast(stuck.raw)


def test_replacements_stop_at_the_ceiling(world):
    ceiling, size = {"evm": (5 * 10**9, 21_000), "utxo": (6, 141)}[world.kind]
    ours = Custodian(world, max_fee_rate=ceiling)
    ours.fund(ours.one)
    unsigned, fees = ours.draft(world.new_address(), ours.one // 2), []

    def keep_replacing(unsigned):
        for _ in range(50):
            fees.append(ours.scheme.effect(unsigned).max_fee_atoms)
            unsigned = ours.node.replace(ours.vault, ours.send(unsigned))

    with pytest.raises(CannotPay, match="ceiling"):
        keep_replacing(unsigned)
    assert fees == sorted(set(fees))
    assert 0.8 * ceiling * size < fees[-1] <= ceiling * size
    assert len(ours.settle()) == 1


def test_a_sweep_takes_all_but_the_fee_even_when_replaced(world, ours):
    customer = ours.customer()
    world.pay(customer, ours.one)
    ours.settle()
    stuck = ours.send(ours.draft(ours.hot, None, sources=[customer]), "sweep")
    unsigned = ours.node.replace(ours.vault, stuck)
    ours.send(unsigned, "sweep")
    ours.settle()
    assert world.balance(ours.hot) == ours.one - ours.scheme.effect(unsigned).max_fee_atoms


def test_a_broadcast_whose_answer_is_lost_can_be_repeated(world, proxy):
    ours, to = Custodian(world, url=proxy.url), world.new_address()
    ours.fund(ours.one)
    payment = ours.sign(ours.draft(to, ours.one // 2))
    proxy.drop_answer()
    proxy.methods.clear()
    with pytest.raises(NodeUnavailable):
        ours.node.broadcast(payment.raw)
    assert len(proxy.methods) == 1
    ours.node.broadcast(payment.raw)
    ours.settle()
    ours.node.broadcast(payment.raw)
    assert world.balance(to) == ours.one // 2


def test_a_scan_never_joins_two_branches(world, proxy):
    ours = Custodian(world, url=proxy.url)
    world.mine(2)
    method = {"evm": "eth_getBlockByNumber", "utxo": "getblock"}[world.kind]

    def reorganise_once_read(block):
        proxy.edits.clear()
        world.reorganise(2)
        return block

    first_height = world.height - 1
    proxy.edits[method] = reorganise_once_read
    with pytest.raises(NodeUnavailable):
        ours.node.scan(ours.vault, first_height, first_height + 1)
    blocks = ours.node.scan(ours.vault, first_height, first_height + 1)
    assert blocks.last_hash == ours.node.block_hash(first_height + 1)
    assert blocks.transactions == ()


def test_a_scan_makes_the_same_calls_however_many_addresses(world, proxy):
    ours = Custodian(world, url=proxy.url)
    world.pay(ours.customer(), ours.one)
    world.mine()
    few = ours.node.scan(ours.vault, world.height, world.height)
    calls, proxy.methods = proxy.methods, []
    ours.vault.accounts.update({f"address {number}": number for number in range(2, 100_000)})
    assert ours.node.scan(ours.vault, world.height, world.height) == few
    assert proxy.methods == calls


def test_a_signer_refuses_the_wrong_key_and_false_claims(world, ours):
    ours.fund(ours.one)
    unsigned = ours.draft(world.new_address(), ours.one // 2)
    with pytest.raises(ValueError, match="key is not"):
        ours.scheme.sign(unsigned, lambda _: b"\x01" * 32)
    with pytest.raises(ValueError, match="claim"):
        ours.scheme.sign(replace(unsigned, claims=("another",)), ours.keys.__getitem__)
    for length in range(len(unsigned.body) - 4):
        with pytest.raises(ValueError, match="it is not"):
            ours.scheme.effect(replace(unsigned, body=unsigned.body[:length]))


def test_credentials_reach_no_error_and_no_log(world, proxy, caplog):
    caplog.set_level(logging.DEBUG)
    fault = {"code": -1, "message": "bad key hidden-path"}
    proxy.errors = {"eth_blockNumber": fault, "getblockcount": fault}
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for port in proxy.server_port, silent.getsockname()[1], closed.getsockname()[1]:
            url = f"http://user:hidden-word@127.0.0.1:{port}/hidden-path?key=hidden-key"
            with pytest.raises(NodeUnavailable) as raised:
                node_of(world.kind, url, NodeLimits(timeout_s=0.3)).head_height()
            assert "hidden" not in "".join(traceback.format_exception(raised.value)) + caplog.text
