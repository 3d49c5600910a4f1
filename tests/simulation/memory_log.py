"""A `Log` in memory, which fails in the ways that docs/log.md says a disk can."""

import errno

from streams.log import LogLocked, Position, Record
from tests.simulation.torn_files import survivors


class MemoryLog:
    has_unsynced_writes = True

    def __init__(self, *, durable):
        self.durable = durable
        self.payloads = []
        self.published = self.synced = 0
        self.open_writer = None
        self.calls_until_failure = None  # Set it to make one later call of a writer fail.

    def writer(self):
        if self.open_writer is not None:
            raise LogLocked("the log already has a writer")
        self.fail_if_due()
        self.published = self.synced = len(self.payloads)
        self.open_writer = MemoryWriter(self)
        return self.open_writer

    def reader(self, after=None):
        return MemoryReader(self, after or Position())

    def last_number(self):
        return self.published

    def kill_writer(self):
        """What was appended survives, and the next writer will publish it."""
        self.open_writer = None

    def lose_power(self, random, counts):
        """Any part of what was not synced may survive. At times, real files decide how much."""
        self.kill_writer()
        unsynced = self.payloads[self.synced :]
        if unsynced and (self.durable or random.random() < 0.25):
            kept = survivors(self.payloads[: self.synced][-2:], unsynced, self.durable, random)
            counts[f"file of {'commands' if self.durable else 'events'} torn"] += 1
        else:
            kept = random.randint(0, len(unsynced))
        del self.payloads[self.synced + kept :]
        self.published = min(self.published, len(self.payloads))

    def fail_if_due(self):
        if self.calls_until_failure == 0:
            self.calls_until_failure = None
            raise OSError(errno.ENOSPC, "No space left on device")
        if self.calls_until_failure is not None:
            self.calls_until_failure -= 1


class MemoryWriter:
    def __init__(self, log):
        self._log = log
        self._has_failed = False
        self.last_number = len(log.payloads)

    def append(self, payload):
        self._begin()
        self._log.payloads.append(payload)
        self.last_number += 1
        return self.last_number

    def publish(self):
        self._begin()
        self._log.published = self.last_number
        if self._log.durable:
            self._log.synced = self.last_number

    def sync(self):
        self._begin()
        self._log.synced = self.last_number

    def close(self):
        if not self._has_failed:
            self._log.published = self._log.synced = self.last_number
        self._log.open_writer = None

    def _begin(self):
        assert not self._has_failed, "a writer was used after it failed"
        self._has_failed = True
        self._log.fail_if_due()
        self._has_failed = False


class MemoryReader:
    """Gives one record a read, so that its caller chooses how far to lag."""

    def __init__(self, log, after):
        self._log = log
        self.position = after

    def read(self, max_bytes=0):
        number = self.position.number + 1
        if number > self._log.published:
            return []
        self.position = Position(number)
        return [Record(number, self._log.payloads[number - 1])]

    def close(self):
        pass
