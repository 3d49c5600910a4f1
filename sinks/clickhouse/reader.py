"""Runs queries that can read the tables and do nothing else.

`readonly` alone still allows `file()`, `INTO OUTFILE`, `USE` and `SYSTEM`. So the connection is
also cut off from the file system, and each statement is checked once ClickHouse has parsed it.
"""

import re
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property, lru_cache
from pathlib import Path

from chdb._exceptions import ChdbError
from clickhouse_connect.driver.exceptions import ClickHouseError

from sinks.clickhouse.database import connect, connect_without_files
from sinks.clickhouse.protocol import (
    DATABASE,
    MAX_RESULT_BYTES,
    PIECE_BYTES,
    Query,
    Refused,
    Rows,
    escaped,
    one_line,
)
from sinks.clickhouse.spreadsheets import CsvGuard, is_csv

_SETTINGS: dict[str, int | str] = {
    "max_threads": 1,
    "output_format_parallel_formatting": 0,  # Its threads cost more than a small query.
    "max_execution_time": 120,
    "max_memory_usage": 2 << 30,
    "max_result_bytes": MAX_RESULT_BYTES,  # Of the columns, which their text can exceed.
    "session_timezone": "UTC",
    "output_format_pretty_color": 0,
    # Compiling would stall the third run of each kind of query.
    "compile_expressions": 0,
    "compile_aggregate_expressions": 0,
    "compile_sort_description": 0,
    "readonly": 1,
}
# These read statements as ClickHouse writes them, with no comments and one way to quote.
_READING = re.compile(r"\(*(SELECT|WITH|SHOW|DESCRIBE|EXISTS|EXPLAIN)\b")
_WORD = re.compile(r"""('(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`|\w+)(\()?""")
_OWN_FORMAT = re.compile(r" FORMAT \w+$")
_ASKS_A_MODEL = re.compile(r"ai[a-z]+")  # Such as aiGenerate, over the network.
# `format` reads only its arguments, and is also an ordinary function.
_HARMLESS_TABLE_FUNCTIONS = {"numbers", "values", "generate_series", "generateseries", "format"}


class _ForbiddenError(Exception):
    pass


class Reader:
    """One connection, which runs one query at a time."""

    def __init__(self, directory: Path) -> None:
        self._connection = connect_without_files(directory)
        self._query(f"USE {DATABASE}")
        self._query("SET " + ", ".join(f"{name} = {value!r}" for name, value in _SETTINGS.items()))
        self._checked = lru_cache(64)(self._check)

    def run(self, query: Query) -> Rows | Refused:
        try:
            statement = self._checked(query.sql, query.output_format)
            data = self._query(statement, query.parameters)
        except (_ForbiddenError, ChdbError) as error:
            return Refused(one_line(str(error)))
        if len(data) > MAX_RESULT_BYTES:
            return Refused(f"the result is over {MAX_RESULT_BYTES >> 20} MiB")
        if is_csv(statement.rpartition(" ")[2]):
            guard, starts = CsvGuard(), range(0, len(data), PIECE_BYTES)
            data = b"".join(guard.guarded(data[start : start + PIECE_BYTES]) for start in starts)
        return Rows(data)

    def close(self) -> None:
        self._connection.close()

    def _query(self, sql: str, parameters: Mapping[str, int | str] = {}) -> bytes:
        texts = {name: str(value) for name, value in parameters.items()}
        data: bytes = self._connection.query(sql, "TSVRaw", params=texts).bytes()
        return data

    @cached_property
    def _formats(self) -> set[str]:
        return self._names("system.formats WHERE is_output")

    @cached_property
    def _forbidden(self) -> set[str]:
        return self._names("system.table_functions") - _HARMLESS_TABLE_FUNCTIONS

    def _names(self, source: str) -> set[str]:
        return set(self._query(f"SELECT lower(name) FROM {source}").decode().split())

    def _check(self, sql: str, output_format: str) -> str:
        """The one statement in `sql`, with the format unless it names its own."""
        if output_format.lower() not in self._formats:
            raise _ForbiddenError(
                f"{output_format!r} is not a ClickHouse output format, such as CSV or JSONEachRow"
            )
        parsed = self._query("SELECT formatQuerySingleLine({sql:String})", {"sql": escaped(sql)})
        try:
            statement = parsed.decode().removesuffix("\n")
        except UnicodeDecodeError:
            raise _ForbiddenError("a string in the query is not UTF-8: use unhex()") from None
        if not _READING.match(statement):
            raise _ForbiddenError("read-only: only SELECT, SHOW, DESCRIBE and EXPLAIN are allowed")
        called = {name.strip("`").lower() for name, is_call in _WORD.findall(statement) if is_call}
        if forbidden := called & self._forbidden | set(filter(_ASKS_A_MODEL.fullmatch, called)):
            raise _ForbiddenError(f"read-only: the function {min(forbidden)} is not allowed")
        return statement if _OWN_FORMAT.search(statement) else f"{statement} FORMAT {output_format}"


def stop_readers(directory: Path) -> None:
    """End the queries that are running. ClickHouse counts it an error if there are none."""
    with closing(connect(directory, {})) as client, suppress(ClickHouseError):
        client.command("KILL QUERY WHERE user != currentUser()")
