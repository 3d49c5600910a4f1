import select
from contextlib import closing

from streams.kafka_chain import Anchor, encode
from streams.segment import extend_chain


def payload(number, size=40):
    return (b"<%d>" % number).ljust(size, bytes([number % 251 + 1]))


def fill(log, count, size=40):
    """Add `count` records through a new writer, each published alone."""
    with closing(log.writer()) as writer:
        for _ in range(count):
            writer.append(payload(writer.last_number + 1, size))
            writer.publish()


def drain(reader):
    records = []
    while batch := reader.read():
        records += batch
    return records


def follow(reader, count):
    """The next `count` records or more, each announced by the descriptor."""
    records = []
    while len(records) < count:
        assert select.select([reader], [], [], 30)[0]
        records += reader.read()
    return records


def read_all(log, after=None):
    with closing(log.reader(after)) as reader:
        return drain(reader)


def numbers(records, size=40):
    """The records' numbers, having checked that each has the payload that `fill` gives it."""
    assert [record.payload for record in records] == [payload(r.number, size) for r in records]
    return [record.number for record in records]


def up_to(last, first=1):
    return list(range(first, last + 1))


def messages_of(payloads, anchor=Anchor()):  # noqa: B008
    """What a writer sends for these records, if it hears nothing after the anchor."""
    messages, previous_hash = [], anchor.chain_hash
    for number, each in enumerate(payloads, anchor.number + 1):
        chain_hash = extend_chain(previous_hash, each)
        messages += encode(number, previous_hash, chain_hash, each, anchor)
        previous_hash = chain_hash
    return messages
