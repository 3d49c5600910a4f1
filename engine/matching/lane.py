"""The state of one matching operator: the books of the markets in its lane.

Each market has its own book and belongs to one lane. Bytewax keys on the lane and not the market,
as it charges for every key that a batch touches.
"""

from typing import Final, final

from msgspec import msgpack
from mypy_extensions import i64

from engine.matching.auction import uncross
from engine.matching.book import Book
from engine.matching.changing import change_order
from engine.matching.dealer import follow_desk
from engine.matching.perpetual import follow_mark
from engine.matching.placing import place
from engine.matching.saving import restore_book, save_book
from engine.matching.tape import Tape
from engine.records import Matched, Part, SavedLane
from engine.table import Table
from schemas.batches import CommandBatch
from schemas.codes import Action, Phase
from schemas.markets import Catalog
from schemas.note_codec import read_note
from schemas.notes import ListMarket, Note
from schemas.perpetual_notes import SetMark
from schemas.rows import CommandCursor
from schemas.snapshot import SnapshotError, seal, unseal

LANE_COUNT: Final = 4
_SNAPSHOT_VERSION: Final = 1


def split(batch: CommandBatch) -> list[Part]:
    """Address a batch to each lane that has work in it. Every batch goes to at least one."""
    busy_lanes: i64 = 0
    command = CommandCursor(batch.commands)
    while command.advance():
        if command.market:
            busy_lanes |= 1 << (command.market % LANE_COUNT)
    lanes = [lane for lane in range(LANE_COUNT) if busy_lanes >> lane & 1] or [0]
    return [Part(batch, lane, len(lanes)) for lane in lanes]


@final
class Lane:
    def __init__(self, snapshot: bytes | None = None) -> None:
        self._books: Final[Table[Book]] = Table()
        self._catalog: Final = Catalog()
        self._tape: Final = Tape()
        self._number = 0
        if snapshot is not None:
            saved = msgpack.decode(unseal(_SNAPSHOT_VERSION, snapshot), type=SavedLane)
            self._number = saved.number
            for book in saved.books:
                self._catalog.add(book.market)
                self._books.add(restore_book(book, self._tape))

    def process(self, part: Part) -> list[Matched]:
        """Carry out this lane's commands. Always gives one result."""
        lane: i64 = part.lane
        command, notes = CommandCursor(part.batch.commands), part.batch.notes
        while command.advance():
            market = command.market
            if market % LANE_COUNT == lane and market != 0:
                self._tape.begin(command)
                self._carry_out(command, notes)
        previous_number, self._number = self._number, part.batch.number
        orders, matches, deltas = self._tape.drain()
        return [Matched(part, previous_number, orders, matches, deltas)]

    def snapshot(self) -> bytes:
        saved = SavedLane(self._number, [save_book(book) for book in self._books.values()])
        return seal(_SNAPSHOT_VERSION, msgpack.encode(saved))

    def _carry_out(self, command: CommandCursor, notes: bytes) -> None:
        book, action = self._books.get(command.market), command.action
        if action == Action.NOTE:
            self._configure(book, read_note(notes, command.note_at))
        elif book is None:
            raise SnapshotError(f"the lane has no book for market {command.market}")
        elif action == Action.PLACE:
            place(book, command, notes)
        else:
            change_order(book, command)

    def _configure(self, book: Book | None, note: Note) -> None:
        market = self._catalog.apply(note)
        if book is None:
            if market is None or type(note) is not ListMarket:
                raise SnapshotError(f"the lane has no book for {note}")
            self._books.add(Book(market, self._tape))
            return
        book.market = market or book.market
        if type(note) is SetMark:
            book.mark_ticks = note.mark_ticks
        if book.market.is_dealer:
            follow_desk(book, note)
        if book.market.is_perpetual:
            follow_mark(book)
        elif book.market.phase == Phase.TRADING:
            uncross(book)
