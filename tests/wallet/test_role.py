"""Two of `tapeline run wallet` at once, with the other roles as separate processes."""

from contextlib import ExitStack

from connectors.signer.keyring import Keyring
from connectors.signer.profile import Profile
from tapeline.audit import run
from tapeline.folder import DataFolder
from tapeline.plan import read_config
from tests import warm
from tests.audit.test_audit import audit_logs
from tests.brokers import free_port
from tests.deployment.local import Gateway
from tests.running import ENVIRONMENT, TAPELINE, eventually, output_of
from tests.wallet.test_served import COLD, atoms, customer, mine_until, refill_by_commands

CONFIG = """
[signer]
address = "127.0.0.1:{signer_port}"
secret_file = "signer.secret"
chains.ETH.network = "31337"
[chains.ETH]
kind = "evm"
url = "{url}"
cold = "{cold}"
confirmations = 1
new_address_wait_s = 0
poll_ms = 50
tokens.ETH = {{fee = 0.01, minimum = 0.02, daily = [100], review = 100, hot_share = 0.8}}
"""


def nonce(anvil, address):
    return anvil.rpc("eth_getTransactionCount", address, "latest")


def test_two_workers_credit_pay_and_refill_once(anvil, noida_broker, tmp_path, monkeypatch):
    port, link_port = free_port(), free_port()
    config = tmp_path / "tapeline.toml"
    config.write_text(CONFIG.format(signer_port=1, url=anvil.url, cold=""))
    cold = Keyring(COLD, Profile(read_config(config).chains["ETH"], anvil.network)).cold
    config.write_text(CONFIG.format(signer_port=free_port(), url=anvil.url, cold=cold))
    anvil.pay(cold, atoms(anvil, 6))
    anvil.mine()
    environment = ENVIRONMENT | {
        "TAPELINE_BROKER": noida_broker.address,
        "TAPELINE_TOPIC_PREFIX": noida_broker.topic_prefix.removesuffix("."),
        "TAPELINE_MASTER_KEY_FILE": str(tmp_path / "master.key"),
        "TAPELINE_SANDBOX": "true",
        "TAPELINE_CONFIG": str(config),
        "TAPELINE_PORT": str(port),
        "TAPELINE_LINK_PORT": str(link_port),
        "TAPELINE_SEQUENCER": f"127.0.0.1:{link_port}",
    }
    output_of("init", env=environment)
    with ExitStack() as running:
        processes = {}
        for name in ("sequencer", "core", "gateway", "signer", "wallet", "wallet-2"):
            command = [*TAPELINE, "run", name.removesuffix("-2"), "--data", tmp_path / name]
            processes[name] = running.enter_context(warm.Popen(command, env=environment))
            running.callback(processes[name].kill)
        eventually(DataFolder(tmp_path / "gateway").chains_file.exists)
        eventually((gateway := Gateway(tmp_path / "gateway", port)).is_healthy)
        eventually(
            lambda: [c["problem"] for c in gateway.admin("GET", "/status")["chains"]] == [""]
        )
        client, addresses = customer(gateway), [anvil.new_address() for _ in range(3)]
        anvil.pay(client.fetch_deposit_address("ETH")["address"], atoms(anvil, 10))
        mine_until({"ETH": anvil}, lambda: client.fetch_balance()["total"].get("ETH"))
        for address in addresses:
            client.withdraw("ETH", 1, address)
        mine_until({"ETH": anvil}, lambda: not client.fetch_balance()["used"]["ETH"])
        assert client.fetch_balance()["total"]["ETH"] == 7
        assert [anvil.balance(each) for each in addresses] == [atoms(anvil, "0.99")] * 3
        link, sent_count = f"127.0.0.1:{link_port}", nonce(anvil, cold)
        refill_by_commands(tmp_path / "wallet", config, "ETH", "--sequencer", link)
        mine_until({"ETH": anvil}, lambda: nonce(anvil, cold) != sent_count)
        monkeypatch.setattr(run, "CHECKS", [])  # One would wait for an audit role.
        solvency = audit_logs(gateway.folder)["solvency"]
        assert (solvency.outcome, solvency.figures.chains["ETH"]["node"]) == ("passed", "agrees")
        for name in ("wallet", "wallet-2"):
            processes[name].terminate()
            assert processes[name].wait(60) == 0
