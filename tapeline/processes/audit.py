"""The audit process: fills ClickHouse. An embedded one it also owns, and answers queries for."""

from collections.abc import Callable

from sinks.clickhouse.embedded import SOCKET_NAME, EmbeddedClickHouse, owning
from sinks.clickhouse.progress import Progress
from streams.sockets import listen
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.importing import importing
from tapeline.processes.priority import give_way


def run_audit(folder: DataFolder, stop: Callable[[], bool]) -> None:
    """Follow the events until `stop()` is true, giving way to the processes that trade."""
    if not isinstance(folder.clickhouse, EmbeddedClickHouse):
        return _fill_server(folder, stop)
    directory, progress = folder.clickhouse_dir, Progress()

    def should_stop() -> bool:
        if not (directory / SOCKET_NAME).exists():
            raise FileNotFoundError(f"{directory} was deleted, and must be refilled")
        return stop()

    # It listens first, so that a query waits for ClickHouse to start and is not refused.
    with owning(directory), listen(str(directory.absolute() / SOCKET_NAME)) as listener:
        with importing():
            from flows.audit import fill_tables
            from sinks.clickhouse.answering import serving
            from tapeline.store import open_owned_store

        with open_owned_store(folder) as store, serving(directory, listener, progress):
            give_way()
            fill_tables(folder.events, store, progress, follow=True, stop=should_stop)
    return None


def _fill_server(folder: DataFolder, stop: Callable[[], bool]) -> None:
    with importing():
        from flows.audit_server import fill_server
        from sinks.clickhouse.database import StoreError
        from sinks.clickhouse.remote import ClickHouseServer

    server = folder.clickhouse
    assert isinstance(server, ClickHouseServer)
    try:
        fill_server(folder.commands, folder.events, server, stop=stop)
    except StoreError as error:
        raise UserError(f"the database {server.database} cannot be used: {error}") from None
