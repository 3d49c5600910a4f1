"""ClickHouse as a server, through real HTTP clients and a stand-in for it."""

import asyncio
import signal
import subprocess
from contextlib import closing
from dataclasses import replace
from unittest.mock import AsyncMock, Mock
from xml.etree import ElementTree

import pytest
from clickhouse_connect.driver.exceptions import ClickHouseError

from api import sql as sql_api
from flows.audit import fill_tables
from sinks.clickhouse import remote
from sinks.clickhouse.protocol import Query, Refused, Rows, Unavailable
from sinks.clickhouse.remote import ClickHouseServer
from sinks.clickhouse.remote_store import RemoteProgress, RemoteStore, connect_writer
from sinks.history import History, HistoryUnavailable
from tapeline.audit.run import Audit, Bookmark
from tests.audit.processes import folder_with, select
from tests.audit.test_tables import assert_tables_match_log
from tests.audit.trading import Trading
from tests.clickhouse_http import DEPLOY, FAULTS, HttpClickHouse


@pytest.fixture
def trading(on_server):
    return Trading(on_server())


def ask(server, sql):
    return asyncio.run(server.ask(Query(sql, "CSV")))


def fill(folder):
    with closing(connect_writer(folder.clickhouse)) as client:
        store = RemoteStore(client, folder.commands, folder.clickhouse.database)
        fill_tables(folder.events, store, RemoteProgress(client), follow=False, stop=lambda: False)


def test_every_table_is_as_the_embedded_one(perpetuals, on_server):
    folder = folder_with(perpetuals.folder.root, on_server().clickhouse)
    fill(folder)
    engines = "SELECT name, engine FROM system.tables WHERE database = currentDatabase()"
    tables = [row for row in select(folder, engines) if row[1].endswith("MergeTree")]
    assert len(tables) > 15
    for name, engine in tables:
        sql = f"SELECT * FROM {name} {'FINAL' * (engine != 'MergeTree')}"
        sql = f"SELECT count(), sum(cityHash64(formatRow('TSV', *))) FROM ({sql})"
        assert select(folder, sql) == select(perpetuals.folder, sql), name


def test_a_formula_is_text_in_csv_alone(served_remotely):
    server, sql = served_remotely.folder.clickhouse, "SELECT '=1', toDecimal256('-1.5', 18)"
    assert ask(server, sql).data == b'"\'=1",-1.5\n'
    assert ask(server, f"{sql} FORMAT JSONCompactStringsEachRow").data == b'["=1", "-1.5"]\n'


def test_an_audit_checks_the_servers_tables(served_remotely):
    folder = served_remotely.folder
    audit = Audit(folder, Bookmark(), folder.commands.last_number(), is_running=True)
    report = audit.run(lambda *_: None)
    assert {result.check: result.outcome for result in report.checks}["clickhouse"] == "passed"


def test_lost_late_and_repeated_inserts_and_kills_leave_each_row_once(trading, start_audit, http):
    trading.trade(15)
    http.add_faults(*(step for fault in FAULTS for step in ("", fault)))
    assert start_audit(group_bytes=40_000, die_after_inserts=15).process.wait() == -signal.SIGKILL
    start_audit(group_bytes=70_000).wait_until_caught_up()
    assert http.add_faults() == 0
    assert_tables_match_log(trading)


def test_two_audit_processes_and_a_paused_one_do_no_harm(trading, start_audit):
    trading.trade(12)
    first, second = start_audit(group_bytes=60_000), start_audit(group_bytes=90_000)
    first.wait_until_caught_up()
    for paused in (first, second):
        trading.trade(1)
        paused.process.send_signal(signal.SIGSTOP)
        trading.trade(1)
        paused.wait_until_caught_up()
        paused.process.send_signal(signal.SIGCONT)
    assert_tables_match_log(trading)
    assert first.process.poll() is second.process.poll() is None


def test_a_writer_leaves_no_hole_in_a_table_that_was_emptied(trading):
    trading.trade(3)
    folder = trading.folder
    with closing(connect_writer(folder.clickhouse)) as client:
        store = RemoteStore(client, folder.commands, folder.clickhouse.database)
        arguments = folder.events, store, RemoteProgress(client)
        fill_tables(*arguments, follow=False, stop=lambda: False)
        client.command("TRUNCATE fills")
        trading.trade(3)
        with pytest.raises(ClickHouseError, match="fills does not end where"):
            fill_tables(*arguments, follow=False, stop=lambda: False)
        client.command(f"DROP DATABASE {folder.clickhouse.database} SYNC")
    fill(folder)
    assert_tables_match_log(trading)


def test_the_flow_outlasts_the_server_and_history_says_why(trading, start_audit, http):
    history = History(trading.folder.clickhouse)

    def last_trade_id():
        trades = history.market_trades(after_batch=trading.view.number, symbol="BTCUSDT", limit=1)
        return asyncio.run(trades)[0].trade_id

    trading.trade(5)
    audit = start_audit()
    audit.wait_until_caught_up()
    before = last_trade_id()
    http.kill()
    try:
        trading.trade(5)
        with pytest.raises(HistoryUnavailable, match="ClickHouse is not answering"):
            last_trade_id()
        assert asyncio.run(history.progress()) is None
        assert any("waiting to fill ClickHouse" in line for line in audit.process.stderr)
    finally:
        http.start()
    audit.wait_until_caught_up()
    assert last_trade_id() > before
    assert_tables_match_log(trading)
    with closing(connect_writer(http.server)) as client:  # As a restart does, with nothing new.
        client.command(f"TRUNCATE {history.clickhouse.database}.progress")
    query = Query("SELECT 1", "CSV", {}, trading.view.number, 30)
    assert asyncio.run(replace(history.clickhouse).ask(query)) == Rows(b"1\n")


