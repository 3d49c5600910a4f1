"""Opens a data folder's embedded ClickHouse."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from clickhouse_connect.driver.exceptions import ClickHouseError

from sinks.clickhouse.database import StoreError, connect, erase, is_damage
from sinks.clickhouse.embedded import owning
from sinks.clickhouse.store import WRITER_SETTINGS, Store
from streams.files import check_room
from tapeline.errors import UserError
from tapeline.folder import DataFolder


@contextmanager
def open_store(folder: DataFolder) -> Iterator[Store]:
    """Become the one process that has the folder's ClickHouse open."""
    with owning(folder.clickhouse_dir), open_owned_store(folder) as store:
        yield store


@contextmanager
def open_owned_store(folder: DataFolder) -> Iterator[Store]:
    directory = folder.clickhouse_dir
    with ExitStack() as resources:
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
        check_room(directory)
        print(f"{directory} is damaged, and is being filled again from the log", file=sys.stderr)
    erase(directory)
    return _open(folder, resources)


def _open(folder: DataFolder, resources: ExitStack) -> Store:
    with ExitStack() as opening:
        client = opening.enter_context(closing(connect(folder.clickhouse_dir, WRITER_SETTINGS)))
        store = opening.enter_context(closing(Store(client, folder.commands)))
        resources.push(opening.pop_all())
    return store
