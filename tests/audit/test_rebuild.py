import shutil
import sys

from tapeline.lock import lock_folder
from tests import warm
from tests.running import output_of, tapeline

_KILLED_WHILE_FILLING = """
import os, pathlib, sys
from sinks.clickhouse.store import Store
from tapeline import folder
from tapeline.recovery import rebuild

rebuild.GROUP_BYTES = 20_000
Store.checkpoint = lambda store: None
write = Store.write
Store.write = lambda store, batches: os._exit(9) if store.number else write(store, batches)
rebuild.rebuild(folder.DataFolder(pathlib.Path(sys.argv[1])))
"""


def test_clickhouse_is_rebuilt_from_the_commands_alone_and_after_a_kill(trading):
    trading.trade(6)
    folder, orders = trading.folder, len({change.order_id for change in trading.changes})
    count = "sql", "--data", folder.root, "--format", "CSV", "SELECT count() FROM orders"
    with lock_folder(folder):
        assert "already running" in tapeline("rebuild", "--data", folder.root).stderr

    shutil.rmtree(folder.events.directory)
    output_of("rebuild", "--data", folder.root)
    assert not folder.events.directory.exists()
    assert int(output_of(*count)) == orders > 100

    command = [sys.executable, "-c", _KILLED_WHILE_FILLING, folder.root]
    assert warm.run(command).returncode == 9
    assert int(output_of(*count)) == orders
