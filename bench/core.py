"""The core flow, from a command log on disk to an events log on disk, with snapshots on."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.commands import command_batches
from bench.measure import Rates, beside_liquibook, report_rates
from bench.order_flow import Flow, flows
from flows.core import run_core
from schemas.batches import CommandBatch
from tapeline.folder import DataFolder

SIZE = 2_000_000
_SHARES = {20: 0.6, 200: 0.3}  # Of the rate on one symbol, by the number of symbols.


def run() -> None:
    usual_rates = {}  # By size.
    for flow in flows(dict.fromkeys(["usual", "20-symbols", "200-symbols"], SIZE)):
        with timer(flow) as seconds:
            rates = beside_liquibook(flow, seconds)
        report_rates("Core", flow.name, rates, 2)
        if flow.shape == "usual":
            usual_rates[flow.size] = rates.ours
        elif (share := _SHARES.get(len(flow.markets))) and flow.size in usual_rates:
            rates = Rates(rates.ours, usual_rates[flow.size])
            report_rates("Core symbols", flow.name, rates, share, "1 symbol")


@contextmanager
def timer(flow: Flow) -> Iterator[Callable[[], float]]:
    """Opening the accounts is not timed. Resuming from that snapshot, and the last one, are."""
    opening, batches = command_batches(flow)
    with TemporaryDirectory() as scratch:
        prepared = DataFolder(Path(scratch) / "prepared")
        _append(prepared, opening)
        _run_to_end(prepared)
        _append(prepared, batches)

        def seconds() -> float:
            copy = DataFolder(Path(shutil.copytree(prepared.root, Path(scratch) / "copy")))
            os.sync()
            start = time.perf_counter()
            _run_to_end(copy)
            elapsed = time.perf_counter() - start
            assert copy.events.last_number() == batches[-1].number
            shutil.rmtree(copy.root)
            return elapsed

        yield seconds


def _append(folder: DataFolder, batches: list[CommandBatch]) -> None:
    with closing(folder.commands.writer()) as writer:
        for batch in batches:
            writer.append(batch.encode())


def _run_to_end(folder: DataFolder) -> None:
    run_core(folder.commands, folder.events, folder.core_snapshot_dir, follow=False)
