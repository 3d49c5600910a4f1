"""The guard on CSV, against Python's own reader and writer."""

import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from sinks.clickhouse.spreadsheets import CsvGuard

CELLS = st.text('=+-@\t\r\n",a é', max_size=5) | st.integers(-9, 9)


def written(rows):
    csv.writer(file := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return file.getvalue().encode()


@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=4), st.integers(1, 9))
@settings(derandomize=True, max_examples=300, deadline=None)
def test_only_formulas_change_wherever_the_pieces_end(rows, size):
    def harmless(cell):
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    data, guard = written(rows), CsvGuard()
    pieces = [guard.guarded(data[start : start + size]) for start in range(0, len(data), size)]
    assert b"".join(pieces) == written([map(harmless, row) for row in rows])
