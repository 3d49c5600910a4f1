"""`tapeline rebuild`: ClickHouse made again from the command log, trusting no stored event."""

from flows.audit import GROUP_BYTES
from flows.replay import run_replay
from schemas.batches import EventBatch
from sinks.clickhouse.database import erase
from sinks.clickhouse.store import Store
from streams.commands import read_batches
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import check_logs
from tapeline.lock import lock_folder
from tapeline.progress import progress
from tapeline.store import open_store


def rebuild(folder: DataFolder) -> int:
    """Give the number of batches. Cut short, it leaves tables that are only behind the log."""
    check_logs(folder)
    if folder.services.clickhouse:
        raise UserError(
            f"the tables are on a server: drop its database {folder.services.clickhouse_database}, "
            "and the audit role fills it again"
        )
    with lock_folder(folder), progress("Rebuilding ClickHouse") as report:
        last_number = folder.commands.last_number()
        erase(folder.clickhouse_dir)
        with open_store(folder) as store:
            group = _Group(store)

            def on_events(events: EventBatch) -> None:
                group.add(events)
                report(events.number / last_number)

            run_replay(read_batches(folder.commands, last_number), on_events)
            group.write()
            store.checkpoint()
    return last_number


class _Group:
    """Gathers batches, as each insert makes a part."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._batches: list[EventBatch] = []
        self._bytes = 0

    def add(self, events: EventBatch) -> None:
        self._batches.append(events)
        self._bytes += len(events.encode())
        if self._bytes >= GROUP_BYTES:
            self.write()

    def write(self) -> None:
        if self._batches:
            self._store.write(self._batches)
        self._batches, self._bytes = [], 0
