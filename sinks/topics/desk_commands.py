"""An event batch taken apart by command, as far as the desk's messages need it."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from schemas import layouts
from schemas.batches import EventBatch
from schemas.codes import Flag
from schemas.note_codec import read_notes
from schemas.notes import Note
from sinks.columns import Rows, view

Row = dict[str, int]
_FORCED = Flag.LIQUIDATION | Flag.DELEVERAGE


@dataclass
class Command:
    """One command's effects."""

    notes: list[Note] = field(default_factory=list)  # Outcomes come first.
    positions: list[Row] = field(default_factory=list)
    orders: list[Row] = field(default_factory=list)
    trades: list[Row] = field(default_factory=list)


def commands_of(batch: EventBatch, dealt_markets: list[int]) -> dict[int, Command]:
    """By sequence number, in order. Of other markets' rows it has only the forced trades."""
    commands: defaultdict[int, Command] = defaultdict(Command)
    for sequence, note in read_notes(batch.outcomes + batch.notes):
        commands[sequence].notes.append(note)
    if batch.positions:
        rows = view(batch.positions, layouts.PositionUpdate)
        for row in _by_name(rows[np.isin(rows["market"], dealt_markets)]):
            commands[row["sequence"]].positions.append(row)
    if batch.orders:
        rows = view(batch.orders, layouts.OrderEvent)
        for row in _by_name(rows[np.isin(rows["market"], dealt_markets) & (rows["account"] > 0)]):
            commands[row["sequence"]].orders.append(row)
    if batch.trades:
        rows = view(batch.trades, layouts.Trade)
        for row in _by_name(rows[rows["flags"] & (Flag.DEALER | _FORCED) != 0]):
            commands[row["sequence"]].trades.append(row)
    return dict(sorted(commands.items()))


def _by_name(rows: Rows) -> list[Row]:
    return [dict(zip(rows.dtype.names or (), row, strict=True)) for row in rows.tolist()]
