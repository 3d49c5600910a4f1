"""`tapeline audit` on a stopped exchange: each alteration is caught, and located."""

import json
import shutil
import sys
from contextlib import closing
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from msgspec import structs

from schemas import custody_notes, login_notes, notes, perpetual_notes
from schemas.all_notes import AnyNote
from schemas.batches import CommandBatch, EventBatch
from schemas.codes import Change, Phase, Reason, Wallet
from schemas.desk_notes import DeskTally, Rehedge
from schemas.drafts import Draft
from schemas.layouts import BalanceUpdate, Command, JournalLine, OrderEvent, PositionUpdate, Trade
from sinks.clickhouse.note_tables import action_name
from sinks.columns import view
from streams import segment
from streams.commands import append_void, position_at
from tapeline.audit import run
from tapeline.audit.check import Scope, Stretch
from tapeline.audit.money import Holds, Journal, Positions
from tapeline.folder import DataFolder
from tests import warm
from tests.audit.perpetuals import PerpetualTrading
from tests.audit.processes import Audit, select
from tests.running import output_of, tapeline

BATCH = 200
NEVER_LOGGED = (
    {DeskTally, Rehedge, custody_notes.SavedCustody}
    | {getattr(custody_notes, f"{verb}Withdrawal") for verb in ("Review", "Cancel", "Delay")}
    | {custody_notes.Withdraw}
)
IN_SHORT_STRETCHES = """
from tapeline import cli
from tapeline.audit import run
run.STRETCH_BYTES = 80_000
cli.main()
"""
EDIT = """
import sys, pathlib
from sinks.clickhouse.database import connect
from sinks.clickhouse.protocol import DATABASE
client = connect(pathlib.Path(sys.argv[1]), {"mutations_sync": 2})
client.database = DATABASE
for statement in sys.argv[2:]:
    client.command(statement)
client.close()
"""


def edit_tables(folder, *statements):
    command = [sys.executable, "-c", EDIT, folder.clickhouse_dir, *statements]
    edited = warm.run(command)
    assert edited.returncode == 0, edited.stderr


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    trading = PerpetualTrading(DataFolder(tmp_path_factory.mktemp("audited")))
    output_of("sql", "--data", trading.folder.root, "SELECT 1")
    return trading


@pytest.fixture
def folder(clean, tmp_path):
    """A copy of the logs alone."""
    for name in ("commands", "events"):
        shutil.copytree(clean.folder.root / name, tmp_path / name)
    return DataFolder(tmp_path)


def audit(folder, *options):
    program = sys.executable, "-c", IN_SHORT_STRETCHES
    result = tapeline("audit", "--data", folder.root, "--json", *options, program=program)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == (report["outcome"] != "passed")
    return {check["check"]: check for check in report["checks"]} | report


def audit_logs(folder):
    report = run.Audit(
        folder, run.Bookmark(), folder.commands.last_number(), is_running=False
    ).run()
    return {result.check: result for result in report.checks}


def altered(data, layout, field, index=-1):
    """The table with one row's field raised by 1, and that row's sequence number."""
    rows = view(copy := bytearray(data), layout)
    rows[field][index] += 1
    return bytes(copy), int(rows["sequence"][index])


def rewrite(log, change):
    with closing(log.reader()) as reader:
        payloads = [record.payload for record in reader.read(1 << 30)]
    shutil.rmtree(log.directory)
    with closing(log.writer()) as writer:
        for payload in change(payloads):
            writer.append(payload)


def test_a_clean_exchange_passes(clean):
    head = output_of("audit", "--data", clean.folder.root, "--head").strip()
    report = audit(clean.folder, "--against", head)
    assert [(each["outcome"], each["remark"]) for each in report["checks"]] == [("passed", "")] * 9
    assert (report["head"], report["last_sequence"]) == (head, clean.view.last_sequence)


