import csv
import json
from itertools import count

import pytest

from sinks.export_selection import Selection
from tapeline.replay.command import Inquiry, replay


@pytest.fixture
def run(tmp_path, capsys):
    """Replay a path, or a file's content. Gives the summary, with each table's rows as text."""
    numbers = count()

    def run(source, workers=1, symbols=(), accounts=(), **asked):
        out = tmp_path / f"out{next(numbers)}"
        if isinstance(source, str | bytes):
            content, source = source, out.with_suffix(".csv")
            source.write_bytes(content.encode() if isinstance(content, str) else content)
        inquiry = Inquiry(selection=Selection(symbols, accounts), **asked)
        replay(str(source), out, "csv", workers, True, inquiry)
        result = {"summary": json.loads(capsys.readouterr().out)}
        for table in out.iterdir():
            with table.open(newline="") as file:
                result[table.stem] = list(csv.DictReader(file))
        return result

    return run
