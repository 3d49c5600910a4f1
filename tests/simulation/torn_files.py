"""What the real file log keeps of unsynced records, when a power cut tears their bytes."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from streams.file_log import FileLog
from streams.segment import RECORD_HEADER_BYTES, SEGMENT_HEADER_BYTES, segment_path


def survivors(synced, unsynced, durable, random):
    """How many of the unsynced payloads recovery keeps. It must be all before the first tear."""
    ends = [SEGMENT_HEADER_BYTES + sum(RECORD_HEADER_BYTES + len(each) for each in synced)]
    for payload in unsynced:
        ends.append(ends[-1] + RECORD_HEADER_BYTES + len(payload))
    kept = random.randint(0, len(unsynced))
    first_bad = random.randrange(*ends[kept : kept + 2]) if unsynced[kept:] else ends[-1]
    with TemporaryDirectory() as folder:
        log = _crashed_log(Path(folder), synced, unsynced, durable)
        path = segment_path(log.directory, 1)
        path.write_bytes(_torn(path.read_bytes(), first_bad, random))
        log.writer().close()
        with closing(log.reader()) as reader:
            found = [bytes(each.payload) for records in iter(reader.read, []) for each in records]
    assert found == synced + unsynced[:kept], f"recovery from a tear at byte {first_bad} is wrong"
    return kept


def _crashed_log(folder, synced, unsynced, durable):
    """A copy of the files, made while their writer is at work."""
    (folder / "live").mkdir()
    with closing(FileLog(folder / "live", durable=durable).writer()) as writer:
        for payload in synced:
            writer.append(payload)
        writer.publish()
        writer.sync()
        for payload in unsynced:
            writer.append(payload)
        if not durable:
            writer.publish()
        return FileLog(shutil.copytree(folder / "live", folder / "crashed"), durable=durable)


def _torn(data, offset, random):
    """The file ends here, or some bytes are wrong while later ones reached the disk."""
    spoiled = bytes(byte ^ 0xFF for byte in data[offset : offset + random.choice([1, 512])])
    return data[:offset] + random.choice([b"", spoiled + data[offset + len(spoiled) :]])
