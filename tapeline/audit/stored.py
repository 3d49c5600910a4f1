"""ClickHouse's tables as they are: never migrated, filled or made again by an audit."""

import asyncio
import re
import time
from io import BytesIO

import polars as pl

from sinks.clickhouse.embedded import EmbeddedClickHouse
from sinks.clickhouse.protocol import Query, Refused, Rows, Unavailable
from tapeline.audit.check import CannotCheckError, Scope

PATIENCE_S = 30  # With no sign of progress.
_ASK_INTERVAL_S = 0.5
_MERGED = re.compile(r"SimpleAggregateFunction\((\w+), (.*)\)")


class Database:
    """Asks ClickHouse or, if it is embedded and stopped, opens its files for reading."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._reader = None
        if not scope.is_running and isinstance(scope.folder.clickhouse, EmbeddedClickHouse):
            from clickhouse_connect.driver.exceptions import ClickHouseError

            from sinks.clickhouse.database import StoreError, exists
            from sinks.clickhouse.reader import Reader

            if not exists(directory := scope.folder.clickhouse_dir):
                raise CannotCheckError(f"{directory} has no tables: `tapeline sql` fills it")
            try:
                self._reader = Reader(directory)
            except (ClickHouseError, StoreError) as error:
                raise CannotCheckError(f"ClickHouse cannot open {directory}: {error}") from None

    def frame(self, sql: str) -> pl.DataFrame:
        after_batch = self._scope.last_batch if self._scope.is_running else 0
        query = Query(sql, "Arrow", {}, after_batch, _ASK_INTERVAL_S, caller="check")
        reply = self._reader.run(query) if self._reader else self._ask(query)
        if isinstance(reply, Refused):
            raise CannotCheckError(f"ClickHouse refused a query: {reply.cause:.300}")
        return pl.read_ipc(BytesIO(reply.data))

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _ask(self, query: Query) -> Rows | Refused:
        clickhouse = self._scope.folder.clickhouse
        stored_batch, deadline_s = 0, time.monotonic() + PATIENCE_S
        while isinstance(reply := asyncio.run(clickhouse.ask(query)), Unavailable):
            if reply.stored_batch > stored_batch:
                stored_batch, deadline_s = reply.stored_batch, time.monotonic() + PATIENCE_S
            elif time.monotonic() > deadline_s:
                raise CannotCheckError(reply.cause)
            time.sleep(_ASK_INTERVAL_S)
        return reply


class Table:
    """One table's columns and way of merging, which are read from ClickHouse itself."""

    def __init__(self, database: Database, name: str, engine: str, sorting_key: str) -> None:
        self.name = name
        self.key = [] if engine == "MergeTree" else sorting_key.split(", ")  # If rows are merged.
        self._database = database
        self._merges: dict[str, str] = {}
        columns, defaults = [], []
        described = database.frame(f"DESCRIBE {name}")
        for column, kind, default_kind, default, *_ in described.rows():
            if default_kind not in ("", "DEFAULT"):
                continue
            if merged := _MERGED.fullmatch(kind):
                self._merges[column], kind = merged.groups()
            columns.append(f"{_for_polars(f'stored.`{column}`', kind)} AS `{column}`")
            value = (
                f"CAST({default}, $${kind}$$)" if default else f"defaultValueOfTypeName($${kind}$$)"
            )
            defaults.append(f"{_for_polars(value, kind)} AS `{column}`")
        self._select = (
            f"SELECT {', '.join(columns)} FROM {name} AS stored {'FINAL' * bool(self.key)}"
        )
        self._defaults = database.frame(f"SELECT {', '.join(defaults)}")

    def rows(self, after: int, until: int) -> pl.DataFrame:
        return self._database.frame(
            f"{self._select} WHERE stored.sequence > {after} AND stored.sequence <= {until}"
        )

    def as_stored(self, rows: pl.DataFrame | None) -> pl.DataFrame:
        """ClickHouse stores a column's default in place of a null, or if it is left out."""
        if rows is None:
            return self._defaults.clear()
        if lost := set(rows.columns) - set(self._defaults.columns):
            raise CannotCheckError(f"{self.name} has no column {min(lost)}")
        return rows.select(
            pl.col(default.name).cast(default.dtype).fill_null(pl.lit(default).first())
            if default.name in rows
            else pl.lit(default).first()
            for default in self._defaults
        )

    def merged(self, rows: pl.DataFrame) -> pl.DataFrame:
        """What is left of these rows once ClickHouse has merged those of each key."""

        def merge(name: str) -> pl.Expr:
            column, how = pl.col(name), self._merges.get(name)
            if how is None:
                return column.last()
            ways = {"sum": column.sum(), "min": column.sort().first(), "max": column.sort().last()}
            return ways[how]

        others = [name for name in rows.columns if name not in self.key]
        return (
            rows.group_by(self.key).agg(map(merge, others)).select(rows.columns).cast(rows.schema)
        )


def _for_polars(value: str, kind: str) -> str:
    """Polars has 38 digits, as the sink does. A stored number that has more comes as a null."""
    if kind == "Int128":
        return f"toDecimal128OrNull(toString({value}), 0)"
    if wide := re.fullmatch(r"Decimal\(76, (\d+)\)", kind):
        return f"accurateCastOrNull({value}, 'Decimal(38, {wide[1]})')"
    is_text = kind.startswith(("Enum", "LowCardinality(String", "Int256"))
    return f"toString({value})" if is_text else value
