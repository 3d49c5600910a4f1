import asyncio
import os
import signal
import socket
import stat
import time
from pathlib import Path

import pytest

import tapeline.sql
from sinks.clickhouse.embedded import SOCKET_NAME
from sinks.clickhouse.protocol import Query
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.lock import lock_folder
from tapeline.sql import sql
from tests.audit.processes import select, start_sql


def fill_count(trading):
    return sum(1 for order in trading.changes if order.fill)


@pytest.mark.parametrize(
    ("query", "output_format", "expected"),
    [
        ("select symbol from markets order by 1; -- all", "csv", '"BTCUSDT"\n"WEIUSDT"\n'),
        ("SELECT min(tick_size) AS tick FROM markets", "JSONEACHROW", '{"tick":0.01}\n'),
        ("SELECT 'file(' AS text FORMAT TSV", "CSV", "file(\n"),
        ("WITH 2 AS n SELECT format('{}%', count()) FROM numbers(n)", "TSV", "2%\n"),
        ("SHOW TABLES LIKE 'trade%'", "TSV", "trades\n"),
        ("DESCRIBE migrations", "TSV", "name\tString\t\t\tThe file that was run\t\t\n"),
    ],
)
def test_queries_and_formats(served, capsys, query, output_format, expected):
    sql(served.folder, query, output_format)
    assert capsys.readouterr() == (expected, "")


@pytest.mark.parametrize(
    ("query", "output_format", "cause"),
    [
        ("SELECT FROM WHERE (", "CSV", "Syntax error"),
        ("SELECT\nprize FROM trades", "CSV", "prize"),
        ("SELECT 1", "CSV INTO OUTFILE 'x'", "not a ClickHouse output format"),
        ("", "CSV", "Empty query"),
        ("SELECT 1" + " " * 300_000, "CSV", "longer than"),
        ("SELECT " + "(" * 5000, "CSV", "depth|Syntax error"),
    ],
    ids=range(6),
)
def test_a_bad_query_gets_one_line(served, query, output_format, cause):
    with pytest.raises(UserError, match=cause) as raised:
        sql(served.folder, query, output_format)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "query",
    [
        "INSERT INTO trades (trade_id) VALUES (1)",
        "WITH 1 AS one INSERT INTO trades (trade_id) SELECT one",
        "DROP TABLE trades",
        "ALTER TABLE trades DELETE WHERE 1",
        "CREATE TEMPORARY TABLE mine (x Int8)",
        "SELECT 1; TRUNCATE trades",
        "SET readonly = 0",
        "SELECT 1 SETTINGS max_execution_time = 0",
        "USE system",
        "SYSTEM STOP MERGES",
        "BACKUP TABLE trades TO File('{folder}/made')",
        "SELECT 1 INTO OUTFILE '{folder}/made'",
        "SELECT file('{folder}/secret')",
        "SELECT * FROM `file` /* */ ('{folder}/secret', LineAsString)",
        "DESCRIBE file('{folder}/secret')",
        "SELECT * FROM url('http://127.0.0.1:{port}/', LineAsString)",
        "SELECT 1 IN (SELECT * FROM remote('127.0.0.1:{port}', system.one))",
        "SELECT * FROM executable('touch {folder}/made', TSV, 'x Int8')",
        "SELECT * FROM Python(query)",
        "SELECT aiGenerate('hello')",
    ],
)
def test_nothing_but_reading_is_allowed(served, tmp_path, query):
    (tmp_path / "secret").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        query = query.format(folder=tmp_path, port=listener.getsockname()[1])
        with pytest.raises(UserError, match=r"read-?only|not allowed"):
            sql(served.folder, query, "CSV")
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert not (tmp_path / "made").exists()
    assert select(served.folder, "SELECT 2 * count() FROM trades") == [(fill_count(served),)]


def test_parameters_are_values(served, capsys):
    sql(served.folder, "SELECT {a:String}, {b:Int8} + 1, '%(a)s'", "CSV", ["a=x=');", "b=2"])
    assert capsys.readouterr().out == '"x=\');",3,"%(a)s"\n'


def test_only_the_owner_can_ask(served):
    directory = served.folder.clickhouse_dir
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    assert stat.S_IMODE((directory / SOCKET_NAME).stat().st_mode) == 0o600


def test_two_calls_on_a_killed_exchange_both_see_every_command(trading, start_audit):
    trading.trade(5)
    audit = start_audit()
    audit.wait_until_caught_up()
    audit.kill()
    trading.trade(20, with_events=False)
    calls = [start_sql(trading.folder, "SELECT count() FROM fills") for _ in range(2)]
    assert [call.communicate() for call in calls] == [(f"{fill_count(trading)}\n", "")] * 2


def test_an_argument_that_is_not_text_gets_one_line(served):
    with pytest.raises(UserError, match="not valid text"):
        sql(served.folder, "SELECT {a:String}", "CSV", ["a=\udcff"])


def test_a_folder_that_an_exchange_holds_is_left_alone(trading, monkeypatch):
    monkeypatch.setattr(tapeline.sql, "PATIENCE_S", 0.2)
    with lock_folder(trading.folder), pytest.raises(UserError, match="is using"):
        sql(trading.folder, "SELECT 1", "CSV")
    assert not trading.folder.clickhouse_dir.exists()


def test_a_folder_that_is_not_an_exchanges_is_left_alone(tmp_path):
    with pytest.raises(UserError, match="not a data folder"):
        sql(DataFolder(tmp_path), "SELECT 1", "CSV")
    assert not list(tmp_path.iterdir())


def test_every_thread_gives_way_to_the_exchange(start_audit):
    audit = start_audit()
    audit.wait_until_caught_up()
    os.kill(audit.process.pid, signal.SIGSTOP)
    os.waitpid(audit.process.pid, os.WUNTRACED)
    threads = [int(path.name) for path in Path(f"/proc/{audit.process.pid}/task").iterdir()]
    niceness = [os.getpriority(os.PRIO_PROCESS, thread) for thread in threads]
    assert min(niceness) >= 5
    assert max(niceness) >= 15  # The thread that merges.


def test_a_long_query_does_not_hold_up_a_stop(trading, start_audit):
    audit = start_audit()
    audit.wait_until_caught_up()
    endless = Query("SELECT count() FROM system.numbers", "CSV", wait_s=5)
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(trading.folder.clickhouse.ask(endless), 0.5))
    while not select(trading.folder, "SELECT 1 FROM system.processes WHERE read_rows > 1000"):
        time.sleep(0.05)
    audit.process.terminate()
    assert audit.process.wait(30) == 0
