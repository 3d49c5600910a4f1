"""A batch that the real core fails on, and `tapeline void`."""

import re
import shutil
from contextlib import closing

import ccxt
import pytest

from engine.admission.outbox import Outbox
from engine.admission.request import place as new_order
from flows.checkpoint import load_view
from flows.core import run_core
from schemas.codes import OrderType, Side
from schemas.notes import Deposit
from streams.commands import BatchFailedError, last_batch
from tapeline.folder import DataFolder
from tests.program.load import Load, check_nothing_is_lost, place
from tests.running import ENVIRONMENT, Running, tapeline


def append_failing(folder, account):
    """An order with a deposit that the ledger cannot hold, and an order in the batch after."""
    view, last = load_view(folder.gateway_checkpoint), last_batch(folder.commands)
    view.number, view.last_sequence = last.number, last.last_sequence
    outbox = Outbox(view, view.registry, last.term)
    with closing(folder.commands.writer()) as writer:
        for name in ("doomed", "behind"):
            outbox.begin(last.time_us)
            outbox.write_new(new_order(account, 1, Side.BUY, OrderType.LIMIT, 90_000, 1000, name))
            if name == "doomed":
                outbox.draft.add_note(Deposit(account, 1, 1 << 62))
            batch = outbox.seal()
            batch.last_answered, batch.last_void = last.last_answered, last.last_void
            writer.append(batch.encode())
    return last.number + 1


@pytest.fixture(scope="module")
def stuck(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("stuck") / "data") as exchange:
        trader = exchange.account(USDT=10_000)
        with Load(exchange) as load:
            load.await_answers()
        refused = void(exchange.folder, 10**6, "--force", "--yes")
        exchange.stop()
    assert "already running" in refused.stderr
    return exchange.folder, trader, load.answered, append_failing(exchange.folder, trader.account)


@pytest.fixture
def folder(stuck, tmp_path):
    ignore = shutil.ignore_patterns("*.fifo", "*.sock", "clickhouse")
    return DataFolder(shutil.copytree(stuck[0].root, tmp_path / "data", ignore=ignore))


def void(folder, batch, *flags, **options):
    return tapeline("void", batch, "--data", folder.root, "--reason", "too much", *flags, **options)


def log_bytes(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.commands.directory.glob("*.log")))


def delete_caches(folder):
    for name in ("cache", "events", "clickhouse"):
        shutil.rmtree(folder.root / name, ignore_errors=True)


def test_serve_names_the_batch_and_trading_resumes_once_it_is_void(stuck, folder):
    _, trader, answered, failing = stuck
    served = tapeline("serve", "--sandbox", "--data", folder.root, "--port", 0)
    assert served.returncode == 1
    line = served.stderr.splitlines()[-1]
    assert line.startswith(f"tapeline: the core fails on batch {failing} (TotalTooLargeError")
    assert f"`tapeline void {failing} --data {folder.root} --reason TEXT`" in line
    assert "Traceback" not in served.stderr

    before, voided_sequence = log_bytes(folder), last_batch(folder.commands).last_sequence
    done = void(folder, failing, "--operator", "ann", input="y\n")
    assert (done.returncode, done.stderr) == (0, "")  # History was not replayed again.
    assert re.search(
        r"doomed +buy 0\.010* BTCUSDT at 900.*Deposit.*behind.*Void them", done.stdout, re.S
    )
    assert log_bytes(folder).startswith(before.rstrip(b"\0"))
    assert "settled by the void" in void(folder, failing, "--yes").stderr

    with Running(folder.root) as exchange:
        client = exchange.ccxt(trader)
        assert client.privateGetOpenOrders() == []
        answered = answered | {"behind": place(client, "BUY", 900, name="behind")}
        assert answered["behind"] > voided_sequence
        exchange.stop()
        assert "rebuilding" not in exchange.output

    assert void(folder, append_failing(folder, trader.account), "--force", "--yes").returncode == 0
    delete_caches(folder)
    with Running(folder.root) as exchange:
        client = exchange.ccxt(trader)
        exchange.sql("SELECT 1")  # History has caught up by then.
        with pytest.raises(ccxt.OrderNotFound):
            client.privateGetOrder({"symbol": "BTCUSDT", "origClientOrderId": "doomed"})
        assert [int(each["orderId"]) for each in client.privateGetOpenOrders()] == [
            answered["behind"]
        ]
        check_nothing_is_lost(exchange, answered)
        first, _ = exchange.sql(
            "SELECT * FROM operator_actions WHERE action = 'void_batches' ORDER BY sequence"
        )
    assert (first["operator"], first["target"]) == ("ann", f"batch {failing}")
    assert "too much" in first["details"]


# Every process runs this as it starts, which gives the core a fault that a client can reach.
FAULTY_RELEASE = """
import sys
if {"serve", "void"} & set(sys.orig_argv):
    from flows import core
    split = core.split
    core.split = lambda batch: 1 / 0 if b"poison" in batch.labels else split(batch)
"""


def test_a_fault_under_load_leaves_its_client_in_doubt_and_loses_no_answer(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_RELEASE)
    env = ENVIRONMENT | {"PYTHONPATH": f"{ENVIRONMENT['PYTHONPATH']}:{tmp_path}"}
    with Running(tmp_path / "data", env=env) as exchange:
        client = exchange.ccxt(exchange.account(USDT=1000))
        client.timeout = 60_000
        with Load(exchange) as load:
            load.await_answers()
            with pytest.raises(ccxt.OperationFailed, match="unknown"):
                place(client, "BUY", 900, name="poison")
            assert exchange.process.wait(60) == 1
            [failing] = re.findall(r"tapeline void (\d+)", exchange.output)
            assert "poison" in void(exchange.folder, failing, "--yes", env=env).stdout
            exchange.start()
            load.await_answers()
        assert client.privateGetOpenOrders() == []
        check_nothing_is_lost(exchange, load.answered)


def test_only_the_first_failing_batch_is_voided_and_only_when_told(stuck, folder):
    failing, before = stuck[-1], log_bytes(folder)
    assert "has events" in void(folder, failing - 1, "--force", "--yes").stderr
    assert "there is no batch" in void(folder, failing + 2, "--yes").stderr
    assert "--operator must be one line" in void(folder, failing, "--operator", "a\nb").stderr
    assert f"tapeline void {failing} " in void(folder, failing + 1, "--force", "--yes").stderr
    assert "nothing was voided" in void(folder, failing, input="n\n").stderr
    delete_caches(folder)
    answered = last_batch(folder.commands).last_answered
    assert "was answered" in void(folder, answered, "--force", "--yes").stderr
    assert "does not fail" in void(folder, failing - 1, "--yes").stderr
    assert log_bytes(folder) == before


def test_a_real_fault_costs_one_replay_and_no_snapshot(stuck, folder, caplog):
    [database] = folder.core_snapshot_dir.glob("*.sqlite3")
    with database.open("rb"):  # So that no new file can take its inode.
        inode = database.stat().st_ino
        for _ in range(3):
            with pytest.raises(BatchFailedError) as failure:
                run_core(folder.commands, folder.events, folder.core_snapshot_dir, follow=False)
            assert failure.value.number == stuck[-1]
        assert database.stat().st_ino == inode
    assert caplog.text.count("rebuilding core") == 1
    delete_caches(folder)
    for _ in range(2):
        with pytest.raises(BatchFailedError):
            run_core(folder.commands, folder.events, folder.core_snapshot_dir, follow=False)
    assert caplog.text.count("rebuilding core") == 1
