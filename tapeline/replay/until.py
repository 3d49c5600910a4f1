"""Ends a replay at a sequence number or a time, which may be inside a batch."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
from msgspec.structs import replace

from schemas.batches import CommandBatch
from schemas.codes import Action, Flag
from schemas.layouts import Command, Label
from schemas.note_codec import read_note
from schemas.notes import Conditions
from sinks.columns import Rows, view
from tapeline.errors import UserError

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_MAX_DIGITS = 18


class Until:
    """Lets through every command before the first that is past the limit."""

    def __init__(self, text: str) -> None:
        if text.isdecimal() and len(text) <= _MAX_DIGITS:
            self._field, self._limit = "sequence", int(text)
        else:
            self._field, self._limit = "time_us", _time_us(text)
        self.sequence = 0  # Of the last command that was let through.
        self.time = _EPOCH  # Likewise.

    def cut(self, lists: Iterable[list[CommandBatch]]) -> Iterator[list[CommandBatch]]:
        for batches in lists:
            for index, batch in enumerate(batches):
                commands = view(batch.commands, Command)
                if (is_past := commands[self._field] > self._limit).any():
                    head = _head(batch, commands, int(np.argmax(is_past)))
                    self._note_last(view(head.commands, Command))
                    yield [*batches[:index], head]
                    return
                self._note_last(commands)
            yield batches

    def check_reached(self) -> None:
        if self._field == "sequence" and self.sequence < self._limit:
            raise UserError(f"--until {self._limit}: the last sequence number is {self.sequence}")

    def _note_last(self, commands: Rows) -> None:
        if len(commands):
            self.sequence = int(commands["sequence"][-1])
            self.time = _EPOCH + int(commands["time_us"][-1]) * _MICROSECOND


def _time_us(text: str) -> int:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(
            f"--until {text[:60]!r} is neither a sequence number nor an ISO 8601 time, such as "
            "2026-05-02T04:36:20+02:00. A time with no zone is UTC"
        ) from None
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _MICROSECOND


def _head(batch: CommandBatch, commands: Rows, count: int) -> CommandBatch:
    """The batch as if it had been sealed after `count` commands, or one more to finish a pair."""
    if count and _ends_inside_pair(commands[:count], batch.notes):
        count += 1
    last_sequence = int(commands["sequence"][0]) + count - 1
    later_notes_at = commands["note_at"][count:]
    labels = view(batch.labels, Label)
    return replace(
        batch,
        last_sequence=last_sequence,
        commands=batch.commands[: commands[:count].nbytes],
        notes=batch.notes[: later_notes_at[later_notes_at >= 0].min(initial=len(batch.notes))],
        labels=batch.labels[: labels[labels["order_id"] <= last_sequence].nbytes],
    )


def _ends_inside_pair(commands: Rows, notes: bytes) -> bool:
    """The two orders of a deleveraging, or of a one-cancels-the-other pair, enter together."""
    deleveraging = (commands["action"] == Action.PLACE) & (commands["flags"] & Flag.DELEVERAGE != 0)
    if np.count_nonzero(deleveraging) % 2:
        return True
    sequence, note_at = int(commands["sequence"][-1]), int(commands["note_at"][-1])
    note = read_note(notes, note_at) if note_at >= 0 else None
    return isinstance(note, Conditions) and note.other_leg_id > sequence
