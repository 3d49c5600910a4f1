"""A sink for a flow that runs more than once, with each copy making the same records."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from bytewax.outputs import StatefulSinkPartition

from streams.dataflow import LogSink, save_number
from streams.log import (
    Log,
    LogDiverged,
    LogGap,
    LogLocked,
    LogReader,
    LogWriter,
    Position,
    Record,
)

PATIENCE_S = 0.5

logger = logging.getLogger(__name__)


@dataclass
class StandbySink(LogSink):
    """Compares each record with the log's, and starts writing once one fails to appear there.

    It holds up its flow while it waits, so it keeps no backlog, and no snapshot is ahead of the
    log. While the log cannot be written it keeps trying, until `stop()` is true.
    """

    stop: Callable[[], bool] | None = None
    patience_s: float = PATIENCE_S
    on_writing: Callable[[bool], None] = lambda _: None  # Told when it starts, and stops.

    def _resume(self, number: int) -> "_Checking":
        return _Checking(self, number)


class _Checking(StatefulSinkPartition[Record, bytes]):
    def __init__(self, sink: StandbySink, number: int) -> None:
        self._sink = sink
        self._log: Log = sink.log
        self._number = number
        self._writer: LogWriter | None = None
        self._reader: LogReader | None = None
        self._stored: deque[Record] = deque()  # What is left of one read.

    def write_batch(self, values: list[Record]) -> None:
        made = deque(values)
        while made:
            try:
                if self._writer is not None:
                    self._write(self._writer, made)
                elif not self._compare(made):
                    self._take_over(made[0].number)
            except (OSError, LogLocked) as error:
                if self._sink.stop and self._sink.stop():
                    raise
                logger.warning("standing by, as the log cannot be written: %s", error)
                with suppress(OSError):
                    self.close()
                time.sleep(self._sink.patience_s)
        self._number = values[-1].number if values else self._number
        self._sink.progress.number = self._number

    def _write(self, writer: LogWriter, made: deque[Record]) -> None:
        for record in made:
            writer.append(record.payload)
        writer.publish()
        writer.sync()  # No later record may come to bring a failure to light.
        made.clear()
        if writer.is_trailing:
            logger.warning("standing by: another process wrote record %d first", writer.last_number)
            self.close()

    def _compare(self, made: deque[Record]) -> bool:
        """False if the first of these records does not appear in time."""
        reader = self._reader = self._reader or self._log.reader(Position(made[0].number - 1))
        deadline_s = time.monotonic() + self._sink.patience_s
        while not self._stored:
            self._stored.extend(reader.read())
            if not self._stored:
                if (left_s := deadline_s - time.monotonic()) <= 0:
                    return False
                reader.wait(left_s)
        if self._stored.popleft() != (record := made.popleft()):
            difference = f"record {record.number}, made again, differs from the log's"
            logger.error(difference)  # In a cluster, Bytewax may drop the exception.
            raise LogDiverged(difference)
        return True

    def _take_over(self, number: int) -> None:
        if self._log.last_number() >= number:  # Only the reader is late.
            return
        writer = self._log.writer()
        last_number = writer.last_number
        if last_number == number - 1:
            logger.warning("taking over: nobody has written record %d", number)
            self.close()
            self._writer = writer
            self._sink.on_writing(True)
            return
        writer.close()
        if last_number < number:
            raise LogGap(f"got record {number}, but the log ends at {last_number}")

    def snapshot(self) -> bytes:
        return save_number(self._number)

    def close(self) -> None:
        reader, writer, self._reader, self._writer = self._reader, self._writer, None, None
        self._stored.clear()
        self._sink.on_writing(False)
        if reader is not None:
            reader.close()
        if writer is not None:
            writer.close()
