"""Real processes, killed and starved under load."""

import os
import resource
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.audit.processes import start_sql
from tests.pausing import paused_roles
from tests.program.load import Load, check_nothing_is_lost
from tests.running import ROLES, Running, eventually, is_alive


def test_kill_9_of_each_process_and_of_all_loses_no_answered_order(tmp_path):
    with Running(tmp_path / "data") as exchange:
        with Load(exchange) as load:
            for role in ROLES:
                load.await_answers()
                exchange.kill(role)
                eventually(lambda: len(exchange.pids()) == len(ROLES))
                assert f"{role} ended (signal 9)" in exchange.output
            for victim in ("supervisor", None):
                load.await_answers()
                children = exchange.pids().values()
                exchange.kill(victim)
                exchange.start()
                assert not any(map(is_alive, children))
            load.await_answers()
        assert load.failed
        check_nothing_is_lost(exchange, load.answered)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_answers_every_order_that_it_logged(tmp_path, signal_number):
    with Running(tmp_path / "data", process_group=0) as exchange:
        with Load(exchange) as load:
            load.await_answers()
            children = exchange.pids().values()
            os.killpg(exchange.process.pid, signal_number)  # As a terminal does.
            assert exchange.process.wait(60) == 0
        assert not any(map(is_alive, children))
        assert len(exchange.output.splitlines()) == 1
        logged = exchange.sql("SELECT client_order_id FROM orders")
        assert {order["client_order_id"] for order in logged} == load.answered.keys()


def test_trading_goes_on_while_audit_cannot_start(tmp_path):
    with Running(tmp_path / "data") as exchange:
        exchange.stop()
        exchange.folder.clickhouse_dir.rename(tmp_path / "aside")
        exchange.folder.clickhouse_dir.write_text("not a folder")
        exchange.start()
        eventually(lambda: exchange.output.count("audit ended") >= 2)
        with Load(exchange) as load:
            load.await_answers()
        assert not load.failed


@contextmanager
def file_size_limit(exchange):
    """No process can write past a file's first byte."""
    pids = exchange.pids().values()
    for pid in [exchange.process.pid, *pids]:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    yield
    unlimited = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)
    resource.prlimit(exchange.process.pid, resource.RLIMIT_FSIZE, unlimited)
    for pid in exchange.pids().values():
        resource.prlimit(pid, resource.RLIMIT_FSIZE, unlimited)


@contextmanager
def ballast(exchange):
    path = exchange.folder.root.parent / "ballast"
    with path.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        file.writelines(iter(lambda: bytes(4096), None))
    yield
    path.unlink()


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a tmpfs is not allowed here")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_costs_no_tables(small_disk):
    """With no room at all, ClickHouse says only that it cannot read a file."""
    with Running(small_disk / "data") as exchange:
        exchange.sql("SELECT 1")
    definitions = set(exchange.folder.clickhouse_dir.rglob("*.sql"))
    with ballast(exchange):
        _, error = start_sql(exchange.folder, "SELECT 1").communicate()
    assert "No space left" in error
    assert set(exchange.folder.clickhouse_dir.rglob("*.sql")) == definitions != set()
    assert start_sql(exchange.folder, "SELECT 1").communicate() == ("1\n", "")


@pytest.mark.parametrize(("disk", "fill"), [("small_disk", ballast), ("tmp_path", file_size_limit)])
def test_a_full_disk_stops_intake_and_is_waited_out(request, disk, fill):
    with Running(request.getfixturevalue(disk) / "data") as exchange:
        with Load(exchange) as load:
            load.await_answers()
            exchange.sql("SELECT 1")  # ClickHouse has made its tables by then.
            with ExitStack() as full:
                # ClickHouse deletes the parts that it has merged, which would make room.
                with paused_roles(exchange, "audit"):
                    load.await_answers()
                    assert exchange.is_healthy()
                    full.enter_context(fill(exchange))
                    eventually(lambda: not exchange.is_healthy())
                    eventually(lambda: len(load.failed) > 20)
                    answered, failed = len(load.answered), len(load.failed)
                    eventually(lambda: len(load.failed) > failed + 200)
                    assert len(load.answered) == answered
                eventually(lambda: "audit ended" in exchange.output)
            load.await_answers()
        check_nothing_is_lost(exchange, load.answered)
