"""Solvency against real nodes. A scanner that errs is played by changing what it reports."""

import shutil

import pytest
from msgspec.structs import replace

from connectors.chains.factory import node_of
from connectors.chains.settings import ChainSettings, TokenSettings
from schemas.custody_notes import AssignAddress, ScanChain
from tapeline.audit import run, schedule, solvency
from tapeline.custody.chains import remember_chains
from tapeline.folder import DataFolder
from tapeline.identity import establish_identity
from tests.audit.custody import CHAIN, TOKENS, CustodyTrading
from tests.audit.test_audit import audit_logs
from tests.brokers import free_port
from tests.running import Running, eventually, output_of, tapeline


class OnChain(CustodyTrading):
    """Account 1 has deposited a tenth of a coin, and the house has as much in its cold wallet."""

    def __init__(self, folder, daemon, accounts=3):
        self.daemon, self.node = daemon, node_of(daemon.kind, daemon.url)
        self.tenth = 10 ** (daemon.decimals - 1)
        tokens = (replace(TOKENS[0], decimals=daemon.decimals),)
        if daemon.kind == "evm":
            self.token = daemon.deploy_token()
            tokens += (replace(TOKENS[1], contract=self.token.address),)
        wallets = {name: daemon.new_address() for name in ("hot", "warm", "cold")}
        chain = replace(CHAIN, kind=daemon.kind, network=daemon.network, tokens=tokens, **wallets)
        super().__init__(folder, chain, accounts)
        self.act(*(AssignAddress("ETH", at + 1, daemon.new_address()) for at in range(accounts)))
        self.use_node(daemon.url)
        self.scan()
        daemon.pay(self.vault.addresses[1], self.tenth)
        daemon.pay(chain.cold, self.tenth)
        self.scan()

    def use_node(self, url):
        (url_file := self.folder.root / "url").write_text(url)
        tokens = {"ETH": TokenSettings(0, 1, (1,))}
        settings = ChainSettings(self.daemon.kind, tokens, url_file=str(url_file))
        remember_chains(self.folder, {"ETH": settings})

    def scan(self, error_atoms=0):
        self.daemon.mine()
        last = self.daemon.height
        first = self.vault.scans[-1].height + 1 if self.vault.scans else last
        blocks = self.node.scan(self.vault, first, last)

        def erring(change):
            return replace(change, atoms=str(int(change.atoms) + error_atoms))

        told = [replace(t, changes=tuple(map(erring, t.changes))) for t in blocks.transactions]
        self.act(ScanChain("ETH", first, last, blocks.last_hash, tuple(told)))

    def checked(self):
        return audit_logs(self.folder)["solvency"]

    def scheduled(self):
        return schedule._summary(schedule.reconcile(self.folder, self.view.number))