def test_every_kind_of_note_reaches_the_tables(clean, folder, desk, custody):
    """A new kind fails here until it is in this list, or in one of the tradings."""
    draft = Draft(clean.view.last_sequence, clean.view.time_us)
    for note in [
        notes.CancelAll(1, 0, Reason.BY_OPERATOR, "ada"),
        notes.SetCancelTimer(1, 0, 0),
        notes.ConfigureMarket(1, phase=Phase.HALTED),
        notes.ConfigureAccount(1, frozen=True),
        notes.IssueKey("a", 1),
        notes.IssueOperatorKey("b", "ida", ("auditor",)),
        notes.SetListenKey("a", 0),
        notes.RevokeKey("a"),
        login_notes.SetPassword(1, "ada", "sealed"),
        login_notes.StartLogin("c", 1, operator_key="b"),
        login_notes.UseTotp(1, 1),
        login_notes.UseLink(1),
        notes.AddSigner("0x1", 1),
        notes.UseNonce("0x1", 1),
        notes.RevokeSigner("0x1"),
        notes.PublishLiabilities(1, 1, 0, 0, "0" * 64, {"BTC": "0"}, {}),
        notes.Alert("large_trade", "1", "large"),
        notes.SwitchWithdrawals(paused=False),
        notes.FundAsNeeded(),
    ]:
        draft.add_note(note)
    failing = Draft(draft.last_sequence, draft.time_us)
    failing.add_note(notes.Deposit(1, 1, 2**62))
    with closing(folder.commands.writer()) as writer:
        for each in draft, failing:
            number = writer.append(each.seal(writer.last_number + 1).encode())
    append_void(folder.commands, number, operator="ada", reason="too much", forced=False)
    sql = """
        SELECT DISTINCT action FROM commands
        UNION ALL SELECT DISTINCT 'operator ' || action FROM operator_actions WHERE target != ''
        UNION ALL SELECT DISTINCT 'conditions' FROM orders WHERE stop_price > 0
        UNION ALL SELECT DISTINCT 'bad_debt' FROM insurance WHERE bad_debt > 0
        UNION ALL SELECT DISTINCT 'declined' FROM refusals JOIN commands USING sequence
        WHERE commands.action != 'refusal'
    """
    found = output_of("sql", "--data", folder.root, "--format", "TSV", sql).splitlines()
    found += [action for each in (desk, custody) for (action,) in select(each.folder, sql)]
    for kind in set(get_args(AnyNote)) - NEVER_LOGGED:
        assert action_name(kind) in found
        if issubclass(kind, notes.Operation) and kind is not perpetual_notes.SetMark:
            assert f"operator {action_name(kind)}" in found
    assert audit(folder)["outcome"] == "passed"


def test_tables_left_behind_by_a_crash_pass_and_stay_behind(folder):
    killed = Audit(folder, 150_000, die_after_inserts=22)
    killed.process.communicate()
    first = audit(folder)
    assert first["outcome"] == "passed"
    assert "yet to come" in first["clickhouse"]["remark"]
    assert audit(folder) == first


def test_what_is_not_there_is_not_a_pass_and_is_not_made(folder):
    shutil.rmtree(folder.events.directory)
    rewrite(folder.commands, lambda payloads: [*payloads[:-1], answered(payloads[-1])])
    results = audit_logs(folder)
    assert results["events"].outcome == results["clickhouse"].outcome == "incomplete"
    assert [path.name for path in folder.root.iterdir()] == ["commands"]


def test_a_lost_table_is_not_a_pass_even_if_it_had_no_rows(trading):
    output_of("sql", "--data", trading.folder.root, "SELECT 1")
    edit_tables(trading.folder, "DROP TABLE alerts")
    result = audit(trading.folder)["clickhouse"]
    assert (result["outcome"], result["remark"]) == ("incomplete", "there is no table alerts")


def test_a_view_that_is_redefined_or_dropped_is_caught(trading):
    output_of("sql", "--data", trading.folder.root, "SELECT 1")
    redefine = "CREATE OR REPLACE VIEW balances AS SELECT * FROM balance_versions WHERE account > 1"
    edit_tables(trading.folder, redefine, "DROP VIEW fee_revenue")
    result = audit(trading.folder)["clickhouse"]
    assert result["outcome"] == "differs"
    assert [each["place"] for each in result["differences"]] == ["balances", "fee_revenue"]


def answered(payload):
    return structs.replace(CommandBatch.decode(payload), last_answered=BATCH).encode()


@pytest.mark.parametrize(("fix_checksums", "cause"), [(False, "checksum"), (True, "hash chain")])
def test_an_altered_record_is_located(clean, folder, fix_checksums, cause):
    offset = position_at(folder.commands, BATCH).offset
    with closing(segment.Segment(folder.commands.directory, 1, True, "r+b")) as file:
        header, start = file.record_header_at(offset), offset + segment.RECORD_HEADER_BYTES
        payload = bytearray(file.read(start, header.payload_bytes))
        payload[-20] ^= 1
        if fix_checksums:
            header = header._replace(payload_checksum=segment.crc32(payload))
        file.write(offset, segment.pack_record_header(header), bytes(payload))
    results = audit_logs(folder)
    [found] = results.pop("chain").differences
    assert found.sequence == clean.events[BATCH - 2].last_sequence + 1
    assert cause in found.detail
    assert {result.outcome for result in results.values()} == {"incomplete"}


def test_a_log_rewritten_with_fresh_hashes_is_caught(folder):
    head, sequences = output_of("audit", "--data", folder.root, "--head"), []

    def change(payloads):
        batch = CommandBatch.decode(payloads[-1])
        index = np.flatnonzero(view(batch.commands, Command)["order_id"])[-1]
        batch.commands, sequence = altered(batch.commands, Command, "time_us", index)
        sequences.append(sequence)
        return [*payloads[:-1], batch.encode()]

    rewrite(folder.commands, change)
    report = audit(folder, "--against", head)
    assert report["chain"]["outcome"] == "passed"
    assert [found["sequence"] for found in report["events"]["differences"]] == sequences
    assert "rewritten" in report["checks"][-1]["differences"][0]["detail"]


