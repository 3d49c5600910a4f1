"""Whether the engine's memory grows with history. Each lap ends by cancelling what it left."""

import numpy as np

from bench.commands import Engine, opening_requests, order_requests
from bench.measure import report
from bench.memory import resident_bytes
from bench.order_flow import cancels_of, usual
from bench.peer import CANCEL, REST
from bench.settings import scaled

SIZE = 50_000_000
_LAP_COMMANDS = 100_000
_FLAT = 1.05


def run() -> None:
    flow, engine, samples = usual(_LAP_COMMANDS, symbols=20), Engine(), []
    commands, kinds = scaled(SIZE), flow.table["kind"]
    left = np.setdiff1d(np.flatnonzero(kinds == REST), flow.table["target"][kinds == CANCEL])
    lap = flow.steps + cancels_of(flow.table, left).tolist()
    engine.execute(opening_requests(flow))
    while not samples or engine.view.last_sequence < commands:
        engine.execute(order_requests(lap, engine.view.last_sequence + 1))
        samples.append(resident_bytes())
    assert not any(len(orders.by_id) for orders in engine.view.orders.values())
    early, late = samples[len(samples) // 10], samples[-1]
    figures = f"{late / 1e6:.0f} MB", f"{early / 1e6:.0f} MB", f"{late / early:.2f}x"
    report("Memory", f"{commands:,} commands", *figures, "as after a tenth", late < _FLAT * early)
