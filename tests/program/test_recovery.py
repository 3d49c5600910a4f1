"""Starting on a folder whose files were lost or damaged while the exchange was stopped."""

import resource
import shutil
import sqlite3
from contextlib import closing

import pytest

from flows.checkpoint import load_view
from tapeline.lock import running_url
from tests.program.load import check_nothing_is_lost, place
from tests.running import ENVIRONMENT, Running, eventually, tapeline


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A folder with trades, and with a buyer's ten open orders."""
    with Running(tmp_path_factory.mktemp("stopped") / "data") as exchange:
        buyer = exchange.account(USDT=10_000)
        buying, selling = exchange.ccxt(buyer), exchange.ccxt(exchange.account(BTC=1))
        orders = {f"b{n}": place(buying, "BUY", 1000 + n, name=f"b{n}") for n in range(15)}
        for _ in range(5):
            place(selling, "SELL", 1000)
        exchange.stop()
    return exchange.folder.root, buyer, orders


@pytest.fixture
def exchange(stopped, tmp_path):
    """Not yet started, on a copy of that folder."""
    shutil.copytree(stopped[0], tmp_path / "data", symlinks=True, ignore=_without_sockets)
    return Running(tmp_path / "data")


def _without_sockets(folder, names):
    return [name for name in names if name.endswith((".fifo", ".sock"))]


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]


def snapshot_files(folder):
    files = [folder.gateway_checkpoint, *folder.core_snapshot_dir.iterdir()]
    assert len(files) > 1
    return files


def delete_every_cache(folder):
    for name in ("cache", "events", "clickhouse"):
        shutil.rmtree(folder.root / name)


def delete_events(folder):
    shutil.rmtree(folder.events.directory)


def empty_snapshots(folder):
    for path in snapshot_files(folder):
        path.write_bytes(b"")


def cut_snapshots_short(folder):
    for path in snapshot_files(folder):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_bit_in_snapshots(folder):
    checkpoint = folder.gateway_checkpoint.read_bytes()
    folder.gateway_checkpoint.write_bytes(flipped(checkpoint, len(checkpoint) // 2))
    [path] = folder.core_snapshot_dir.glob("*.sqlite3")
    with closing(sqlite3.connect(path)) as database, database:
        query = "SELECT rowid, ser_change FROM snaps WHERE step_id LIKE '%match%'"
        for row, state in database.execute(query).fetchall():
            damaged = flipped(state, len(state) // 2)
            database.execute("UPDATE snaps SET ser_change = ? WHERE rowid = ?", (damaged, row))


@pytest.mark.parametrize(
    ("harm", "rebuilt"),
    [
        (delete_every_cache, []),
        (delete_events, ["core"]),
        (empty_snapshots, ["core", "the gateway's view"]),
        (cut_snapshots_short, ["core", "the gateway's view"]),
        (flip_a_bit_in_snapshots, ["core", "the gateway's view"]),
    ],
)
def test_caches_are_made_again_from_the_commands(stopped, exchange, harm, rebuilt):
    _, buyer, orders = stopped
    harm(exchange.folder)
    with exchange:
        client = exchange.ccxt(buyer)
        cancelled = client.privateDeleteOrder({"symbol": "BTCUSDT", "origClientOrderId": "b0"})
        assert cancelled["status"] == "CANCELED"
        still_open = [order["clientOrderId"] for order in client.privateGetOpenOrders()]
        assert still_open == [f"b{n}" for n in range(1, 10)]
        check_nothing_is_lost(exchange, orders)
        assert [name for name in rebuilt if f"rebuilding {name}" not in exchange.output] == []
        assert len(exchange.output.splitlines()) == 1 + len(rebuilt)


def test_a_clean_stop_leaves_snapshots_of_the_last_batch(exchange):
    folder = exchange.folder
    assert load_view(folder.gateway_checkpoint).number >= folder.commands.last_number() - 1
    [path] = folder.core_snapshot_dir.glob("*.sqlite3")
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT 1 FROM snaps WHERE step_id LIKE '%match%'").fetchall()
    with exchange:
        assert "rebuilding" not in exchange.output


def test_a_slow_recovery_shows_progress_and_takes_no_orders(exchange):
    delete_every_cache(exchange.folder)
    try:
        with closing(exchange.folder.events.writer()):  # Which keeps the core from its work.
            exchange.launch()
            eventually(lambda: "recovering: batch 0 of" in exchange.output)
            exchange.port = int(running_url(exchange.folder).rpartition(":")[2])
            assert exchange.get("/health")[0] == 503
        eventually(exchange.is_healthy)
    finally:
        exchange.kill()


def test_a_disk_that_fills_while_clickhouse_is_first_made_does_no_lasting_harm(exchange):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))

    shutil.rmtree(exchange.folder.clickhouse_dir)
    uncached = ENVIRONMENT | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would keep a torn cache.
    starved = tapeline(
        "sql", "--data", exchange.folder.root, "SELECT 1", preexec_fn=limit_files, env=uncached
    )
    assert starved.returncode == 1
    assert exchange.sql("SELECT count() AS trades FROM trades") == [{"trades": 5}]


def refusal_of(exchange):
    result = tapeline("serve", "--sandbox", "--data", exchange.folder.root, "--port", 0)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


def test_a_damaged_command_log_stops_everything_and_is_left_alone(exchange):
    [segment] = exchange.folder.commands.directory.glob("*.log")
    damaged = flipped(segment.read_bytes(), segment.read_bytes().index(b"b7"))
    segment.write_bytes(damaged)
    assert segment.name in refusal_of(exchange)
    assert segment.read_bytes() == damaged
    [line] = tapeline("replay", exchange.folder.root).stderr.splitlines()
    assert segment.name in line


def test_a_lost_command_log_is_not_taken_for_a_new_exchange(exchange):
    shutil.rmtree(exchange.folder.commands.directory)
    assert "the command log ends at batch 0" in refusal_of(exchange)


def test_a_lost_master_key_is_not_made_again(exchange):
    exchange.folder.master_key_file.unlink()
    assert "master.key is missing" in refusal_of(exchange)
    assert not exchange.folder.master_key_file.exists()
