"""The command log as the core must see it. Whatever carries out commands reads them through here.

A void is a record that takes back the batches just before it, so a reader meets it too late. Each
batch therefore names the latest void, and each void the one before: the log's end leads to all.
"""

from collections.abc import Iterator
from contextlib import closing

from schemas.batches import CommandBatch
from schemas.drafts import Draft
from schemas.note_codec import read_notes
from schemas.notes import VoidBatches, Voided
from schemas.rows import COMMAND_BYTES
from streams.log import Log, LogDamaged, LogError, Position, Record


class BatchFailedError(LogError):
    """The engine raised an error, which is this one's cause, while it carried out a batch."""

    def __init__(self, number: int, cause: Exception) -> None:
        super().__init__(f"the core fails on batch {number} ({cause!r:.300})")
        self.number = number


class Voids:
    """Every void that the log holds when this is made."""

    def __init__(self, log: Log) -> None:
        self.by_number: dict[int, VoidBatches] = {}  # The latest first.
        number = last_batch(log).last_void
        while number:
            void = self.by_number[number] = _void_at(log, number)
            number = void.previous_void

    def decode(self, record: Record) -> CommandBatch:
        """The batch to carry out for this record."""
        batch = CommandBatch.decode(record.payload)
        latest = next((number for number in self.by_number if number <= record.number), 0)
        if batch.last_void != latest:
            raise LogError(
                f"batch {record.number} and the log's end disagree on what is void: "
                "the log was altered, or a batch was voided while it was being read"
            )
        is_void = any(
            void.first_batch <= record.number < number for number, void in self.by_number.items()
        )
        return _blanked(batch) if is_void else batch


def read_batches(log: Log, last_number: int) -> Iterator[list[CommandBatch]]:
    """The batches to carry out, from the first to `last_number`, about 1 MiB at a time."""
    voids = Voids(log)
    with closing(log.reader()) as reader:
        while records := [record for record in reader.read() if record.number <= last_number]:
            yield [voids.decode(record) for record in records]


def last_batch(log: Log) -> CommandBatch:
    """As it was written. An empty log ends with a batch numbered 0."""
    number = log.last_number()
    return _batch_at(log, number) if number else CommandBatch(number=0, last_sequence=0, time_us=0)


def position_at(log: Log, number: int) -> Position:
    """With no hash if the log has no such record."""
    with closing(log.reader(Position(max(0, number - 1)))) as reader:
        return reader.position if number and reader.read(max_bytes=0) else Position()


def append_void(log: Log, first_batch: int, *, operator: str, reason: str, forced: bool) -> int:
    """Void every batch from this one on, and give the new record's number.

    The caller must have made sure that none of them has events.
    """
    with closing(log.writer()) as writer:
        last = last_batch(log)
        if not max(last.last_answered, last.last_void) < first_batch <= last.number:
            raise LogError(f"batch {first_batch} was answered or voided, or is not in the log")
        draft = Draft(last.last_sequence, last.time_us)
        draft.add_note(VoidBatches(first_batch, last.last_void, reason, forced, operator=operator))
        batch = draft.seal(last.number + 1)
        batch.last_answered, batch.last_void = last.last_answered, batch.number
        return writer.append(batch.encode())


def _batch_at(log: Log, number: int) -> CommandBatch:
    with closing(log.reader(Position(number - 1))) as reader:
        if records := reader.read(max_bytes=0):
            return CommandBatch.decode(records[0].payload)
    raise LogDamaged(f"the command log has no batch {number}")


def _void_at(log: Log, number: int) -> VoidBatches:
    match read_notes(_batch_at(log, number).notes):
        case [(_, VoidBatches() as void)] if void.previous_void < number:
            return void
    raise LogDamaged(f"batch {number} is named as a void, and is not one")


def _blanked(batch: CommandBatch) -> CommandBatch:
    """Each command keeps its sequence number, so there is no gap and no order id is used again."""
    draft = Draft(batch.last_sequence - len(batch.commands) // COMMAND_BYTES, batch.time_us)
    while draft.last_sequence < batch.last_sequence:
        draft.add_note(Voided())
    # In no term, so that a sequencer that still waits for it takes nothing in it for carried out.
    return draft.seal(batch.number)
