"""The `Log`: numbered records of opaque bytes, with one writer and any number of readers."""

# ruff: noqa: N818 (the errors are named for what happened)

from typing import Protocol

from msgspec import Struct

MAX_PAYLOAD_BYTES = 1 << 30
READ_BYTES = 1 << 20  # Small enough that a batch stays in cache from one stage to the next.


class Record(Struct, frozen=True, gc=False):
    number: int  # From 1, with no gaps.
    payload: bytes


class Position(Struct, frozen=True, gc=False):
    """Where a reader resumes. `Position()` is the start, and a number alone is enough."""

    number: int = 0  # The last record taken.
    chain_hash: bytes = b""  # That record's hash. If given, the log must agree with it.
    offset: int = 0  # Where that record was. Only a hint: a wrong one costs a search.


class LogError(Exception):
    """The log cannot be used as asked."""


class LogDamaged(LogError):
    """A record that the log should hold is missing, or is not as it was written."""


class LogLocked(LogError):
    """The log already has a writer."""


class LogSuperseded(OSError):
    """Another writer got there first, so what this one published does not all count."""


class LogGap(LogError):
    """A sink was given a record whose predecessor is not in the log."""


class LogDiverged(LogError):
    """A record that was made again differs from the one in the log."""


class LogWriter(Protocol):
    """After an `OSError` every call but `close` fails. Opening a new writer repairs the log."""

    @property
    def last_number(self) -> int:
        """The last record appended, published or not."""

    @property
    def is_trailing(self) -> bool:
        """Whether another writer's copy of the last synced record got into the log first."""

    def append(self, payload: bytes) -> int:
        """Write a record and return its number. Past `MAX_PAYLOAD_BYTES`, raise `ValueError`."""

    def publish(self) -> None:
        """Show readers what was appended, and wake them. A durable log syncs it first."""

    def sync(self) -> None:
        """Make what was published survive a power loss."""

    def close(self) -> None:
        """Sync and publish, unless the writer has failed, and make way for the next writer."""


class LogReader(Protocol):
    @property
    def position(self) -> Position:
        """The position after the last record returned."""

    def read(self, max_bytes: int = READ_BYTES) -> list[Record]:
        """Return the next published records, without waiting.

        They fit in `max_bytes`, except that the first is returned whatever its size. None means
        the log's end, until `fileno` or `wait` is called: from then on, more may be on its way.
        """

    def fileno(self) -> int:
        """A descriptor that is readable whenever `read` may have more. `read` drains it."""

    def wait(self, timeout_s: float) -> None:
        """Block until `read` may have more, or the time is up."""

    def close(self) -> None: ...


class Log(Protocol):
    def writer(self) -> LogWriter:
        """Become the one writer, repairing what a crash left unfinished."""

    def reader(self, after: Position | None = None) -> LogReader:
        """Read from the start, or after a position. A reader ahead of the log waits for it."""

    def last_number(self) -> int:
        """The last record that a new reader would get, or 0."""
