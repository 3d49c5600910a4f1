"""`tapeline serve` with its wallet worker and signer, through unmodified ccxt."""

import json
import time
from decimal import Decimal

import msgspec
import pytest
from ccxt import OperationFailed

from connectors.chains.chain import Unsigned
from connectors.signer.keyring import Keyring
from connectors.signer.keystore import Seed, seal
from connectors.signer.profile import Profile
from streams.files import write_secret
from tapeline.custody.refill import draft, submit
from tapeline.errors import UserError
from tapeline.plan import read_config
from tests.chains.nodes import Anvil
from tests.running import Running, eventually, output_of, tapeline

COLD = Seed("cold")
BLOCK_S = 0.15
MARKET = """
[[markets]]
base = "LTC"
quote = "ETH"
tick = 0.01
lot = 0.01
maker_fee = 0
taker_fee = 0
"""
CHAIN = """
[signer.chains.{name}]
network = "{daemon.network}"
[chains.{name}]
kind = "{daemon.kind}"
url_file = "{name}.url"
cold = "{cold}"
confirmations = 2
new_address_wait_s = 0
poll_ms = 50
[chains.{name}.tokens.{name}]
fee = 0.01
minimum = 0.02
daily = [100]
review = 100
hot_share = 0.2
warm_share = 0.2
"""


@pytest.fixture(scope="module")
def daemons(anvil, litecoind):
    return {"ETH": anvil, "LTC": litecoind}


@pytest.fixture(scope="module")
def exchange(tmp_path_factory, daemons):
    home = tmp_path_factory.mktemp("custody")
    config, tables = home / "tapeline.toml", []
    for name, daemon in daemons.items():
        write_secret(home / f"{name}.url", daemon.url.encode())
        config.write_text(CHAIN.format(name=name, daemon=daemon, cold=""))
        cold = Keyring(COLD, Profile(read_config(config).chains[name], daemon.network)).cold
        tables.append(CHAIN.format(name=name, daemon=daemon, cold=cold))
    config.write_text(MARKET + "".join(tables))
    with Running(home / "data", "--config", config) as running:
        yield running


def customer(exchange):
    return exchange.ccxt(exchange.account())


def mine_until(daemons, check):
    """Each block is work for the worker, so they come no faster than it can use them."""
    due_s = 0

    def after_a_block():
        nonlocal due_s
        if time.monotonic() < due_s:
            return None
        for daemon in daemons.values():
            daemon.mine()
        due_s = time.monotonic() + BLOCK_S
        return check()

    return eventually(after_a_block)


def history(fetch, *terms):
    """It comes from the audit flow, which gives way on a busy machine and says to try again."""

    def answered():
        try:
            return [fetch(*terms)]
        except OperationFailed as error:
            if "History is not available" not in str(error):
                raise

    return eventually(answered, timeout_s=120)[0]


def atoms(daemon, amount):
    return int(Decimal(amount).scaleb(daemon.decimals))


def test_deposit_trade_withdraw_and_refill_while_processes_die(exchange, daemons):
    clients = {name: customer(exchange) for name in daemons}
    for name, daemon in daemons.items():
        daemon.pay(clients[name].fetch_deposit_address(name)["address"], atoms(daemon, 10))
        daemon.mine()
        [deposit] = eventually(lambda name=name: history(clients[name].fetch_deposits, name))
        assert deposit["status"] == "pending"
    exchange.kill("wallet")
    mine_until(daemons, lambda: all(c.fetch_balance()["free"].get(n) for n, c in clients.items()))
    exchange.kill("signer")
    clients["LTC"].create_limit_sell_order("LTC/ETH", 8, 1)
    clients["ETH"].create_limit_buy_order("LTC/ETH", 8, 1)
    buyers = {"ETH": clients["LTC"], "LTC": clients["ETH"]}
    colds = {name: each.cold for name, each in read_config(exchange.flags[1]).chains.items()}
    mine_until(daemons, lambda: all(daemons[name].balance(colds[name]) for name in daemons))

    def withdraw(amount):
        addresses = {name: daemon.new_address() for name, daemon in daemons.items()}
        for name, address in addresses.items():
            buyers[name].withdraw(name, amount, address)
        return lambda: {name: daemons[name].balance(at) for name, at in addresses.items()}

    small = withdraw(1)
    exchange.kill("wallet")
    mine_until(daemons, lambda: all(small().values()))
    large = withdraw(6)
    mine_until(daemons, lambda: json.dumps(exchange.admin("GET", "/alerts")).count("from cold") > 1)
    assert not any(large().values())
    refill_by_commands(exchange.folder.root, exchange.flags[1], "ETH")
    refill_and_replace(exchange, "LTC", daemons["LTC"])

    def statuses():
        return [
            each["status"] for n, c in buyers.items() for each in history(c.fetch_withdrawals, n)
        ]

    mine_until(daemons, lambda: statuses() == ["ok"] * 4)
    for name, daemon in daemons.items():
        assert (small()[name], large()[name]) == (atoms(daemon, "0.99"), atoms(daemon, "5.99"))
        assert [each["status"] for each in history(clients[name].fetch_deposits, name)] == ["ok"]
        assert clients[name].fetch_balance()["total"] == dict.fromkeys(daemons, 1) | {name: 2}
    report = json.loads(output_of("audit", "--data", exchange.folder.root, "--json"))
    [solvency] = [check for check in report["checks"] if check["check"] == "solvency"]
    assert [chain["node"] for chain in solvency["figures"]["chains"].values()] == ["agrees"] * 2
    assert daemons["LTC"].password not in exchange.output


