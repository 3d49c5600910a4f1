"""What a resting order weighs."""

import multiprocessing
import os

from bench.commands import command_batches
from bench.measure import report
from bench.order_flow import resting
from bench.served import Server
from bench.settings import scaled
from engine.matching.lane import LANE_COUNT, Lane, split
from schemas.batches import CommandBatch

SIZE = 1_000_000


def run() -> None:
    flow = resting(scaled(SIZE))
    opening, batches = command_batches(flow)
    # A fresh process, which has no freed memory to use again.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        each = pool.apply(_matcher_bytes, [opening + batches]) / flow.size
    report("Memory", flow.name, f"{each:.0f} B each", "", "", "under 400 B", each < 400)


def _matcher_bytes(batches: list[CommandBatch]) -> int:
    lanes, before = [Lane() for _ in range(LANE_COUNT)], resident_bytes()
    for batch in batches:
        for part in split(batch):
            lanes[part.lane].process(part)
    return resident_bytes() - before


def resident_bytes() -> int:
    return Server(0, os.getpid()).resident_bytes()
