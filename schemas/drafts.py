"""A command batch that is being written."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from schemas.batches import CommandBatch
from schemas.codes import Action
from schemas.desk_notes import Deal, Quote, VenueDone, VenueOrder
from schemas.note_codec import write_note
from schemas.notes import ConfigureMarket, ListMarket, Note
from schemas.perpetual_notes import SetMark
from schemas.rows import write_command


@final
class Draft:
    """Gives each command the next sequence number, and the time that `time_us` has then."""

    def __init__(self, last_sequence: i64, time_us: i64) -> None:
        self.last_sequence = last_sequence
        self.time_us = time_us
        self.commands: Final = BytesWriter()
        self.labels: Final = BytesWriter()
        self.notes: Final = BytesWriter()

    def next_sequence(self) -> i64:
        self.last_sequence += 1
        return self.last_sequence

    def add_note(self, note: Note) -> None:
        sequence = self.next_sequence()
        write_command(
            self.commands,
            sequence=sequence,
            time_us=self.time_us,
            action=Action.NOTE,
            market=_market_that_must_see(note),
            note_at=write_note(self.notes, sequence, note),
        )

    def seal(self, number: int, term: int = 0) -> CommandBatch:
        return CommandBatch(
            number=number,
            last_sequence=self.last_sequence,
            time_us=self.time_us,
            term=term,
            notes=self.notes.getvalue(),
            labels=self.labels.getvalue(),
            commands=self.commands.getvalue(),
        )


def _market_that_must_see(note: Note) -> int:
    if type(note) is ListMarket:
        return note.market.id
    if isinstance(note, (ConfigureMarket, SetMark, Quote, Deal, VenueOrder, VenueDone)):
        return note.market
    return 0
