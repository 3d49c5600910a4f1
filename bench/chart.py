"""`python -m bench.chart [FILE]` draws the saved ratios against liquibook, at the usual sizes."""

import sys
from itertools import groupby
from math import ceil
from pathlib import Path

from jinja2 import Template

from bench.measure import saved_rows

_IMAGE = Path(__file__).parents[1] / "docs" / "images" / "performance.svg"
_PARTS = {
    "Matcher": "rows in, events out",
    "Core": "log to log, with ledger and journal",
    "Replay": "a CSV to all tables, as a whole process",
    "Live": "admission, sync, core and answer",
}


def draw() -> str:
    rows = [r for r in saved_rows().values() if r.get("of") == "liquibook" and r["scale"] == 1]
    if not rows:
        sys.exit("there are no saved rows: run `python -m bench matcher core replay live`")
    rows.sort(key=lambda row: ([*_PARTS].index(row["what"]), -row["ratio"]))
    parts = []
    for what, group in groupby(rows, key=lambda row: row["what"]):
        bars = list(group)
        target = bars[0]["target_ratio"]
        most = ceil(2 * max(1, target, bars[0]["ratio"])) / 2
        parts.append((what, _PARTS[what], target, most, bars))
    source = Path(__file__).with_name("chart.svg.jinja").read_text()
    return Template(source, autoescape=True, trim_blocks=True).render(parts=parts, rows=rows) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else _IMAGE).write_text(draw())