@pytest.mark.parametrize(
    "sql",
    ["DROP TABLE fills", "TRUNCATE progress", "SELECT 1 SETTINGS readonly=0"],
)
@pytest.mark.parametrize("user", ["auditor", "writer"])
def test_a_reader_can_only_read(served_remotely, sql, user):
    server = served_remotely.folder.clickhouse
    if user == "writer":
        server = replace(server, reader=user, reader_password_file=server.writer_password_file)
    reply = ask(server, sql)
    assert isinstance(reply, Refused)
    assert "READONLY" in reply.cause


def test_the_gateway_passes_on_a_result_of_unknown_length(served_remotely, monkeypatch):
    monkeypatch.setattr(sql_api, "authenticate", AsyncMock(return_value=Mock()))
    admin = Mock(**{"service.view.number": served_remotely.view.number})
    endpoint = sql_api.sql_endpoints(admin, served_remotely.folder.clickhouse)["POST", "/sql"]
    scope = {"type": "http", "headers": [], "query_string": b"param_n=100000"}
    request = {
        "type": "http.request",
        "body": b"FROM numbers({n:UInt32}) SELECT *",
        "more_body": False,
    }
    asyncio.run(endpoint(scope, AsyncMock(return_value=request), send := AsyncMock()))
    start, *pieces, end = [call.args[0] for call in send.await_args_list]
    assert start["status"] == 200
    assert b"content-length" not in dict(start["headers"])
    assert [int(n) for n in b"".join(p["body"] for p in pieces).split()] == list(range(100_000))
    assert not end.get("more_body")


def test_a_wrong_password_is_named_and_not_shown(served_remotely, tmp_path):
    (file := tmp_path / "password").write_text("hunter2")
    reply = ask(replace(served_remotely.folder.clickhouse, reader_password_file=file), "SELECT 1")
    assert isinstance(reply, Unavailable)
    assert "Authentication failed" in reply.cause
    assert "hunter2" not in reply.cause


def test_results_and_waiting_queries_are_bounded(served_remotely, monkeypatch):
    server, sql = served_remotely.folder.clickhouse, "SELECT number FROM numbers(200000)"
    assert ask(server, sql).data.splitlines()[-1] == b"199999"
    monkeypatch.setattr(remote, "MAX_RESULT_BYTES", 1 << 20)
    assert ask(server, sql).cause == "the result is over 1 MiB"

    async def crowd():
        waiting = Query("SELECT 1", "CSV", {}, 9999, 0.1, caller="check")
        trader = Query("SELECT 1", "CSV", caller="trader")
        return await asyncio.gather(*map(server.ask, [waiting] * 5 + [trader]))

    *_, fourth, fifth, trader = asyncio.run(crowd())
    assert "has reached batch" in fourth.cause
    assert "too many queries" in fifth.cause
    assert trader == Rows(b"1\n")


def test_tls_needs_a_certificate_that_is_trusted(tmp_path):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    names = "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), names, "-keyout", pem, "-out", pem], check=True)
    http = HttpClickHouse(tmp_path / "server", certificate=pem)
    try:
        trading = Trading(folder_with(tmp_path / "data", http.server))
        fill(trading.folder)
        assert select(trading.folder, "SELECT count() FROM markets") == [(2,)]
        stranger = replace(http.server, ca_file=None)
        assert "certificate verify failed" in ask(stranger, "SELECT 1").cause
        with pytest.raises(ClickHouseError, match="certificate verify failed"):
            connect_writer(stranger)
    finally:
        http.kill()


@pytest.mark.parametrize(
    ("url", "database", "cause"),
    [
        ("http://me:secret@127.0.0.1:1", "a", "cannot hold a user"),
        ("127.0.0.1:1", "a", "http://HOST:PORT"),
        ("http://127.0.0.1", "a", "http://HOST:PORT"),
        ("http://127.0.0.1:1", "a; DROP", "one word"),
    ],
)
def test_a_bad_address_is_refused(url, database, cause):
    with pytest.raises(ValueError, match=cause):
        ClickHouseServer(url, database)


def test_the_deployments_grants_parse_and_it_needs_passwords(http, tmp_path):
    users = ElementTree.parse(DEPLOY / "users.xml")
    with closing(connect_writer(http.server)) as client:
        for grant in users.iterfind(".//grants/query"):
            statement = f"{grant.text} TO someone"
            assert client.command("SELECT formatQuerySingleLine(%s)", [statement]) == statement
    (empty := tmp_path / "empty").touch()
    files = {f"CLICKHOUSE_{user}_PASSWORD_FILE": empty for user in ("WRITER", "AUDITOR")}
    started = subprocess.run([DEPLOY / "start.sh", "true"], env=files, capture_output=True)
    assert started.returncode == 1
    assert b"holds no password" in started.stderr
