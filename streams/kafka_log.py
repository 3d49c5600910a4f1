"""The `Log` as a topic on a Kafka broker. docs/log.md gives its format and guarantees."""

import threading

from streams.broker import Broker
from streams.kafka_chain import Anchor
from streams.kafka_partition import Partition
from streams.kafka_reader import KafkaReader
from streams.kafka_writer import KafkaWriter
from streams.log import LogDamaged, LogReader, LogWriter, Position


class KafkaLog:
    """A durable log's `publish` waits until its records are accepted. Otherwise only `sync` does.

    Keep the object: it holds a connection and the last end seen, which make `last_number` cheap.
    """

    def __init__(self, broker: Broker, name: str, *, durable: bool) -> None:
        self.broker = broker
        self.name = name
        self.durable = durable
        self._lock = threading.Lock()
        self._partition: Partition | None = None
        self._tip = Anchor()

    def writer(self) -> LogWriter:
        """Create or check the topic, and start from its end. This keeps no other writer out."""
        self.broker.prepare_topic(self.name, durable=self.durable)
        return KafkaWriter(self.broker, self.name, self.durable, self._find_tip(afresh=True))

    def reader(self, after: Position | None = None) -> LogReader:
        return KafkaReader(self.broker, self.name, after or Position())

    def last_number(self) -> int:
        return self._find_tip(afresh=False).number

    def _find_tip(self, *, afresh: bool) -> Anchor:
        with self._lock:
            self._partition = self._partition or Partition(self.broker, self.name)
            try:
                self._tip = self._partition.tip(self._tip, afresh=afresh)
            except LogDamaged:
                if not self.durable:  # It may be made again, so one report is enough.
                    self._tip = Anchor()
                raise
            return self._tip
