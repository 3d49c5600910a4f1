"""Solvency without a node: its figures, and each way that its checks of the books fail."""

from decimal import Decimal

import pytest
from msgspec import structs

from api.liabilities.tree import build_tree
from engine.admission.request import operate
from engine.desk.exposure import SOURCES
from schemas.codes import House, Wallet
from schemas.custody_notes import AssignAddress, ConfigureChain
from schemas.layouts import BalanceUpdate
from sinks.columns import view
from tapeline.audit.check import CannotCheckError, Scope, Stretch
from tapeline.audit.money import Holds
from tapeline.audit.solvency import Solvency
from tapeline.folder import DataFolder
from tapeline.identity import establish_identity, read_master_key
from tapeline.solvency.publishing import with_solvency
from tapeline.solvency.sheet import sheet
from tests.audit.custody import CHAIN, ETH, WEI, CustodyTrading, change, eventful_custody
from tests.audit.desk import DeskTrading
from tests.audit.test_audit import altered, audit_logs
from tests.running import tapeline


@pytest.fixture
def history(tmp_path):
    return eventful_custody(DataFolder(tmp_path))


def amounts(figures):
    return {name: Decimal(text) for name, text in figures.items() if Decimal(text)}


def test_the_figures_are_the_same_in_an_audit_and_beside_a_proof(history):
    result = audit_logs(history.folder)["solvency"]
    assert (result.outcome, result.differences) == ("incomplete", [])  # It has no node to ask.
    assert amounts(result.figures.assets["ETH"]) == {
        "on_chain": Decimal("26.00995799"),  # 10 from the house, 21 deposited, 4.99 and gas paid.
        "owed": Decimal("16.999"),
        "withdrawing": 2,
        "pending_deposits": Decimal("0.5"),
        "debts": 1,
        "surplus": Decimal("9.01095799"),
    }
    dollars = {"on_chain": 250, "made_up": 500, "owed": Decimal("749.9"), "surplus": Decimal("0.1")}
    assert amounts(result.figures.assets["USD"]) == dollars
    assert result.figures.in_flight == [
        f"withdrawal {history.ids['waits']} of 2.00000000 ETH on ETH: approved",
        "payment move on ETH: refill",
        "deposit d4 on ETH: in block 9",
        "debt of account 2: 1.00000000 ETH",
    ]
    note = with_solvency(build_tree(history.view, bytes(32)).note, history.view, {})
    assert (note.assets, note.chains) == (result.figures.assets, result.figures.chains)
    assert all(figures["owed"] == note.totals[name] for name, figures in note.assets.items())


def test_what_is_owed_counts_open_positions_and_assets_the_desks_gains_at_its_venue(tmp_path):
    desk = DeskTrading(DataFolder(tmp_path))
    desk.rally(15)
    registry = desk.view.registry
    usd = registry.catalog.assets_by_name["USD"].id
    token = structs.replace(CHAIN.tokens[0], asset=usd)
    desk.act(operate(ConfigureChain(structs.replace(CHAIN, tokens=(token,)))))
    [line] = sheet(registry.custody, registry.catalog, desk.view).values()
    assert line.owed == Decimal(build_tree(desk.view, bytes(32)).note.totals["USD"]) * 10**6
    assert line.at_venue > 0
    profit = sum(desk.watchlist.exposure.source_units(source, 3) for source in SOURCES)
    assert line.surplus == 200_000 * 10**6 + profit  # Its reserve, and all that it has made.


def test_fees_that_the_house_never_funded_are_a_shortfall_that_stops_nothing(tmp_path):
    it = CustodyTrading(DataFolder(tmp_path))
    it.act(AssignAddress("ETH", 1, "a1"))
    it.mine("in", change("a1", WEI))
    assert audit_logs(it.folder)["solvency"].differences == []
    it.sign("sweep", purpose="sweep")
    it.confirm("sweep", change("a1", -WEI), change("hot", WEI))
    result = audit_logs(it.folder)["solvency"]
    [notice] = result.notices
    assert result.differences == []
    assert notice.detail.startswith("a shortfall: 0.00002101 ETH less than is owed. Network fees")
    assert notice.detail.endswith("to hot")
    it.mine("theft", change("hot", -WEI // 10**7))
    [found] = audit_logs(it.folder)["solvency"].differences
    assert found.place == "assets in ETH"
    assert found.detail == "a shortfall: 0.00002111 ETH less than is owed"


@pytest.mark.parametrize("wallet", ["deposits", "hot", "warm", "cold"])
def test_a_ledger_wallet_that_is_one_unit_out_would_be_found(history, wallet):
    ledger = history._settlement.ledger
    ledger.balances.open(House.CUSTODY, ETH, getattr(Wallet, wallet.upper())).available_units += 1
    check, found = Solvency(Scope(history.folder, False, 0, 0, {}), ledger, 0), []
    check.follow(Stretch([], history.events, 0, [], {}, ledger.catalog))
    with pytest.raises(CannotCheckError, match="has not been run with its"):
        found += check.finish()
    assert [each.place for each in found] == [f"{wallet} wallet of ETH"]


def test_a_withdrawal_that_held_too_much_would_be_located(history):
    at = history.ids["waits"]
    batch = next(events for events in history.events if events.last_sequence == at)
    assert len(view(batch.balances, BalanceUpdate)) == 1
    faulty = structs.replace(
        batch, balances=altered(batch.balances, BalanceUpdate, "held_units")[0]
    )
    events = [*history.events[: batch.number - 1], faulty]
    stretch = Stretch([], events, 0, [], {}, history.view.registry.catalog)
    [found] = Holds(Scope(history.folder, False, 0, batch.number, {})).follow(stretch)
    assert (found.place, found.sequence) == ("held funds", at)


def test_a_replay_finds_assets_that_were_overstated(tmp_path):
    establish_identity(folder := DataFolder(tmp_path), sandbox=True)
    it = CustodyTrading(folder)
    note = with_solvency(build_tree(it.view, read_master_key(folder)).note, it.view, {})
    note.assets["ETH"]["on_chain"] = "1.00000000"
    it.act(note)
    result = tapeline("liabilities", "check", "--data", tmp_path)
    assert (result.returncode, result.stdout.split(" in: ")[1]) == (1, "assets\n")
