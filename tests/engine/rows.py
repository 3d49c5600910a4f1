"""Batches as plain tuples, read through numpy and so not by the cursors under test."""

from collections import namedtuple
from functools import cache, lru_cache, partial
from itertools import cycle

import numpy as np
from librt.strings import BytesWriter

from schemas import codes
from schemas.batches import CommandBatch
from schemas.codes import Flag
from schemas.layouts import Command, Label
from schemas.note_codec import read_notes, write_note
from schemas.notes import Conditions
from schemas.rows import write_command, write_label

Logged = namedtuple("Logged", [*Command.dtype()["names"], "client_id", "note", "conditions"])
names = cache(codes.names)  # The referees ask for every row.


@cache
def _reader(layout):
    row_type = namedtuple(layout.__name__, layout.dtype()["names"])
    return np.dtype(layout.dtype()), partial(tuple.__new__, row_type)


def read_rows(layout, data):
    return list(_rows(layout, bytes(data))) if data else []


@lru_cache(maxsize=32)  # Four referees read the same tables in turn.
def _rows(layout, data):
    dtype, make_row = _reader(layout)
    return tuple(map(make_row, np.frombuffer(data, dtype).tolist()))


def commands_of(batch):
    """Each command with its client id and note or conditions, named as in a `Request`."""
    return list(_commands(batch.commands, batch.notes, batch.labels))


@lru_cache(maxsize=1)
def _commands(command_rows, note_rows, label_rows):
    notes = dict(read_notes(note_rows))
    conditions = {at: notes.pop(at) for at in list(notes) if isinstance(notes[at], Conditions)}
    labels = {order_id: text.decode() for order_id, text in read_rows(Label, label_rows)}
    return [
        Logged(
            *row,
            labels.get(row.sequence, ""),
            notes.get(row.sequence),
            conditions.get(row.sequence),
        )
        for row in read_rows(Command, command_rows)
    ]


def other_leg_id(command):
    return command.conditions.other_leg_id if command.conditions else 0


def rebatch(commands, sizes):
    """The same commands, in batches whose sizes cycle through `sizes`. No pair is parted."""
    start = 0
    for number, size in enumerate(cycle(sizes), 1):
        if start >= len(commands):
            return
        last = commands[min(start + size, len(commands)) - 1]
        starts_deleveraging = last.flags & Flag.DELEVERAGE and last.flags & Flag.LIQUIDATION
        end = start + size + bool(other_leg_id(last) > last.sequence or starts_deleveraging)
        yield _batch_of(number, commands[start:end])
        start = end


def _batch_of(number, commands):
    rows, notes, labels = BytesWriter(), BytesWriter(), BytesWriter()
    for command in commands:
        fields = command._asdict()
        del fields["note"], fields["conditions"]
        if (note := command.note or command.conditions) is not None:
            fields["note_at"] = write_note(notes, command.sequence, note)
        if client_id := fields.pop("client_id"):
            write_label(labels, order_id=command.sequence, client_id=client_id)
        write_command(rows, **fields)
    return CommandBatch(
        number=number,
        last_sequence=commands[-1].sequence,
        time_us=commands[-1].time_us,
        notes=notes.getvalue(),
        labels=labels.getvalue(),
        commands=rows.getvalue(),
    )
