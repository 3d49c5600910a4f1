"""The file back end at work: its files, its lock, its readers' bells, and real failures."""

import errno
import os
import resource
import signal
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from streams.file_log import FileLog
from streams.log import LogError, LogLocked
from tests.streams.helpers import drain, fill, numbers, payload, read_all, up_to

either_kind = pytest.mark.parametrize("durable", [True, False])

WRITER = """
import sys
from pathlib import Path
from streams.file_log import FileLog
from tests.streams.helpers import payload

_, folder, durable, size = sys.argv
writer = FileLog(Path(folder), durable=durable == "True", segment_bytes=int(size)).writer()
try:
    while True:
        for _ in range(3):
            writer.append(payload(writer.last_number + 1, 3000))
        writer.publish()
        print(writer.last_number, flush=True)
except OSError as error:
    sys.exit(error.errno)
"""


def start_writer(log, **options):
    """A process that writes until it fails, and prints each number that it has published."""
    arguments = [str(log.directory), str(log.durable), str(log.segment_bytes)]
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, *arguments],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        **options,
    )


@pytest.fixture
def synced_files(monkeypatch):
    """The name of each file that is synced from here on."""
    names = []
    for function in ("fsync", "fdatasync"):

        def spy(descriptor, real=getattr(os, function)):  # noqa: B008
            real(descriptor)
            names.append(Path(f"/proc/self/fd/{descriptor}").readlink().name)

        monkeypatch.setattr(os, function, spy)
    return names


@either_kind
def test_segments_are_named_by_first_record_and_everything_is_private(tmp_path, durable):
    log = FileLog(tmp_path / "log", durable=durable, segment_bytes=500)
    fill(log, 9)
    assert sorted(int(path.stem) for path in log.directory.glob("*.log")) == [1, 5, 9]
    with closing(log.reader()) as reader:
        reader.fileno()
        modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o600, 0o700}


def test_an_offline_reader_changes_nothing(tmp_path):
    log = FileLog(tmp_path / "log", durable=True)
    assert read_all(log) == []
    assert not log.directory.exists()
    fill(log, 3)
    (log.directory / "published").unlink()
    (log.directory / "readers").rmdir()
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert numbers(read_all(log)) == [1, 2, 3]
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_a_second_writer_is_refused_until_the_first_closes(tmp_path):
    log = FileLog(tmp_path, durable=True)
    with closing(log.writer()), pytest.raises(LogLocked, match=str(tmp_path)):
        log.writer()
    fill(log, 1)


def test_a_log_of_the_other_kind_or_a_later_format_is_refused(tmp_path):
    log = FileLog(tmp_path, durable=True)
    fill(log, 1)
    with pytest.raises(LogError, match="durable=True"):
        FileLog(tmp_path, durable=False).writer()
    with next(tmp_path.glob("*.log")).open("r+b") as file:
        file.seek(8)
        file.write(b"\2")
    for use in (log.writer, lambda: read_all(log)):
        with pytest.raises(LogError, match="format version 2"):
            use()


@either_kind
def test_only_a_durable_log_syncs_to_publish(tmp_path, durable, synced_files):
    with closing(FileLog(tmp_path, durable=durable).writer()) as writer:
        segment = next(tmp_path.glob("*.log")).name
        assert tmp_path.name in synced_files
        writer.append(b"a")
        writer.append(b"b")
        synced_files.clear()
        writer.publish()
        assert synced_files == ([segment] if durable else [])
        writer.sync()
        assert synced_files == [segment, "published"]


def test_an_offline_reader_syncs_what_the_writer_may_not_have(tmp_path, synced_files):
    log = FileLog(tmp_path, durable=True)
    fill(log, 2)
    (tmp_path / "published").unlink()
    synced_files.clear()
    assert numbers(read_all(log)) == [1, 2]
    assert synced_files == [next(tmp_path.glob("*.log")).name]


def test_opening_reads_no_old_segment(tmp_path):
    log = FileLog(tmp_path, durable=True, segment_bytes=500)
    fill(log, 20)
    for old in sorted(tmp_path.glob("*.log"))[:-2]:
        old.write_bytes(b"")
    fill(log, 1)
    assert log.last_number() == 21


