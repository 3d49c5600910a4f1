"""The matcher alone: command rows in, event rows out."""

import time

import numpy as np

from bench import peer
from bench.commands import command_batches
from bench.measure import beside_liquibook, percentile, report, report_rates
from bench.order_flow import FLOWS, Flow, chosen, flows
from engine.matching.lane import LANE_COUNT, Lane, split
from engine.records import Part
from schemas.batches import CommandBatch
from schemas.layouts import Match

SIZE = 1_000_000
_CHECKED_COMMANDS = 10_000  # liquibook calls into Python to tell of each, which is slow.


def run() -> None:
    for name in chosen():
        check_trades(FLOWS[name][0](_CHECKED_COMMANDS))
    for flow in flows({"usual": SIZE}):
        _throughput(flow)
    for flow in flows({}, "usual", "deep"):
        _latency(flow, untimed=0 if flow.shape == "usual" else flow.size // 2)


def check_trades(flow: Flow) -> None:
    """Both engines must make the same trades, in the same order."""
    opening, batches = command_batches(flow)
    lanes = _lanes_after(opening)
    results = [each for part in _parts(batches) for each in lanes[part.lane].process(part)]
    matches = np.frombuffer(b"".join(each.matches for each in results), np.dtype(Match.dtype()))
    ours = matches[matches["sequence"].argsort(kind="stable")][["price_ticks", "quantity_lots"]]
    theirs = peer.trades_of(flow.plain_steps, len(flow.markets))
    assert theirs, f"{flow.name} has no trades"
    assert ours.tolist() == theirs, f"the engines' trades differ on {flow.name}"


def _throughput(flow: Flow) -> None:
    opening, batches = command_batches(flow)
    parts = _parts(batches)

    def seconds() -> float:
        lanes = _lanes_after(opening)
        start = time.perf_counter()
        for part in parts:
            lanes[part.lane].process(part)
        return time.perf_counter() - start

    report_rates("Matcher", flow.name, beside_liquibook(flow, seconds), 4)


def _latency(flow: Flow, untimed: int) -> None:
    """Each command is a batch of its own, so each pays the whole cost of a call."""
    opening, batches = command_batches(flow, size=1)
    lane, samples = _lanes_after(opening + batches[:untimed])[1], []
    for part in _parts(batches[untimed:]):
        start = time.perf_counter()
        lane.process(part)
        samples.append(time.perf_counter() - start)
    p99_us = percentile(samples, 0.99) * 1e6
    report("Matcher p99", flow.name, f"{p99_us:.1f} µs", "", "", "under 10 µs", p99_us < 10)


def _parts(batches: list[CommandBatch]) -> list[Part]:
    return [part for batch in batches for part in split(batch)]


def _lanes_after(batches: list[CommandBatch]) -> list[Lane]:
    lanes = [Lane() for _ in range(LANE_COUNT)]
    for part in _parts(batches):
        lanes[part.lane].process(part)
    return lanes