def refill_by_commands(folder, config, name, *flags):
    data, home = ("--data", folder, *flags), folder.parent
    write_secret(home / "passphrase", passphrase := b"kept in a safe")
    write_secret(home / "cold.keystore", seal(COLD, passphrase))
    unsigned, signed = home / f"{name}.unsigned", home / f"{name}.signed"
    output_of("wallet", "refill", name, "5", name, "--out", unsigned, *data)
    keys = "--keystore", home / "cold.keystore", "--passphrase-file", home / "passphrase"
    shown = output_of("wallet", "sign", unsigned, signed, *keys, "--config", config, input="y\n")
    assert "5.0000" in shown
    assert "Logged" in output_of("wallet", "submit", unsigned, signed, *data)


def refill_and_replace(exchange, name, daemon):
    folder, home = exchange.folder, exchange.folder.root.parent
    profile = Profile(read_config(exchange.flags[1]).chains[name], daemon.network)
    for attempt, wanted in [("first", ["5", name]), ("second", [])]:
        draft(folder, (), name, wanted, source := home / attempt)
        unsigned = msgspec.json.decode(source.read_bytes(), type=Unsigned)
        signed = profile.read(unsigned).scheme.sign(unsigned, Keyring(COLD, profile).private_key)
        source.with_suffix(".signed").write_bytes(msgspec.json.encode(signed))
        submit(folder, (), source, source.with_suffix(".signed"))
        eventually(lambda signed=signed: signed.hash in daemon.rpc("getrawmempool"))
    with pytest.raises(UserError, match="the signed file is not of that unsigned one"):
        submit(folder, (), home / "first", home / "second.signed")


def test_status_and_metrics_show_each_chain(exchange, daemons):
    def chains():
        return {each.pop("name"): each for each in exchange.admin("GET", "/status")["chains"]}

    well = {
        n: {"problem": "", "head_height": d.height, "lag_blocks": 0} for n, d in daemons.items()
    }
    eventually(lambda: chains() == well)
    assert exchange.metric("wallet_ready", chain="LTC") == 1
    assert exchange.metric("wallet_head_height", chain="ETH") == daemons["ETH"].height


def test_a_sandbox_needs_only_a_node(tmp_path):
    with Anvil() as anvil, Running(tmp_path / "data", "--evm", anvil.url) as exchange:
        client, address = customer(exchange), anvil.new_address()
        own, wallet = client.fetch_deposit_address("ETH")["address"], anvil.deploy_token()
        anvil.pay(own, 10**18)
        anvil.mine(11)
        eventually(lambda: [d for d in history(client.fetch_deposits) if "11/" in str(d["info"])])
        assert not client.fetch_balance()["total"].get("ETH")
        count = 2500  # In one transaction, and more than one request can carry.
        payees, amounts = [own] * count, [10**18 // count] * count
        wallet.call("forward(address[],uint256[])", payees, amounts, value=10**18, gas=29_000_000)
        anvil.mine()
        eventually(lambda: client.fetch_balance()["total"].get("ETH") == 1)
        anvil.mine(11)
        eventually(lambda: client.fetch_balance()["total"]["ETH"] == 2)
        client.withdraw("ETH", 1, address)
        assert mine_until({"ETH": anvil}, lambda: anvil.balance(address)) == atoms(anvil, "0.9995")
        anvil.rpc("anvil_reset")
        problems = lambda: str(exchange.admin("GET", "/status")["problems"])  # noqa: E731
        eventually(lambda: "chain ETH: the node is behind" in problems())


def test_a_sandbox_refuses_a_public_network(tmp_path):
    with Anvil(chain_id=1) as anvil:
        result = tapeline("serve", "--sandbox", "--evm", anvil.url, "--data", tmp_path / "data")
    line = "tapeline: ETH: a sandbox's money is made up, so it cannot use public network 1\n"
    assert (result.returncode, result.stderr) == (1, line)
    assert not (tmp_path / "data").exists()