def test_dead_and_sleeping_readers_do_not_hold_up_the_writer(tmp_path):
    log = FileLog(tmp_path, durable=False)
    with closing(log.reader()) as sleeper, closing(log.writer()) as writer:
        os.write(sleeper.fileno(), bytes(1 << 20))  # As if it had missed a bellful of rings.
        os.mkfifo(tmp_path / "readers" / "dead.fifo")
        writer.append(payload(1))
        writer.publish()
        assert len(list((tmp_path / "readers").iterdir())) == 1
        assert numbers(sleeper.read()) == [1]
    assert list((tmp_path / "readers").iterdir()) == []


@either_kind
def test_kill_9_loses_nothing_published_and_strands_no_reader(tmp_path, durable):
    log = FileLog(tmp_path, durable=durable, segment_bytes=50_000)
    records = []
    with closing(log.reader()) as reader:
        for more in (5, 23, 40, 71):
            with start_writer(log) as process:
                target = int(process.stdout.readline()) + more
                while len(records) < target:
                    reader.wait(600)  # Only a ring ends this before the test's time limit.
                    records += reader.read()
                process.send_signal(signal.SIGKILL)
                published = max(map(int, process.stdout.read().split()), default=0)
            offline = numbers(read_all(log), 3000)
            assert len(offline) == log.last_number() >= max(published, len(records))
        with closing(log.writer()) as writer:
            assert numbers(records + drain(reader), 3000) == offline == up_to(writer.last_number)


@either_kind
def test_a_full_disk_stops_the_writer_and_the_next_one_repairs(tmp_path, durable):
    log = FileLog(tmp_path, durable=durable)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    with start_writer(log, preexec_fn=limit_file_size) as process:
        published = int(process.stdout.read().split()[-1])
    assert process.returncode == errno.EFBIG
    kept = log.last_number()
    assert published <= kept < published + 3
    fill(log, 2, size=3000)
    assert numbers(read_all(log), 3000) == up_to(kept + 2)


def test_after_a_failed_sync_nothing_is_published_and_the_writer_stays_failed(
    tmp_path, monkeypatch
):
    def fail(descriptor):
        raise OSError(errno.EIO, "bad disk")

    log = FileLog(tmp_path, durable=True)
    with closing(log.writer()) as writer:
        writer.append(payload(1))
        with monkeypatch.context() as patch:
            patch.setattr(os, "fdatasync", fail)
            with pytest.raises(OSError, match="bad disk"):
                writer.publish()
        for call in (writer.publish, writer.sync, lambda: writer.append(b"")):
            with pytest.raises(OSError, match="has failed"):
                call()
        assert (log.last_number(), read_all(log)) == (0, [])
    fill(log, 1)
    assert numbers(read_all(log)) == [1, 2]


def zeroing(folder, monkeypatch, sizes):
    """The length of each write of zeros, and how many small records went past the file's end."""
    zeros, growing = [], []

    def spy(descriptor, parts, offset, real=os.pwritev):
        if len(parts) == 1:
            zeros.append(len(parts[0]))
        elif len(parts[1]) < 1000:
            growing.append(offset + sum(map(len, parts)) > os.fstat(descriptor).st_size)
        return real(descriptor, parts, offset)

    log = FileLog(folder, durable=True)
    with closing(log.writer()) as writer:
        monkeypatch.setattr(os, "pwritev", spy)
        for size in sizes:
            writer.append(b"x" * size)
    assert [len(record.payload) for record in read_all(log)] == sizes
    return zeros, sum(growing)


def test_small_records_land_on_zeros_that_are_seldom_written(tmp_path, monkeypatch):
    pick = Random(1)
    sizes = [pick.randrange(100, 500) for _ in range(20_000)]
    zeros, growing = zeroing(tmp_path, monkeypatch, sizes)
    assert len(zeros) <= 6
    assert growing == 0


@pytest.mark.parametrize("large_bytes", [64 << 10, 300 << 10, 2 << 20])
def test_small_records_among_large_ones_cost_few_zeros(tmp_path, monkeypatch, large_bytes):
    sizes = [300, large_bytes] * ((16 << 20) // large_bytes)
    zeros, _ = zeroing(tmp_path, monkeypatch, sizes)
    assert sum(zeros) < sum(sizes) // 20


def test_zeroing_resumes_after_large_records(tmp_path, monkeypatch):
    zeros, growing = zeroing(tmp_path, monkeypatch, [300, 2 << 20] * 3 + [300] * 10_000)
    assert len(zeros) <= 6
    assert growing < 200
