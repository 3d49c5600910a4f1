"""Writes to a ClickHouse server, where an insert can outlive its sender or meet a rival's.

Each insert is a compare-and-set: it adds rows only if the table ends where its sender thinks.
All inserts into a table have one query id, and ClickHouse runs one query of an id at a time, so
nothing comes between the comparison and the rows. A late, repeated or rival insert is an error.
"""

import logging
import time
from contextlib import closing, suppress
from typing import cast
from urllib.parse import urlsplit

import clickhouse_connect
import polars as pl
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.binding import format_str
from clickhouse_connect.driver.exceptions import ClickHouseError
from clickhouse_connect.driver.query import arrow_buffer

from sinks.clickhouse.progress import Progress
from sinks.clickhouse.protocol import Stored
from sinks.clickhouse.remote import ClickHouseServer, read_password
from sinks.clickhouse.store import WRITER_SETTINGS, Store
from streams.log import Log

_TIMEOUT_S = 30
_GROUP_INTERVAL_S = 0.1
_REMINDER_INTERVAL_S = 1

# It warns of each failed request without its cause, which the flow logs once.
logging.getLogger("clickhouse_connect").setLevel(logging.ERROR)


def connect_writer(server: ClickHouseServer) -> Client:
    parts = urlsplit(server.url)
    return clickhouse_connect.get_client(
        interface=parts.scheme,
        host=parts.hostname,
        port=parts.port,
        proxy_path=parts.path.strip("/"),
        username=server.writer,
        password=read_password(server.writer_password_file),
        ca_cert=server.ca_file and str(server.ca_file),
        connect_timeout=5,
        send_receive_timeout=_TIMEOUT_S,
        autogenerate_session_id=False,
        autogenerate_query_id=False,
        compress=False,
        settings=WRITER_SETTINGS | {"max_insert_threads": 1, "replace_running_query": 0},
    )


def stored_on(server: ClickHouseServer) -> object:
    """A value that changes whenever any writer gets on, or None if the server does not say."""
    with suppress(ClickHouseError), closing(connect_writer(server)) as client:
        return client.command(
            f"SELECT (SELECT max(batch) FROM {server.database}.progress), sum(total_rows)"
            f" FROM system.tables WHERE database = '{server.database}' AND engine = 'MergeTree'"
        )
    return None


class RemoteStore(Store):
    def __init__(self, client: Client, commands: Log, database: str) -> None:
        super().__init__(client, commands, database)
        columns = client.query(
            "SELECT table, name, type, default_kind FROM system.columns"
            " WHERE database = currentDatabase()"
        )
        # A null becomes its type's default as it is read, or else its column's as it is inserted.
        self._types = {
            (table, name): "Nullable(String)" if default_kind == "DEFAULT" else kind
            for table, name, kind, default_kind in columns.result_rows
        }

    def _last_sequence(self, table: str, known: int) -> int:
        """An insert must name the very last row, even if that is from before the checkpoint."""
        last = super()._last_sequence(table, known)
        return last if last > known else super()._last_sequence(table, 0)

    def _insert(self, table: str, rows: pl.DataFrame, after_sequence: int) -> None:
        names = ", ".join(f"`{name}`" for name in rows.columns)
        structure = ", ".join(f"`{name}` {self._types[table, name]}" for name in rows.columns)
        last = f"(SELECT max(sequence) FROM {table} WHERE sequence >= {after_sequence})"
        statement = (
            f"INSERT INTO {table} ({names}) SELECT * FROM input({format_str(structure)}) WHERE NOT "
            f"throwIf({last} != {after_sequence}, '{table} does not end where it was left') "
            "FORMAT Arrow\n"
        )
        _, data = arrow_buffer(rows.rechunk().to_arrow())
        self._client.raw_insert(
            table="",  # The body names it.
            insert_block=statement.encode() + cast(bytes, data),
            settings={"query_id": f"{self._client.database}.{table}"},
        )


class RemoteProgress(Progress):
    """Tells readers through the `progress` table. They cannot hurry the flow, so it is brisk."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._told_at_s = time.monotonic()

    def advance(self, stored: Stored) -> None:
        self._told_at_s = time.monotonic()
        self._client.command(f"INSERT INTO progress VALUES ({stored.batch}, {stored.time_us})")
        super().advance(stored)

    def wait_until_wanted(self, timeout_s: float) -> bool:
        if time.monotonic() > self._told_at_s + _REMINDER_INTERVAL_S:
            with suppress(ClickHouseError):  # A server that restarts forgets it.
                self.advance(self.stored)
        time.sleep(max(0, self._told_at_s + _GROUP_INTERVAL_S - time.monotonic()))
        return True
