"""What a crash may leave is repaired, and anything else is reported."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest
from zlib_ng.zlib_ng import crc32

from streams.file_log import FileLog
from streams.log import LogDamaged, LogError, Position
from streams.segment import (
    RECORD_HEADER_BYTES,
    SEGMENT_HEADER_BYTES,
    Segment,
    extend_chain,
    pack_record_header,
)
from tests.fuzz.cases import cases
from tests.streams.helpers import drain, fill, numbers, payload, read_all, up_to

either_kind = pytest.mark.parametrize("durable", [True, False])
RECORD_BYTES = RECORD_HEADER_BYTES + len(payload(1))


def offset_of(number):
    return SEGMENT_HEADER_BYTES + (number - 1) * RECORD_BYTES


def segments(log):
    return sorted(log.directory.glob("*.log"))


def contents(log):
    return {path: path.read_bytes() for path in log.directory.iterdir() if path.is_file()}


def restore(files):
    for path, content in files.items():
        path.write_bytes(content)


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def crashed(log, synced, unsynced):
    """A copy of the log as its writer would leave it if killed. Each record is synced alone."""
    copy = replace(log, directory=log.directory.with_name("crashed"))
    with closing(log.writer()) as writer:
        for number in up_to(synced + unsynced):
            writer.append(payload(number))
            if number <= synced:
                writer.sync()
            if number <= synced or not log.durable:
                writer.publish()
        shutil.copytree(log.directory, copy.directory)
    return copy


def assert_recovers(log, last_number):
    with closing(log.reader()) as early_reader:
        assert numbers(drain(early_reader)) == up_to(last_number)
        assert log.last_number() == last_number
        fill(log, 1)
        assert numbers(drain(early_reader)) == [last_number + 1]
    assert numbers(read_all(log)) == up_to(last_number + 1)


def assert_reader_stops(log, number, match):
    records = []
    with closing(log.reader()) as reader, pytest.raises(LogError, match=match):  # noqa: PT012
        while batch := reader.read():
            records += batch
    assert numbers(records) == up_to(number - 1)


def assert_writer_refuses(log, match):
    before = contents(log)
    with pytest.raises(LogError, match=match):
        log.writer()
    assert contents(log) == before


@either_kind
def test_an_unsynced_tail_cut_at_any_byte_keeps_its_whole_records(tmp_path, durable):
    log = crashed(FileLog(tmp_path / "log", durable=durable), synced=2, unsynced=2)
    (segment,) = segments(log)
    files = contents(log)
    for size in range(offset_of(3), offset_of(5) + 1):
        restore(files | {segment: files[segment][:size]})
        assert_recovers(log, (size - SEGMENT_HEADER_BYTES) // RECORD_BYTES)


@either_kind
def test_a_synced_log_cut_at_any_byte_is_damaged(tmp_path, durable):
    log = FileLog(tmp_path, durable=durable)
    fill(log, 2)
    (segment,) = segments(log)
    whole = segment.read_bytes()
    for size in range(len(whole)):
        segment.write_bytes(whole[:size])
        number = 1 + (size >= offset_of(2))
        assert_reader_stops(log, number, f"record {number}:")
        assert_writer_refuses(log, f"record {number}:")


@either_kind
def test_a_flipped_bit_in_any_synced_byte_is_reported_with_its_place(tmp_path, durable):
    log = FileLog(tmp_path, durable=durable)
    fill(log, 3)
    (segment,) = segments(log)
    whole = segment.read_bytes()
    for offset, byte in enumerate(whole):
        overwrite(segment, offset, bytes([byte ^ 1 << offset % 8]))
        number = max(1, (offset - SEGMENT_HEADER_BYTES) // RECORD_BYTES + 1)
        place = f"{segment}: byte {offset_of(number)}, record {number}:"
        match = place if offset >= SEGMENT_HEADER_BYTES else str(segment)
        assert_reader_stops(log, number, match)
        assert_writer_refuses(log, match)
        segment.write_bytes(whole)


@either_kind
@pytest.mark.parametrize("fate", ["stale", "lost", "empty", "garbled"])
def test_no_record_depends_on_the_published_file(tmp_path, durable, fate):
    log = FileLog(tmp_path, durable=durable, segment_bytes=500)
    published = tmp_path / "published"
    fill(log, 2)
    stale = published.read_bytes()
    fill(log, 9)
    published.unlink()
    if fate != "lost":
        published.write_bytes({"stale": stale, "empty": b"", "garbled": stale[::-1]}[fate])
    assert_recovers(log, 11)


@either_kind
def test_later_records_prove_damage_when_the_published_file_is_lost(tmp_path, durable):
    log = crashed(FileLog(tmp_path / "log", durable=durable), synced=3, unsynced=0)
    (log.directory / "published").unlink()
    overwrite(segments(log)[0], offset_of(2), bytes(RECORD_BYTES))
    assert_reader_stops(log, 2, "record 2:")
    assert_writer_refuses(log, "record 2:")


@either_kind
def test_a_hole_followed_by_records_of_the_same_unfinished_sync_is_a_torn_tail(tmp_path, durable):
    log = crashed(FileLog(tmp_path / "log", durable=durable), synced=2, unsynced=3)
    overwrite(segments(log)[0], offset_of(4), bytes(20))
    assert_recovers(log, 3)


def test_a_log_that_is_not_durable_may_lose_its_tail_across_segments(tmp_path):
    log = crashed(FileLog(tmp_path / "log", durable=False, segment_bytes=500), synced=1, unsynced=6)
    first, _second = segments(log)
    overwrite(first, offset_of(3), bytes(20))
    assert_recovers(log, 2)
    assert segments(log) == [first]


@either_kind
@pytest.mark.parametrize(("index", "number"), [(0, 1), (1, 5), (2, 9), (3, 13)])
def test_a_missing_segment_is_reported(tmp_path, durable, index, number):
    log = FileLog(tmp_path, durable=durable, segment_bytes=500)
    fill(log, 14)
    segments(log)[index].unlink()
    assert_reader_stops(log, number, f"record {number}: .*missing")
    assert_writer_refuses(log, "missing")


def test_a_log_with_no_segments_left_is_not_taken_for_a_new_one(tmp_path):
    log = FileLog(tmp_path, durable=True)
    fill(log, 1)
    segments(log)[0].unlink()
    assert_reader_stops(log, 1, "missing")
    assert_writer_refuses(log, "missing")


@pytest.mark.parametrize(("rehash", "caught_at"), [(False, 2), (True, 3)])
def test_an_edit_with_fresh_checksums_breaks_the_chain(tmp_path, rehash, caught_at):
    log = FileLog(tmp_path, durable=True)
    fill(log, 3)
    with closing(log.reader()) as reader:
        reader.read(max_bytes=2 * RECORD_BYTES)
        checkpoint = reader.position
    forged = payload(7)
    with closing(Segment(tmp_path, 1, True, "r+b")) as segment:
        header = segment.record_header_at(offset_of(2))._replace(payload_checksum=crc32(forged))
        if rehash:
            header = header._replace(chain_hash=extend_chain(header.previous_hash, forged))
        segment.write(offset_of(2), pack_record_header(header), forged)
    with pytest.raises(LogDamaged, match=f"record {caught_at}: .*hash chain"):
        read_all(log)
    assert_writer_refuses(log, "hash chain")
    if rehash:
        with pytest.raises(LogDamaged, match=r"record 2: .*hash"):
            read_all(log, checkpoint)


def test_a_position_from_another_log_is_refused(tmp_path):
    log = FileLog(tmp_path, durable=True)
    fill(log, 2)
    with pytest.raises(LogDamaged, match=r"record 2: .*hash"):
        read_all(log, Position(2, b"x" * 32))


@pytest.mark.fuzz
@either_kind
def test_fuzzed_files_give_every_synced_record_or_an_error(tmp_path, durable):
    log = crashed(FileLog(tmp_path / "log", durable=durable, segment_bytes=700), 7, unsynced=4)
    files = contents(log)
    outcomes = set()
    for chance in cases(300):
        path = chance.choice([*segments(log), log.directory / "published"])
        content = bytearray(files[path])
        start, source = (chance.randrange(min(len(content), 900)) for _ in range(2))
        size = chance.choice([1, 8, RECORD_BYTES, 400])
        noise = chance.choice([b"", bytes(size), chance.randbytes(size), content[source:][:size]])
        content[start : start + chance.choice([0, size])] = noise
        restore(files | {path: content})
        try:
            found = numbers(read_all(log))
        except LogError:
            outcomes.add("reported")
        else:
            outcomes.add("whole" if len(found) == 11 else "cut")
            assert found == up_to(max(7, len(found)))
            with closing(log.writer()) as writer:
                assert writer.last_number == len(found)
        restore(files)
    assert outcomes == {"reported", "whole", "cut"}
