import select
from contextlib import closing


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
