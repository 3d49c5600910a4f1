"""Reads the log once, replays it, and shows each stretch to every check."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from io import BytesIO

import polars as pl
from msgspec import Struct

from engine.ledger.settlement import Settlement
from engine.matching.lane import LANE_COUNT, Lane, split
from schemas.batches import CommandBatch, EventBatch, UnknownFormatError
from streams.commands import BatchFailedError, Voids, position_at
from streams.log import LogError, Position
from tapeline.audit.check import CannotCheckError, Check, Scope, Stretch
from tapeline.audit.desk import DeskBooks
from tapeline.audit.events import StoredEvents
from tapeline.audit.head import head_text
from tapeline.audit.money import Holds, Journal, Positions
from tapeline.audit.report import Difference, Outcome, Report, Result
from tapeline.audit.solvency import Solvency
from tapeline.audit.tables import Tables
from tapeline.folder import DataFolder
from tapeline.venue import recall_venue

CHECKS: list[type[Check]] = [StoredEvents, Journal, Holds, Positions, DeskBooks, Tables]
STRETCH_BYTES = 4 << 20  # Of commands.


class Bookmark(Struct, frozen=True):
    """Where an audit ended, for another to go on from. `Bookmark()` is the log's start."""

    position: Position = Position()
    sequence: int = 0
    settlement: bytes | None = None
    lanes: tuple[bytes | None, ...] = (None,) * LANE_COUNT
    memory: dict[str, bytes] = {}


class Audit:
    """One run, up to `last_batch`. It changes no log, table or cache of the exchange."""

    def __init__(
        self,
        folder: DataFolder,
        start: Bookmark,
        last_batch: int,
        *,
        is_running: bool,
        is_scheduled: bool = False,
    ) -> None:
        memory = {name: pl.read_ipc(BytesIO(frame)) for name, frame in start.memory.items()}
        self._scope = Scope(
            folder, is_running, start.position.number, last_batch, memory, is_scheduled
        )
        self._position, self._sequence = start.position, start.sequence
        self._settlement = Settlement(start.settlement)
        self._lanes = [Lane(saved) for saved in start.lanes]

    def run(self, report_progress: Callable[[float], None] = lambda _: None) -> Report:
        chain = Result("chain", "passed", [], "")
        tallies = [_Tally(check) for check in self._checks()]
        try:
            for stretch in self._stretches():
                for tally in tallies:
                    tally.take(tally.check.follow, stretch)
                report_progress(stretch.events[-1].number / self._scope.last_batch)
            for tally in tallies:
                tally.take(tally.check.finish)
        except (LogError, UnknownFormatError, OSError) as error:
            chain = self._failure(error)
            for tally in tallies:
                tally.give_up(f"the log was replayed only to sequence {self._sequence}")
        finally:
            for tally in tallies:
                tally.check.close()
        results = [chain, *(tally.result() for tally in tallies)]
        return Report(worst(results), head_text(self._position), self._sequence, results)

    def bookmark(self) -> Bookmark:
        memory = self._scope.memory
        return Bookmark(
            self._position,
            self._sequence,
            self._settlement.snapshot(),
            tuple(lane.snapshot() for lane in self._lanes),
            {name: frame.write_ipc(None).getvalue() for name, frame in memory.items()},
        )

    def _checks(self) -> Iterator[Check]:
        yield from (kind(self._scope) for kind in CHECKS)
        yield Solvency(self._scope, self._settlement.ledger, self._sequence)
        if settings := recall_venue(self._scope.folder):
            from tapeline.audit.venue import Venue  # Most exchanges need no HTTP client here.

            yield Venue(self._scope, settings)

    def _stretches(self) -> Iterator[Stretch]:
        """The reader checks each record's checksums and hash, and where it starts from."""
        log, last = self._scope.folder.commands, self._scope.last_batch
        voids = Voids(log)
        with closing(log.reader(self._position)) as reader:
            while records := [each for each in reader.read(STRETCH_BYTES) if each.number <= last]:
                stretch = self._replay([voids.decode(record) for record in records])
                is_past = reader.position.number > last
                self._position = position_at(log, last) if is_past else reader.position
                self._sequence = stretch.events[-1].last_sequence
                yield stretch
        if log.last_number() < last:
            raise LogError(f"the command log ends before batch {last}")

    def _replay(self, commands: list[CommandBatch]) -> Stretch:
        ledger = self._settlement.ledger
        markets = ledger.catalog.specs()
        marks_ticks = {mark.market: mark.mark_ticks for mark in ledger.futures.marks()}
        events: list[EventBatch] = []
        for batch in commands:
            try:
                for part in split(batch):
                    for matched in self._lanes[part.lane].process(part):
                        events += self._settlement.process(matched)
            except UnknownFormatError:
                raise
            except Exception as error:
                raise BatchFailedError(batch.number, error) from error
        return Stretch(commands, events, self._sequence, markets, marks_ticks, ledger.catalog)

    def _failure(self, error: Exception) -> Result:
        if isinstance(error, OSError):
            return Result("chain", "incomplete", [], str(error))
        # The fault may have been met out of turn, so walk up to it.
        sequence, log = self._sequence, self._scope.folder.commands
        failing = error.number if isinstance(error, BatchFailedError) else 0
        try:
            with closing(log.reader(self._position)) as reader:
                while (records := reader.read(max_bytes=0)) and records[0].number != failing:
                    sequence = CommandBatch.decode(records[0].payload).last_sequence
        except (LogError, UnknownFormatError) as first:
            error = first
        return Result("chain", "differs", [Difference(sequence + 1, "commands", str(error))], "")


def worst(results: list[Result]) -> Outcome:
    outcomes = {result.outcome for result in results}
    if "differs" in outcomes:
        return "differs"
    return "incomplete" if "incomplete" in outcomes else "passed"


class _Tally(Struct):
    check: Check
    firsts: dict[str, Difference] = {}  # By place.
    obstacle: str = ""

    def take(self, step: Callable[..., Iterable[Difference]], *arguments: Stretch) -> None:
        if self.obstacle:
            return
        try:
            for found in step(*arguments):
                first = self.firsts.get(found.place)
                if first is None or found.sequence < first.sequence:
                    self.firsts[found.place] = found
        except (CannotCheckError, OSError, pl.exceptions.PolarsError) as error:
            self.give_up(str(error))

    def give_up(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle

    def result(self) -> Result:
        differences = sorted(self.firsts.values(), key=lambda each: each.sequence)
        outcome: Outcome = "differs" if differences else "incomplete" if self.obstacle else "passed"
        check, remark = self.check, self.obstacle or self.check.remark
        return Result(check.name, outcome, differences, remark, check.notices, check.figures)
