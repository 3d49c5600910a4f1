"""Opens the embedded ClickHouse, and brings its tables to this release's version."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlencode

import chdb
import clickhouse_connect
from chdb.state.sqlitelike import Connection
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError
from msgspec import json

from sinks.clickhouse.scripts import migrations

_FOLDER = "database"
_SHORTAGE = re.compile(
    r"No space|enough space|quota|Too many open|denied|Read-only|memory|thread", re.IGNORECASE
)
_ENGINE_OPTIONS = {"config-file": str(Path(__file__).with_name("engine.xml"))}
_STORAGE = ", ".join(
    [
        # A power cut must never take rows from before a checkpoint.
        "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1",
        "old_parts_lifetime = 1, cleanup_delay_period = 5, max_cleanup_delay_period = 30",
        "index_granularity = 2048, min_parts_to_merge_at_once = 8",
        # The rest saves CPU time: a new part is one file, and nothing is worked out to plan joins.
        "min_level_for_wide_part = 1, compress_per_substream_in_compact_parts = 0",
        "write_marks_for_substreams_in_compact_parts = 0, auto_statistics_types = ''",
        "enable_adaptive_codec_selection = 0, default_compression_codec = 'LZ4'",
    ]
)


class StoreError(Exception):
    """The tables cannot be used as they are."""


def connect(directory: Path, settings: dict[str, int | str]) -> Client:
    """A connection of its own to this process's engine, which the first one starts."""
    return clickhouse_connect.get_client(
        interface="chdb", path=_path(directory), chdb_options=_ENGINE_OPTIONS, settings=settings
    )


def connect_without_files(directory: Path) -> Connection:
    """chdb's own connection, as clickhouse-connect may write parameters into a query's text."""
    options = _ENGINE_OPTIONS | {"restrict_local_filesystem_access": "1"}
    connection: Connection = chdb.connect(f"{_path(directory)}?{urlencode(options)}")
    return connection


def _path(directory: Path) -> str:
    path = str(directory.resolve() / _FOLDER)
    if "?" in path:  # chdb would open the folder named by what comes before it.
        raise StoreError("ClickHouse cannot open a path that has a question mark")
    return path


def is_damage(error: ClickHouseError, directory: Path) -> bool:
    """Whether it is the files that kept ClickHouse from opening, and not the machine."""
    return not _SHORTAGE.search(str(error).replace(str(directory.resolve()), ""))


def exists(directory: Path) -> bool:
    return (directory / _FOLDER).is_dir()


def erase(directory: Path) -> None:
    """It is renamed first, as half of a database could pass for a whole one with fewer rows."""
    discarded = directory / "discarded"
    if discarded.exists():
        shutil.rmtree(discarded)
    if (directory / _FOLDER).exists():
        shutil.rmtree((directory / _FOLDER).rename(discarded))


def insert_row(client: Client, table: str, **values: object) -> None:
    """Not `Client.insert`, which imports pandas."""
    client.raw_insert(table, list(values), json.encode(values), fmt="JSONEachRow")


def migrate(client: Client, database: str) -> None:
    """Run each file of `migrations/` that has not been run, in order."""
    client.command(f"CREATE DATABASE IF NOT EXISTS {database}")
    client.database = database
    client.command(
        "CREATE TABLE IF NOT EXISTS migrations (name String COMMENT 'The file that was run') "
        f"ENGINE = MergeTree ORDER BY name SETTINGS {_STORAGE} COMMENT 'The version of the tables'"
    )
    applied = {name for (name,) in client.query("SELECT name FROM migrations").result_rows}
    scripts = migrations()
    if unknown := applied - scripts.keys():
        raise StoreError(f"a newer release has changed its tables: {min(unknown)}")
    for name in sorted(scripts.keys() - applied):
        for statement in scripts[name]:
            client.command(statement.replace("{storage}", _STORAGE))
        insert_row(client, "migrations", name=name)
