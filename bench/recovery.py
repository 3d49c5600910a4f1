"""Restarts with many resting orders."""

import shutil
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.commands import command_batches
from bench.measure import report
from bench.order_flow import Flow, resting
from bench.served import serving
from bench.settings import ROUNDS, with_a_tenth
from flows.checkpoint import load_view
from tapeline.folder import DataFolder

SIZE = 1_000_000


def run() -> None:
    for size in with_a_tenth(SIZE):
        restart(resting(size))


def restart(flow: Flow) -> None:
    """From the command `tapeline serve` until it takes orders."""
    with TemporaryDirectory() as scratch:
        folder = DataFolder(Path(scratch) / "data")
        fill(folder, flow)
        seconds = median(_seconds_to_start(folder) for _ in range(ROUNDS))
        view = load_view(folder.gateway_checkpoint)
    assert sum(len(orders.by_id) for orders in view.orders.values()) == flow.size
    report("Restart", flow.name, f"{seconds:.2f} s", "", "", "under 3 s", seconds < 3)


def fill(folder: DataFolder, flow: Flow) -> None:
    """Put this flow in place of a new exchange's history, and let it make its snapshots."""
    _seconds_to_start(folder)
    for path in folder.root.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
    opening, batches = command_batches(flow)
    with closing(folder.commands.writer()) as writer:
        for batch in opening + batches:
            writer.append(batch.encode())
    _seconds_to_start(folder)


def _seconds_to_start(folder: DataFolder) -> float:
    start = time.perf_counter()
    with serving(folder):
        return time.perf_counter() - start
