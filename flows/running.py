"""Starts a flow, and turns Bytewax's wrapping of an error back into the error."""

import logging
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bytewax._bytewax import cluster_main, run_main
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir

from schemas.batches import UnknownFormatError
from schemas.snapshot import SnapshotError
from streams.files import check_room
from streams.log import LogDamaged, LogLocked

SNAPSHOT_INTERVAL = timedelta(seconds=10)
# A source waits for the rest of the flow only between epochs, so short ones bound memory.
_EPOCH_WITHOUT_SNAPSHOTS = timedelta(milliseconds=200)
_NOT_THE_SNAPSHOTS_FAULT = (OSError, LogDamaged, LogLocked, UnknownFormatError)
_KNOWN_FAULT = "known-fault"
# All that Bytewax says of a lost connection. It must not cost a good snapshot.
_FROM_THE_NETWORK = re.compile(r"(Send|Recv) thread panic|timely.communication|MergeQueue poisoned")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cluster:
    """The processes that run one flow together. Each listens at its own `host:port`."""

    addresses: tuple[str, ...] = ()
    process_id: int = 0  # This process's place among them.

    def __post_init__(self) -> None:
        if not 0 <= self.process_id < max(len(self.addresses), 1):
            raise ValueError(f"process {self.process_id} has no address: they count from 0")

    @property
    def has_peers(self) -> bool:
        return len(self.addresses) > 1


ALONE = Cluster()


def run(flow: Dataflow, *, workers: int = 1) -> None:
    """Run a flow from the start of its source, keeping no snapshots."""
    _run(flow, workers, ALONE, _EPOCH_WITHOUT_SNAPSHOTS, None)


def run_with_snapshots(
    flow: Dataflow,
    directory: Path,
    *,
    workers: int = 1,
    interval: timedelta | None = None,
    cluster: Cluster = ALONE,
) -> None:
    """Run a flow from its last snapshot. If that may be why it fails, run it from the start.

    Damage can surface anywhere from SQLite to our own checksums, so it is told from a real fault
    by trying without the snapshot: a real fault happens again. Then the snapshot is put back, with
    a note of the fault, so that history is not replayed for it a second time.
    """
    start = partial(_run, flow, workers, cluster, interval or SNAPSHOT_INTERVAL)
    if cluster.process_id:
        # Bytewax routes state to wherever its partition is. With the only one at the first
        # process, the others may come and go.
        with TemporaryDirectory() as no_partitions:
            return start(RecoveryConfig(Path(no_partitions)))
    suspect = directory.with_suffix(".suspect")
    shutil.rmtree(suspect, ignore_errors=True)  # Left by a run that was killed.
    if not directory.exists():
        return _run_afresh(start, directory)
    try:
        with _blaming_a_full_disk(directory):
            _check_database(directory)
            return start(RecoveryConfig(directory))
    except _NOT_THE_SNAPSHOTS_FAULT:
        raise
    except Exception as error:
        fault, note = repr(error).encode(), directory / _KNOWN_FAULT
        if note.exists() and note.read_bytes() == fault:
            raise
        logger.warning("rebuilding %s from the log, without its snapshot: %s", flow.flow_id, error)
    directory.rename(suspect)
    try:
        return _run_afresh(start, directory)
    except Exception as error:
        if repr(error).encode() == fault:
            shutil.rmtree(directory)
            suspect.rename(directory)
            note.write_bytes(fault)
        raise
    finally:
        shutil.rmtree(suspect, ignore_errors=True)


def _run_afresh(start: Callable[[RecoveryConfig], None], directory: Path) -> None:
    directory.mkdir(mode=0o700, parents=True)
    try:
        with _blaming_a_full_disk(directory):
            init_db_dir(directory, 1)
            start(RecoveryConfig(directory))
    except _NOT_THE_SNAPSHOTS_FAULT:
        raise
    except Exception as error:  # It read no snapshot, so none is to blame.
        (directory / _KNOWN_FAULT).write_bytes(repr(error).encode())
        raise


def _check_database(directory: Path) -> None:
    """Bytewax waits for ever on one that lacks its partition, as an empty file does."""
    with closing(sqlite3.connect(directory / "part-0.sqlite3")) as database:
        if database.execute("SELECT part_index, part_count FROM parts").fetchall() != [(0, 1)]:
            raise SnapshotError("its database has no partition")


@contextmanager
def _blaming_a_full_disk(directory: Path) -> Iterator[None]:
    """Bytewax panics alike for damage and for a full disk, which must not cost a good snapshot."""
    try:
        yield
    except _NOT_THE_SNAPSHOTS_FAULT:
        raise
    except BaseException:
        check_room(directory)
        raise


def _run(
    flow: Dataflow,
    workers: int,
    cluster: Cluster,
    epoch: timedelta,
    recovery: RecoveryConfig | None,
) -> None:
    # Not `cli_main`, which an environment variable can make listen on every address.
    try:
        if workers == 1 and not cluster.has_peers:
            run_main(flow, epoch_interval=epoch, recovery_config=recovery)
        else:
            cluster_main(
                flow,
                list(cluster.addresses) if cluster.has_peers else [],
                cluster.process_id,
                epoch_interval=epoch,
                recovery_config=recovery,
                worker_count_per_proc=workers,
            )
    except BaseException as wrapped:  # A Rust panic is no `Exception`.
        if cluster.has_peers and _FROM_THE_NETWORK.search(str(wrapped)):
            raise ConnectionError(
                f"the cluster at {', '.join(cluster.addresses)} lost a process, or could not form. "
                "If that repeats, run its first process alone to see why"
            ) from wrapped
        error = wrapped
        while type(error).__module__.startswith("bytewax") and error.__cause__:
            error = error.__cause__
        raise error from error.__cause__
