"""What a check is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import polars as pl

from schemas.batches import CommandBatch, EventBatch
from schemas.layout import Layout
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.notes import Note
from schemas.specs import MarketSpec
from sinks.columns import view
from tapeline.audit.report import Difference, Figures
from tapeline.folder import DataFolder

_NOTE_TYPES = {"market": pl.UInt16, "house": pl.Int32}  # As in rows.


class CannotCheckError(Exception):
    """Something that a check needs is not there. That is neither a difference nor a pass."""


@dataclass(frozen=True)
class Scope:
    folder: DataFolder
    is_running: bool
    after_batch: int
    last_batch: int
    # All that checks remember, which a scheduled run hands to the next. It follows state in size.
    memory: dict[str, pl.DataFrame]
    is_scheduled: bool = False


@dataclass(frozen=True)
class Stretch:
    """Some batches of the log, and the events that replaying them has just made."""

    commands: list[CommandBatch]
    events: list[EventBatch]
    after_sequence: int
    markets_before: list[MarketSpec]
    marks_before_ticks: dict[int, int]
    catalog: Catalog  # As the stretch leaves it.

    def rows(self, table: Callable[[EventBatch], bytes], layout: type[Layout]) -> pl.DataFrame:
        rows = view(b"".join(map(table, self.events)), layout)
        return pl.DataFrame({field.name: rows[field.name].copy() for field in layout.fields()})

    @cached_property
    def notes(self) -> list[tuple[int, Note]]:
        return read_notes(b"".join(events.notes for events in self.events))

    def noted(self, kind: type[Note], *fields: str) -> pl.DataFrame:
        """The sequence, and these whole numbers, of each note of a kind."""
        rows = [
            (sequence, *(getattr(note, name) for name in fields))
            for sequence, note in self.notes
            if isinstance(note, kind)
        ]
        types = {name: _NOTE_TYPES.get(name, pl.Int64) for name in ("sequence", *fields)}
        return pl.DataFrame(rows, types, orient="row")


class Check:
    """Only the first difference in each place is reported, as the rest may follow from it."""

    name: ClassVar[str]

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.remark = ""
        self.notices: list[Difference] = []
        self.figures: Figures | None = None

    def follow(self, stretch: Stretch) -> Iterable[Difference]:
        return ()

    def finish(self) -> Iterable[Difference]:
        return ()

    def close(self) -> None:
        """Called however the audit ends."""