@pytest.fixture(params=["anvil", "litecoind"])
def daemon(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def chain(daemon, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "CHECKS", [])  # The others need ClickHouse, and have their own tests.
    return OnChain(DataFolder(tmp_path), daemon)


def test_it_passes_as_of_the_last_scan_whatever_came_later(chain):
    chain.daemon.pay(chain.vault.addresses[2], chain.tenth)
    chain.daemon.mine(2)
    result = chain.checked()
    assert (result.outcome, result.notices, result.remark) == ("passed", [], "")
    figures = result.figures.assets["ETH"]
    assert (figures["on_chain"], figures["owed"]) == ("0.20000000", "0.10000000")
    assert result.figures.chains["ETH"]["node"] == "agrees"


def test_one_atom_short_pauses_withdrawals_though_there_is_more_than_is_owed(chain):
    assert chain.scheduled().outcome == "passed"
    chain.daemon.pay(chain.vault.addresses[2], chain.tenth)
    chain.scan(error_atoms=1)
    [alert] = chain.scheduled().alerts
    assert alert.pauses_withdrawals
    assert "a shortfall" in alert.message
    assert "1 atoms fewer" in alert.message
    chain.scan()
    assert [again.key for again in chain.scheduled().alerts] == [alert.key]


def test_one_atom_over_is_told_and_stops_nothing(chain):
    chain.daemon.pay(chain.vault.addresses[2], chain.tenth)
    chain.scan(error_atoms=-1)
    told = chain.scheduled()
    [alert] = told.alerts
    assert (told.outcome, alert.pauses_withdrawals) == ("passed", False)
    assert "a surplus" in alert.message


def test_a_scan_that_a_reorganisation_overtook_is_no_alarm_and_no_pass(chain):
    chain.daemon.reorganise(1)
    result = chain.checked()
    assert (result.outcome, result.differences) == ("incomplete", [])
    assert "overtaken" in result.remark
    chain.rewind(1)
    assert chain.checked().outcome == "passed"


def test_an_unreachable_node_is_no_pass_and_its_password_is_not_shown(chain):
    chain.use_node(f"http://user:hidden@127.0.0.1:{free_port()}/hidden")
    result = chain.checked()
    assert (result.outcome, result.figures.chains["ETH"]["node"]) == ("incomplete", "unchecked")
    assert "no answer" in result.remark
    assert "hidden" not in result.remark
    assert chain.scheduled().alerts == []


def test_the_command_prints_a_tokens_shortfall_with_the_figures(anvil, tmp_path):
    chain = OnChain(DataFolder(tmp_path), anvil)
    chain.token.pay(chain.vault.addresses[1], 5 * 10**6)
    chain.scan(error_atoms=3)
    shutil.rmtree(chain.folder.events.directory)
    printed = tapeline("audit", "--data", tmp_path)
    assert printed.returncode == 1
    lines = [" ".join(line.split()) for line in printed.stdout.splitlines()]
    assert {"solvency differs", "on chain 5.000003", "owed 0.10000000"} <= set(lines)
    assert any(line.startswith("USD on ETH") and "3 atoms fewer" in line for line in lines)


def test_a_scheduled_run_asks_about_a_few_addresses_and_all_in_turn(anvil, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "CHECKS", [])
    monkeypatch.setattr(solvency, "ADDRESSES_IN_TURN", 10)
    chain, asked = OnChain(DataFolder(tmp_path), anvil, accounts=30), []
    holdings = type(chain.node).holdings

    def counted(node, vault, addresses, height):
        asked.append(set(addresses))
        return holdings(node, vault, addresses, height)

    monkeypatch.setattr(type(chain.node), "holdings", counted)
    for _ in range(3):
        chain.scan()
        assert chain.scheduled().outcome == "passed"
    assert [len(addresses) for addresses in asked] == [13, 14, 14]
    assert set.union(*asked) >= chain.vault.accounts.keys()


def test_a_running_exchange_publishes_its_shortfall_and_pauses(anvil, tmp_path):
    (tmp_path / "data").mkdir()
    establish_identity(folder := DataFolder(tmp_path / "data"), sandbox=True)
    chain = OnChain(folder, anvil)
    anvil.rpc("anvil_setBalance", chain.chain.cold, hex(chain.tenth - 1))  # Unseen by any scan.
    chain.scan()
    (config := tmp_path / "config.toml").write_text("[audit]\ninterval_s = 1")
    with Running(folder.root, "--config", config) as exchange:
        assert "node shortfall" in output_of("liabilities", "publish", "--data", folder.root)
        _, [root] = exchange.get("/sapi/v1/liabilities")
        eventually(lambda: exchange.get("/health")[1]["withdrawals_paused"])
        [alert] = exchange.admin("GET", "/alerts")
    assert alert["message"].startswith("solvency: ETH on ETH")
    assert root["assets"]["ETH"]["owed"] == root["totals"]["ETH"] == "0.10000000"
    assert root["chains"]["ETH"]["block_hash"] == chain.node.block_hash(anvil.height)
    assert "matches" in output_of("liabilities", "check", "--data", folder.root)
