"""A command log as a broker keeps it: with no lock, and a record counts only if it is the next."""

from tests.simulation.memory_log import MemoryLog


class ChainedLog(MemoryLog):
    has_unsynced_writes = False

    def __init__(self, random, counts):
        super().__init__(durable=True)
        self.random = random
        self.counts = counts
        self.on_the_way = []  # Writes that timed out, and may yet arrive.
        self.interruption = None  # Set it to run something in the middle of a writer's work.
        self.calls_until_interruption = 0

    def writer(self):
        self.interrupt()
        self.fail_if_due()
        return ChainedWriter(self)

    def interrupt(self):
        self.calls_until_interruption -= 1
        if self.interruption and self.calls_until_interruption < 0:
            interruption, self.interruption = self.interruption, None
            interruption()

    def offer(self, chain, payloads):
        if chain != self.payloads:
            return False
        self.payloads += payloads
        self.published = self.synced = len(self.payloads)
        return True

    def deliver_late(self):
        while self.on_the_way:
            self.counts["late write counted"] += self.offer(*self.on_the_way.pop())


class ChainedWriter:
    def __init__(self, log):
        self._log = log
        self._chain = list(log.payloads)
        self._unsent = []

    @property
    def last_number(self):
        return len(self._chain) + len(self._unsent)

    def append(self, payload):
        self._unsent.append(payload)
        return self.last_number

    def publish(self):
        log, chain, sent = self._log, self._chain, self._unsent
        self._chain, self._unsent = chain + sent, []
        log.interrupt()
        log.on_the_way.append((chain, sent))
        log.fail_if_due()
        if not log.offer(*log.on_the_way.pop()):
            log.counts["write ignored"] += 1
            if log.random.random() < 0.5:  # Nothing may depend on the writer being told.
                raise OSError("another writer's record won")

    def close(self):
        pass
