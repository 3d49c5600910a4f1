"""ClickHouse against the log. The sink's own code says which rows each table should have."""

import secrets
from collections.abc import Iterator
from itertools import groupby

import polars as pl

from schemas.markets import Catalog
from sinks.clickhouse.scripts import views
from sinks.clickhouse.tables import TABLES, all_rows
from streams.commands import last_batch
from tapeline.audit.check import CannotCheckError, Check, Scope, Stretch
from tapeline.audit.report import Difference
from tapeline.audit.stored import Database, Table

_SEQUENCE = pl.col("sequence")
_END = 2**63 - 1


class Tables(Check):
    name = "clickhouse"

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self._database: Database | None = None
        self._tables: dict[str, Table] = {}
        self._checked: dict[str, int] = {}  # The last sequence compared, by table.
        # A stopped exchange's tables have all up to their checkpoint, and each may have more.
        self._whole_batch = scope.last_batch
        self._reached: dict[str, int] = {}

    def follow(self, stretch: Stretch) -> Iterator[Difference]:
        self._open()
        catalog, marks_ticks = Catalog(), dict(stretch.marks_before_ticks)
        for spec in stretch.markets_before:
            catalog.add(spec)
        aggregate_ids = dict(self.scope.memory.get("aggregate ids", pl.DataFrame()).rows())
        afters = [stretch.after_sequence, *(events.last_sequence for events in stretch.events)]
        for names, piece in groupby(
            range(len(stretch.events)),
            lambda at: self._holding(stretch.events[at].number, afters[at]),
        ):
            indexes = list(piece)
            start, end = indexes[0], indexes[-1] + 1
            batches = stretch.commands[start:end], stretch.events[start:end]
            made = dict(all_rows(*batches, catalog, marks_ticks, aggregate_ids))
            if len(names) < len(self._tables):
                self.remark = (
                    self.remark or f"rows after sequence {afters[start]} may be yet to come"
                )
            for name in names:
                yield from self._compare(
                    self._tables[name], made.get(name), afters[start], afters[end]
                )
        self.scope.memory["aggregate ids"] = pl.DataFrame(
            list(aggregate_ids.items()), {"market": pl.Int64, "id": pl.Int64}, orient="row"
        )

    def finish(self) -> Iterator[Difference]:
        database = self._open()
        yield from _altered_views(database, self.scope.folder.clickhouse.database)
        for name, table in self._tables.items():
            if table.key and name in self._checked:
                yield from self._never_found(table)
            outside = f"sequence < 1 OR sequence > {self._checked.get(name, 0)}"
            count, lowest, highest = database.frame(
                f"SELECT count(), min(sequence), max(sequence) FROM {name} WHERE {outside}"
            ).row(0)
            if count and (
                lowest < 1 or highest > last_batch(self.scope.folder.commands).last_sequence
            ):
                sequence = lowest if lowest < 1 else highest
                yield Difference(sequence, name, "a row is of a command that the log has not")

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _open(self) -> Database:
        if self._database:
            return self._database
        database = self._database = Database(self.scope)
        found = database.frame(
            "SELECT name, engine, sorting_key FROM system.tables WHERE database = currentDatabase()"
        )
        for name, *storage in found.filter(pl.col("name").is_in([*TABLES, "commands"])).rows():
            self._tables[name] = Table(database, name, *storage)
        if lost := {*TABLES, "commands"} - self._tables.keys():
            raise CannotCheckError(f"there is no table {min(lost)}")
        if not self.scope.is_running:
            self._whole_batch = database.frame("SELECT max(batch) FROM checkpoints").item()
            for name in self._tables:
                self._reached[name] = database.frame(f"SELECT max(sequence) FROM {name}").item()
            if not (self._whole_batch or any(self._reached.values())):
                raise CannotCheckError("its tables are empty: `tapeline sql` fills them")
        return database

    def _holding(self, batch: int, after_sequence: int) -> list[str]:
        """The tables that should have a batch's rows."""
        if batch <= self._whole_batch:
            return list(self._tables)
        return [name for name, reached in self._reached.items() if reached > after_sequence]

    def _compare(
        self, table: Table, made: pl.DataFrame | None, after: int, until: int
    ) -> Iterator[Difference]:
        expected, stored = table.as_stored(made), table.rows(after, until)
        self._checked[table.name] = until
        if table.key:
            expected = self._settle(table, expected, stored)
        seed = secrets.randbits(32)
        if not expected.hash_rows(seed).sort().equals(stored.hash_rows(seed).sort()):
            yield _first_difference(table.name, expected, stored)

    def _settle(self, table: Table, new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
        """The merged rows to expect under the keys that are stored.

        Any other has been merged with a later row, or dropped, so it is kept until that is known.
        So is the last of each series, such as a day's candle, which may yet be added to.
        """
        memory, due_name, last_name = self.scope.memory, f"{table.name} due", f"{table.name} last"
        due, last = memory.get(due_name, new.clear()), memory.get(last_name, new.clear())
        grown = last.join(new, table.key, "semi").join(due, table.key, "anti")
        rows = table.merged(pl.concat([due, grown, new]))
        memory[due_name] = rows.join(stored, table.key, "anti")
        latest = pl.concat([last, rows]).sort(table.key[-1], "sequence")
        memory[last_name] = latest.unique(table.key[:-1], keep="last")
        return rows.join(stored, table.key, "semi")

    def _never_found(self, table: Table) -> Iterator[Difference]:
        later = table.rows(self._checked[table.name], _END)
        dropped = self.scope.memory[f"{table.name} due"].join(later, table.key, "anti")
        if dropped.height:
            yield _first_difference(table.name, dropped, dropped.clear())


def _altered_views(database: Database, database_name: str) -> Iterator[Difference]:
    """ClickHouse lays out both definitions, so only their meaning can differ."""
    stored = database.frame(
        "SELECT name, as_select FROM system.tables"
        " WHERE database = currentDatabase() AND engine = 'View'"
    )
    selects = dict(stored.rows())
    for name, statement in views().items():
        layout = f"SELECT formatQuerySingleLine(unhex('{statement.encode().hex()}'))"
        select = database.frame(layout).item().partition("' AS ")[2]  # After its comment.
        if name not in selects:
            yield Difference(0, name, "the view is missing")
        elif selects[name].replace(f"{database_name}.", "") != select:
            yield Difference(0, name, "the view is not as this release defines it")


def _first_difference(table: str, expected: pl.DataFrame, stored: pl.DataFrame) -> Difference:
    signed = [expected.with_columns(_surplus=-1), stored.with_columns(_surplus=1)]
    counts = pl.concat(signed).group_by(expected.columns).agg(pl.sum("_surplus"), _rows=pl.len())
    unlike = counts.filter(pl.col("_surplus") != 0)
    first = unlike.filter(_SEQUENCE.min() == _SEQUENCE).sort("_surplus").to_dicts()
    lacking, extra = first[0], first[-1]
    if extra["_surplus"] < 0:
        detail = "a row is missing"
    elif lacking["_surplus"] > 0:
        is_copy = extra["_rows"] > extra["_surplus"]
        detail = "a row is doubled" if is_copy else "a row is not in the log"
    else:
        extras = [row for row in first if row["_surplus"] > 0]
        extra = min(extras, key=lambda row: sum(row[name] != lacking[name] for name in row))
        column = next(name for name in expected.columns if lacking[name] != extra[name])
        detail = (
            f"a row is altered: {column} is {_shown(extra[column])}, not {_shown(lacking[column])}"
        )
    return Difference(lacking["sequence"], table, detail)


def _shown(value: object) -> str:
    """Stored text may be of any length, and hold anything."""
    return f"{str(value)!r:.100}"