def test_a_log_cut_short_is_caught(clean, folder):
    rewrite(folder.commands, lambda payloads: payloads[:BATCH])
    [found] = audit_logs(folder)["events"].differences
    assert found.sequence == clean.events[BATCH - 1].last_sequence + 1


def test_a_failing_batch_differs_until_it_is_void(clean, folder):
    draft = Draft(clean.view.last_sequence, clean.view.time_us)
    draft.add_note(notes.Deposit(1, 1, 2**62))
    with closing(folder.commands.writer()) as writer:
        number = writer.append(draft.seal(writer.last_number + 1).encode())
    [found] = audit_logs(folder)["chain"].differences
    assert found.sequence == draft.last_sequence
    append_void(folder.commands, number, operator="ada", reason="too much", forced=False)
    results = audit_logs(folder)
    assert results["chain"].outcome == results["events"].outcome == "passed"


def test_an_altered_event_is_located(clean, folder):
    batch = next(each for each in clean.events[BATCH:] if each.journal)
    journal, sequence = altered(batch.journal, JournalLine, "amount_units")
    forged = structs.replace(batch, journal=journal).encode()
    rewrite(folder.events, lambda old: [*old[: batch.number - 1], forged, *old[batch.number :]])
    [found] = audit_logs(folder)["events"].differences
    assert (found.sequence, found.detail.split()[-1]) == (sequence, "journal")


@pytest.mark.parametrize(
    ("kind", "table", "layout", "field", "place"),
    [
        (Journal, "journal", JournalLine, "amount_units", "entries"),
        (Journal, "balances", BalanceUpdate, "available_units", "balances"),
        (Holds, "orders", OrderEvent, "hold_change_units", "orders"),
        (Holds, "balances", BalanceUpdate, "held_units", "held funds"),
        (Holds, "positions", PositionUpdate, "reserved_units", "positions' reserved_units"),
        (Positions, "positions", PositionUpdate, "size_lots", "sizes"),
        (Positions, "positions", PositionUpdate, "size_lots", "open interest"),
    ],
)
def test_a_fault_of_the_engine_would_be_located(clean, kind, table, layout, field, place):
    def suits(events: EventBatch):
        rows = view(getattr(events, table), layout)
        if table == "orders":
            return len(rows) and rows["change"][-1] == Change.CANCELED
        return len(rows) and (table != "balances" or rows["wallet"][-1] == Wallet.SPOT)

    batch = next(filter(suits, clean.events[BATCH:]))
    rows, sequence = altered(getattr(batch, table), layout, field)
    check = kind(Scope(clean.folder, False, 0, batch.number, {}))
    before = Stretch([], clean.events[: batch.number - 1], 0, [], {}, clean.view.registry.catalog)
    assert list(check.follow(before)) == []
    faulty = replace(before, events=[structs.replace(batch, **{table: rows})])
    found = {each.place: each.sequence for each in check.follow(faulty)}
    assert found[place] == (batch.last_sequence if place == "open interest" else sequence)


def test_altered_dropped_and_doubled_rows_are_located(clean, folder):
    shutil.copytree(clean.folder.clickhouse_dir, folder.clickhouse_dir, symlinks=True)
    at = int(view(next(e.trades for e in clean.events[BATCH:] if e.trades), Trade)[0][0])
    last = int(
        view(next(e.balances for e in clean.events[::-1] if e.balances), BalanceUpdate)[-1][0]
    )
    edit_tables(
        folder,
        f"ALTER TABLE trades UPDATE price = price + 1 WHERE sequence = {at}",
        f"ALTER TABLE fills DELETE WHERE sequence = {at} AND is_maker",
        f"INSERT INTO journal SELECT * FROM journal WHERE sequence = {at} LIMIT 1",
        f"ALTER TABLE order_events UPDATE trailing_bps = 7 WHERE sequence = {at}",
        f"ALTER TABLE balance_versions DELETE WHERE sequence = {last}",
        "INSERT INTO kline_parts SELECT * FROM kline_parts ORDER BY sequence LIMIT 1",
        "INSERT INTO marks SELECT * REPLACE (999999 AS sequence) FROM marks LIMIT 1",
    )
    report = audit(folder)
    assert [each["check"] for each in report["checks"] if each["differences"]] == ["clickhouse"]
    found = {each["place"]: each for each in report["clickhouse"]["differences"]}
    assert "altered: trades" in found.pop("kline_parts")["detail"]
    assert {
        name: (each["sequence"], each["detail"].split(" is ")[1]) for name, each in found.items()
    } == {
        "trades": (at, "altered: price"),
        "fills": (at, "missing"),
        "journal": (at, "doubled"),
        "order_events": (at, "altered: trailing_bps"),
        "balance_versions": (last, "missing"),
        "marks": (999999, "of a command that the log has not"),
    }
