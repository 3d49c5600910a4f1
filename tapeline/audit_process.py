"""The audit process: fills ClickHouse. An embedded one it also owns, and answers queries for."""

import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from clickhouse_connect.driver.exceptions import ClickHouseError

from flows.audit import fill_tables
from sinks.clickhouse.answering import serving
from sinks.clickhouse.database import StoreError, connect, erase, is_damage
from sinks.clickhouse.embedded import SOCKET_NAME, EmbeddedClickHouse
from sinks.clickhouse.progress import Progress
from sinks.clickhouse.store import WRITER_SETTINGS, Store
from streams.log import LogLocked
from tapeline.errors import UserError
from tapeline.folder import DataFolder

_NICENESS = 10


def run_audit(folder: DataFolder, stop: Callable[[], bool]) -> None:
    """Follow the events until `stop()` is true, giving way to the processes that trade."""
    if not isinstance(folder.clickhouse, EmbeddedClickHouse):
        return _fill_server(folder, stop)
    progress = Progress()

    def should_stop() -> bool:
        if not (folder.clickhouse_dir / SOCKET_NAME).exists():
            raise FileNotFoundError(f"{folder.clickhouse_dir} was deleted, and must be refilled")
        return stop()

    with open_store(folder) as store, serving(folder.clickhouse_dir, progress):
        _give_way()
        fill_tables(folder.events, store, progress, follow=True, stop=should_stop)
    return None


def _fill_server(folder: DataFolder, stop: Callable[[], bool]) -> None:
    from flows.audit_server import fill_server  # `serve` may have no use for HTTP or Kafka.
    from sinks.clickhouse.remote import ClickHouseServer

    server = folder.clickhouse
    assert isinstance(server, ClickHouseServer)
    try:
        fill_server(folder.commands, folder.events, server, stop=stop)
    except StoreError as error:
        raise UserError(f"the database {server.database} cannot be used: {error}") from None


def _give_way() -> None:
    """Linux gives each thread its own priority, and as root ClickHouse raises one as it starts."""
    niceness = os.nice(_NICENESS)
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, int(thread.name), niceness)


@contextmanager
def open_store(folder: DataFolder) -> Iterator[Store]:
    """Become the one process that has the folder's ClickHouse open."""
    directory = folder.clickhouse_dir
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as resources:
        resources.callback(os.close, lock := os.open(directory, os.O_RDONLY))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LogLocked(f"another process has {directory} open") from None
        try:
            yield _open_or_remake(folder, resources)
        except StoreError as error:
            raise UserError(f"{directory} cannot be used: {error}") from None
        except ClickHouseError as error:  # Such as a full disk, which may pass.
            raise OSError(f"ClickHouse failed in {directory}: {error}") from None


def _open_or_remake(folder: DataFolder, resources: ExitStack) -> Store:
    """A full disk can leave ClickHouse's own files cut short, and all of it is in the log."""
    directory = folder.clickhouse_dir
    try:
        return _open(folder, resources)
    except ClickHouseError as error:
        if not is_damage(error, directory):
            raise
        print(f"{directory} is damaged, and is being filled again from the log", file=sys.stderr)
    erase(directory)
    return _open(folder, resources)


def _open(folder: DataFolder, resources: ExitStack) -> Store:
    with ExitStack() as opening:
        client = opening.enter_context(closing(connect(folder.clickhouse_dir, WRITER_SETTINGS)))
        store = opening.enter_context(closing(Store(client, folder.commands)))
        resources.push(opening.pop_all())
    return store
