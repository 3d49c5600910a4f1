"""Writes events to the audit tables, each row exactly once.

An insert is one part, which is stored whole or not at all, and holds all that its commands did to
that table. So a table's highest sequence number says exactly which rows it has.
"""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

import polars as pl
from clickhouse_connect.driver import Client
from msgspec import json
from pyarrow import ipc

from schemas.batches import FIRST_DIGEST, Digest, EventBatch
from schemas.markets import Catalog
from schemas.specs import MarketSpec
from sinks.clickhouse.command_table import CommandFollower
from sinks.clickhouse.database import StoreError, insert_row, migrate
from sinks.clickhouse.protocol import DATABASE
from sinks.clickhouse.tables import all_rows
from streams.log import Log

_NEVER = 1 << 40
WRITER_SETTINGS: dict[str, int | str] = {
    "max_threads": 1,
    "max_parsing_threads": 1,
    "output_format_parallel_formatting": 0,
    "async_insert": 0,
    # Never split an insert into several parts.
    "max_insert_block_size": _NEVER,
    "min_insert_block_size_rows": _NEVER,
    "min_insert_block_size_bytes": _NEVER,
}
# A restart reads at most this much again, and one group of batches.
_CHECKPOINT_BATCHES = 1000
_CHECKPOINT_COMMANDS = 100_000


class Store:
    def __init__(self, client: Client, commands: Log, database: str = DATABASE) -> None:
        migrate(client, database)
        self._client = client
        self.number = 0  # Of the last batch that is in every table.
        self._digest: Digest = FIRST_DIGEST
        self._aggregate_ids: dict[int, int] = {}  # The last of each market, as of that batch.
        self._marks_ticks: dict[int, int] = {}  # Likewise.
        for row in client.query(
            "SELECT * FROM checkpoints ORDER BY batch DESC LIMIT 1"
        ).result_rows:
            self.number, digest, self._aggregate_ids, self._marks_ticks = row
            self._digest = tuple(digest)
        if self.number > commands.last_number():
            raise StoreError(f"it has batch {self.number}, which the command log has not")
        self._checkpoint_number, self._checkpoint_sequence = self.number, 0
        self._catalog = Catalog()
        for (definition,) in client.query("SELECT definition FROM markets").result_rows:
            self._catalog.add(json.decode(definition, type=MarketSpec))
        self._commands = CommandFollower(commands, self.number)
        self._last_sequences: dict[str, int] = {}  # Of the tables that have been asked for it.
        self._resumed_sequence: int | None = None
        self._scratch: IO[bytes] | None = None

    def write(self, batches: list[EventBatch]) -> None:
        """Store the next batches. The first call must start at batch `number`, if there is one."""
        digest = self._checked_digest(batches)
        if self._resumed_sequence is None:
            self._resumed_sequence = batches[0].last_sequence if self.number else 0
        for table, rows in self._new_rows([each for each in batches if each.number > self.number]):
            missing = rows.filter(rows["sequence"] > self._end_of(table))
            if missing.height:
                self._insert(table, missing, self._end_of(table))
                self._last_sequences[table] = missing.select(pl.max("sequence")).item()
        last = batches[-1]
        self.number, self._digest = last.number, digest
        if (
            last.number - self._checkpoint_number >= _CHECKPOINT_BATCHES
            or last.last_sequence - self._checkpoint_sequence >= _CHECKPOINT_COMMANDS
        ):
            self.checkpoint()
            self._checkpoint_sequence = last.last_sequence

    def checkpoint(self) -> None:
        if self.number > self._checkpoint_number:
            insert_row(
                self._client,
                "checkpoints",
                batch=self.number,
                digest=self._digest,
                aggregate_ids=self._aggregate_ids,
                marks_ticks=self._marks_ticks,
            )
            self._checkpoint_number = self.number

    def close(self) -> None:
        self._commands.close()
        if self._scratch:
            self._scratch.close()

    def _insert(self, table: str, rows: pl.DataFrame, after_sequence: int) -> None:
        """Nothing else can write to an embedded table, so it still ends at `after_sequence`."""
        # `Client.insert_arrow` would copy the rows thrice, into a file that outlives a kill.
        self._scratch = self._scratch or TemporaryFile(buffering=0)  # noqa: SIM115
        self._scratch.seek(0)
        arrow = rows.rechunk().to_arrow()
        with ipc.new_stream(self._scratch, arrow.schema) as stream:
            stream.write(arrow)
        self._scratch.truncate()
        names, path = "`, `".join(rows.columns), f"/proc/self/fd/{self._scratch.fileno()}"
        self._client.command(
            f"INSERT INTO {table} (`{names}`) FROM INFILE '{path}' FORMAT ArrowStream"
        )

    def _new_rows(self, batches: list[EventBatch]) -> Iterator[tuple[str, pl.DataFrame]]:
        logged = self._commands.read_to(batches[-1].number) if batches else []
        state = self._catalog, self._marks_ticks, self._aggregate_ids
        return all_rows(logged, batches, *state, self._end_of("kline_parts"))

    def _checked_digest(self, batches: list[EventBatch]) -> Digest:
        digest = self._digest
        for batch in batches:
            if batch.number > self.number:
                digest = batch.extend_digest(digest)
            if batch.digest != digest:
                raise StoreError(
                    f"batch {batch.number} of the events does not follow from what it holds. "
                    "Deleting it has it filled again from the log"
                )
        return digest

    def _end_of(self, table: str) -> int:
        if table not in self._last_sequences:
            self._last_sequences[table] = self._last_sequence(table, self._resumed_sequence or 0)
        return self._last_sequences[table]

    def _last_sequence(self, table: str, known: int) -> int:
        """The index on `sequence` keeps this to the rows written since the checkpoint."""
        found = self._client.query(
            "SELECT max(sequence) FROM {table:Identifier} WHERE sequence > {known:Int64}",
            {"table": table, "known": known},
        )
        return max(known, int(found.result_rows[0][0]))
