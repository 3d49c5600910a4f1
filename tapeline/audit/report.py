"""The result of an audit."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["passed", "differs", "incomplete"]


class Difference(Struct, frozen=True):
    sequence: int
    place: str  # Such as a table.
    detail: str

    def __str__(self) -> str:
        return f"{self.place}, at sequence {self.sequence}: {self.detail}"


class Figures(Struct):
    """Of solvency, as beside a proof of liabilities."""

    assets: dict[str, dict[str, str]]
    chains: dict[str, dict[str, str]]
    in_flight: list[str]


class Result(Struct, omit_defaults=True):
    check: str
    outcome: Outcome
    differences: list[Difference]
    remark: str  # Why it is incomplete, or what was not yet there to be checked.
    notices: list[Difference] = []  # For an operator to look at. They fail nothing.
    figures: Figures | None = None


class Report(Struct):
    outcome: Outcome
    head: str  # Of the log, as far as it was verified.
    last_sequence: int
    checks: list[Result]
