"""The writer of a file log."""

import errno
import fcntl
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from io import FileIO
from pathlib import Path

from zlib_ng.zlib_ng import crc32

from streams.doorbell import Ringer
from streams.log import MAX_PAYLOAD_BYTES, LogLocked, Position
from streams.published import Point, PointReader, PointWriter
from streams.recovery import repair
from streams.segment import (
    NO_HASH,
    SEGMENT_HEADER_BYTES,
    RecordHeader,
    Segment,
    create_segment,
    extend_chain,
    open_private,
    pack_record_header,
)

# Syncing bytes that a file already has skips the file system's journal, so a durable log writes
# zeros ahead of small records. Ahead of large ones that would only double the writing.
# Each such write holds up answers for milliseconds, so they are few and long. Small records earn
# the zeros, so that a few of them among large ones cannot keep the writer zeroing.
_LEAST_ZEROS, _MOST_ZEROS = 256 << 10, 2 << 20
_ZEROS_PER_SMALL_BYTE = 4
_SMALL_BYTES = 16 << 10
# Older ones give their memory back. The next segment then reuses it, which in a virtual machine can
# be several times as fast as taking more, and history does not crowd out the rest of the cache.
_CACHED_SEGMENTS = 3


class FileWriter:
    is_trailing = False  # The lock keeps other writers out.

    def __init__(self, directory: Path, durable: bool, segment_bytes: int) -> None:
        self._directory = directory
        self._durable = durable
        self._segment_bytes = segment_bytes
        with ExitStack() as resources:
            self._ringer = resources.enter_context(closing(Ringer(directory)))
            resources.enter_context(_lock_out_other_writers(directory))
            with closing(PointReader(directory)) as point_reader:
                tail = repair(directory, durable, point_reader.read() or Point())
            self._last = self._synced = tail.last
            self._published_number = tail.last.number
            self._end_offset = self._zeroed_offset = tail.end_offset
            self._earned_zeros = _LEAST_ZEROS
            self._segment = Segment(directory, tail.first_number, durable, "r+b")
            resources.callback(lambda: self._segment.close())
            self._background = resources.enter_context(ThreadPoolExecutor(1, "log-sync"))
            self._retiring: Future[Position] | None = None
            self._cached: deque[Path] = deque()
            self._point = resources.enter_context(closing(PointWriter(directory)))
            self._write_point()
            self._point.sync()
            self._point.vouch()
            self._ringer.ring_all()
            self._resources = resources.pop_all()
        self._usable = True

    @property
    def last_number(self) -> int:
        return self._last.number

    def append(self, payload: bytes) -> int:
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise ValueError(f"a payload of {len(payload)} bytes is over {MAX_PAYLOAD_BYTES}")
        self._begin()
        if self._end_offset - SEGMENT_HEADER_BYTES >= self._segment_bytes:
            self._roll_over()
        previous_hash = self._last.chain_hash or NO_HASH
        header = RecordHeader(
            marker=self._segment.header.marker,
            number=self._last.number + 1,
            synced_number=self._synced.number,
            payload_bytes=len(payload),
            payload_checksum=crc32(payload),
            previous_hash=previous_hash,
            chain_hash=extend_chain(previous_hash, payload) if self._durable else NO_HASH,
        )
        packed = pack_record_header(header)
        end_offset = self._end_offset + len(packed) + len(payload)
        if self._durable and len(payload) < _SMALL_BYTES:
            self._zero_ahead(end_offset)
        self._segment.write(self._end_offset, packed, payload)
        self._last = Position(header.number, header.chain_hash, self._end_offset)
        self._end_offset = end_offset
        self._usable = True
        return header.number

    def publish(self) -> None:
        self._begin()
        if self._published_number < self._last.number:
            if self._durable:
                self._sync_records()
            self._published_number = self._last.number
            self._write_point()
            self._ringer.ring_all()
        self._usable = True

    def sync(self) -> None:
        self._begin()
        self._sync_records()
        self._write_point()
        self._point.sync()
        self._usable = True

    def close(self) -> None:
        with self._resources:
            if self._usable:
                self.publish()
                self.sync()
                self._usable = False
                os.ftruncate(self._segment.descriptor, self._end_offset)

    def _begin(self) -> None:
        """Each operation marks the writer usable again only if it gets to its end."""
        if not self._usable:
            raise OSError(errno.EIO, f"the writer of {self._directory} has failed or is closed")
        self._usable = False

    def _zero_ahead(self, end_offset: int) -> None:
        """Called before writing a small record that will end at this offset."""
        self._earned_zeros += _ZEROS_PER_SMALL_BYTE * (end_offset - self._end_offset)
        if end_offset > self._zeroed_offset and self._earned_zeros >= _LEAST_ZEROS:
            zeros = bytes(min(self._earned_zeros, _MOST_ZEROS))
            self._segment.write(self._end_offset, zeros)
            self._zeroed_offset, self._earned_zeros = self._end_offset + len(zeros), 0

    def _write_point(self) -> None:
        self._point.write(Point(self._published_number, self._synced.number, self._synced.offset))

    def _sync_records(self) -> None:
        self._await_retiring()
        if self._synced.number < self._last.number:
            os.fdatasync(self._segment.descriptor)
            self._synced = self._last

    def _await_retiring(self) -> None:
        if self._retiring:
            self._synced = self._retiring.result()
            self._retiring = None

    def _roll_over(self) -> None:
        """Start the next segment, with at most the one before it unsynced, and none if durable."""
        full = self._segment
        os.ftruncate(full.descriptor, self._end_offset)
        if self._durable:
            self._sync_records()
        self._await_retiring()
        first_number = self._last.number + 1
        create_segment(
            self._directory,
            durable=self._durable,
            ordinal=full.header.ordinal + 1,
            first_number=first_number,
            synced_number=self._synced.number,
        )
        self._segment = Segment(self._directory, first_number, self._durable, "r+b")
        self._end_offset = self._zeroed_offset = SEGMENT_HEADER_BYTES
        if self._durable:
            full.close()
        else:
            self._retiring = self._background.submit(_retire, full, self._last)
            self._cached.append(full.path)
            if len(self._cached) > _CACHED_SEGMENTS:
                self._background.submit(_uncache, self._cached.popleft())


def _retire(segment: Segment, last: Position) -> Position:
    with closing(segment):
        os.fdatasync(segment.descriptor)
    return last


def _uncache(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _lock_out_other_writers(directory: Path) -> FileIO:
    lock = FileIO(directory / "writer.lock", "r+", opener=open_private)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise LogLocked(f"{directory} already has a writer") from None
    return lock
