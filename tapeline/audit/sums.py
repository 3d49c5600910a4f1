"""Totals that events state, against the changes that should explain them."""

from collections.abc import Iterator

import polars as pl

from tapeline.audit.check import Check
from tapeline.audit.report import Difference

UNITS = pl.col("units")


class Sums(Check):
    """Its frames have `sequence` and `units`. Their other columns say whose total it is."""

    def compare(
        self, place: str, changes: pl.DataFrame, totals: pl.DataFrame
    ) -> Iterator[Difference]:
        """Each command must move each stated total by the sum of its changes."""
        undone = changes.cast({"units": pl.Int128}).with_columns(UNITS * -1)
        yield from unbalanced(pl.concat([self.steps(place, totals), undone]), place)

    def steps(self, place: str, totals: pl.DataFrame) -> pl.DataFrame:
        """How far each row moves its total, which is remembered for the next stretch."""
        key, totals = _key(totals), totals.cast({"units": pl.Int128})
        totals = pl.concat([self.scope.memory.get(place, totals.clear()), totals])
        latest = totals.unique(key, keep="last").with_columns(sequence=pl.lit(0, pl.Int64))
        self.scope.memory[place] = latest.filter(UNITS != 0)
        steps = totals.with_columns(UNITS - UNITS.shift(fill_value=0).over(key))
        return steps.filter(pl.col("sequence") > 0)


def unbalanced(changes: pl.DataFrame, place: str) -> Iterator[Difference]:
    """The first command whose changes to some total do not cancel out."""
    gaps = changes.group_by("sequence", *_key(changes)).agg(UNITS.sum()).filter(UNITS != 0)
    return first_fault(gaps, place, "is off by {units}")


def first_fault(rows: pl.DataFrame, place: str, fault: str) -> Iterator[Difference]:
    for row in rows.sort("sequence").head(1).to_dicts():
        whose = ", ".join(f"{name} {row[name]}" for name in _key(rows))
        yield Difference(row["sequence"], place, f"{whose} {fault.format(**row)}")


def _key(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name not in ("sequence", "units")]
