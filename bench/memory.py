"""What a resting order weighs, and whether memory grows with history."""

import multiprocessing
import os
from collections import deque
from collections.abc import Iterable

from bench.commands import command_batches, opening_requests, order_requests
from bench.measure import report
from bench.order_flow import Step, resting, usual
from bench.served import Server
from engine.admission.admission import Admission
from engine.admission.request import Request
from engine.admission.view import View
from engine.ledger.settlement import Settlement
from engine.matching.lane import LANE_COUNT, Lane, split
from schemas.batches import CommandBatch

_LAP_COMMANDS = 100_000
_FLAT = 1.05
_START_US = 1_800_000_000_000_000


class Engine:
    """Admission, matching, the ledger and the view, with no log between them."""

    def __init__(self) -> None:
        self.view, self.settlement = View(), Settlement()
        self.lanes = [Lane() for _ in range(LANE_COUNT)]
        self._admission = Admission(self.view, 1)

    def execute(self, requests: Iterable[Request]) -> None:
        inbox = deque(requests)
        while inbox:
            batch = self._admission.admit(inbox, _START_US + 20 * self.view.last_sequence)
            for part in split(batch):
                for events in self.settlement.process(*self.lanes[part.lane].process(part)):
                    self._admission.answer(self.view.apply(events))


def run(orders: int = 1_000_000, commands: int = 50_000_000) -> None:
    flow = resting(orders)
    opening, batches = command_batches(flow)
    # Fresh processes, which have no freed memory to use again.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        each = pool.apply(_matcher_bytes, [opening + batches]) / orders
        early, late = pool.apply(_steady_bytes, [commands])
    report("Memory", flow.name, f"{each:.0f} B each", "", "", "under 400 B", each < 400)
    figures = f"{late / 1e6:.0f} MB", f"{early / 1e6:.0f} MB", f"{late / early:.2f}x"
    report("Memory", f"{commands:,} commands", *figures, "as after a tenth", late < _FLAT * early)


def _matcher_bytes(batches: list[CommandBatch]) -> int:
    lanes, before = [Lane() for _ in range(LANE_COUNT)], _resident_bytes()
    for batch in batches:
        for part in split(batch):
            lanes[part.lane].process(part)
    return _resident_bytes() - before


def _steady_bytes(commands: int) -> tuple[int, int]:
    """After a tenth of the commands, and after all. Each lap ends by cancelling what it left."""
    flow, engine, samples = usual(_LAP_COMMANDS, symbols=20), Engine(), []
    cancelled = {step.cancels for step in flow.steps}
    lap = flow.steps + [
        Step(step.market, step.account, index)
        for index, step in enumerate(flow.steps)
        if step.cancels is None and not step.is_ioc and index not in cancelled
    ]
    engine.execute(opening_requests(flow))
    while engine.view.last_sequence < commands:
        engine.execute(order_requests(lap, engine.view.last_sequence + 1))
        samples.append(_resident_bytes())
    assert not any(len(orders.by_id) for orders in engine.view.orders.values())
    return samples[len(samples) // 10], samples[-1]


def _resident_bytes() -> int:
    return Server(0, os.getpid()).resident_bytes()
