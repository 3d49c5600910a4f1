"""`live`, paced, with the market-data, risk and audit processes following.

A lag is the longest that any batch waited for a follower after it was answered. A run is only
seconds long, so the CPU time of a command says more about the rate that could go on for ever.
"""

import asyncio
import gc
import os
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import uvloop

from bench.children import children
from bench.commands import opening_requests, order_requests
from bench.live import send_all
from bench.measure import report
from bench.order_flow import Flow, usual
from bench.served import Server
from bench.settings import ROUNDS, with_a_tenth
from engine.admission.admission import MAX_BATCH_COMMANDS
from engine.admission.request import Request
from flows.live import LiveExchange
from schemas.codes import Reason
from schemas.reports import Report
from sinks.history import History
from streams.sockets import listen
from tapeline.identity import read_master_key
from tapeline.plan import Plan
from tapeline.processes.jobs import tune_collector
from tapeline.processes.relay import Workers

SIZE = 2_000_000
_TARGET_RATE = 200_000
_MAX_LAG_S = 5
_TRIALS = 4
_WINDOW = 3 * MAX_BATCH_COMMANDS  # Requests that await an answer.
_PACE_S = 0.002
_SAMPLE_S = 0.1


class Trial(NamedTuple):
    rate: float
    lags_s: dict[str, float]
    cpu_us: dict[str, float]  # For each command.

    @property
    def holds(self) -> bool:
        return max(self.lags_s.values()) < _MAX_LAG_S


def run() -> None:
    tune_collector()
    for size in with_a_tenth(SIZE, 20_000):
        flow = usual(size, symbols=20)
        assert flow.steps  # They are made off the clock.
        gc.freeze()
        best = highest(flow)
        rate, lag = f"{best.rate:,.0f}/s", f"{best.lags_s['audit']:.1f} s"
        target, met = f"{_TARGET_RATE:,}/s, {_MAX_LAG_S} s", best.rate >= _TARGET_RATE
        report("Every flow", flow.name, rate, "", lag, target, met and best.holds)
        for role, cpu_us in best.cpu_us.items():
            lag = f"{best.lags_s[role]:.1f} s lag" if role in best.lags_s else ""
            report("Every flow", f"{flow.size:,}: {role}", f"{cpu_us:.2f} µs CPU", lag)


def highest(flow: Flow) -> Trial:
    """Unpaced, then just over the target, then by halves. If none holds, the slowest."""
    trials = [trial(flow, 1e9)]
    low, high = 0.0, trials[0].rate
    pace = min(1.02 * _TARGET_RATE, 0.75 * high)
    while not trials[0].holds and len(trials) < _TRIALS and sum(t.holds for t in trials) < ROUNDS:
        trials.append(trial(flow, pace))
        low, high = (pace, high) if trials[-1].holds else (low, pace)
        pace = (max(low, high / 2) + high) / 2
    return max((each for each in trials if each.holds), default=trials[-1], key=lambda t: t.rate)


def trial(flow: Flow, pace: float) -> Trial:
    with (
        TemporaryDirectory() as scratch,
        children(Path(scratch), "core", "risk", "market-data", "audit") as (plan, pids),
    ):
        return uvloop.run(_drive(flow, pace, plan, {"gateway": os.getpid(), **pids}))


class _Followers:
    def __init__(self, exchange: LiveExchange, plan: Plan) -> None:
        self.workers = Workers(exchange, read_master_key(plan.folder))
        self.lags_s = {"audit": 0.0, "market-data": 0.0, "risk": 0.0}
        self._folder = plan.folder
        self._reports, self._reported_batch = plan.folder.market_data.reader(), 0
        self._answered_at_s: dict[int, float] = {}
        exchange.listen(lambda batch, _: self._answered_at_s.setdefault(batch.number, time.time()))

    async def sample(self) -> int:
        """Give the batch that all have reached."""
        await asyncio.sleep(_SAMPLE_S)
        stored = await History(self._folder.clickhouse).progress()
        while records := self._reports.read():
            self._reported_batch = Report.decode(records[-1].payload).batch
        reached = {
            "audit": stored.batch if stored else 0,
            "market-data": self._reported_batch,
            "risk": self.workers.risk.batch,
        }
        for role, batch in reached.items():
            since_s = self._answered_at_s.get(batch + 1)
            self.lags_s[role] = max(self.lags_s[role], time.time() - since_s if since_s else 0)
        return min(reached.values())


async def _drive(flow: Flow, pace: float, plan: Plan, pids: dict[str, int]) -> Trial:
    """Gives up once a lag is too long."""
    folder = plan.folder
    exchange = LiveExchange(folder.commands, folder.events, folder.gateway_checkpoint)
    followers = _Followers(exchange, plan)
    async with asyncio.TaskGroup() as tasks:
        link = followers.workers.run(listen(folder.link_address))
        jobs = [*map(tasks.create_task, (exchange.run(), link))]
        async with asyncio.timeout(120):
            while not exchange.is_ready:
                await asyncio.sleep(0.01)
            await send_all(exchange, iter(opening_requests(flow)))
            for _ in "12":  # The first wait is for the processes to start.
                last = exchange.view.number
                while await followers.sample() < last:
                    pass
        followers.lags_s = dict.fromkeys(followers.lags_s, 0.0)
        used_s = {role: Server(0, pid).cpu_s() for role, pid in pids.items()}
        first, start_s = exchange.view.last_sequence, time.perf_counter()
        sending = tasks.create_task(_send_paced(exchange, flow, pace))
        while max(followers.lags_s.values()) < _MAX_LAG_S:
            reached = await followers.sample()
            if sending.done() and reached >= sending.result()[1]:
                break
        end_s = sending.result()[0] if sending.done() else time.perf_counter()
        count = exchange.view.last_sequence - first
        cpu_us = {r: (Server(0, pid).cpu_s() - used_s[r]) / count * 1e6 for r, pid in pids.items()}
        for job in [sending, *jobs]:
            job.cancel()
    return Trial(count / (end_s - start_s), followers.lags_s, cpu_us)


async def _send_paced(exchange: LiveExchange, flow: Flow, pace: float) -> tuple[float, int]:
    """Give the time and the batch of the last answer."""
    requests = order_requests(flow.steps, exchange.view.last_sequence + 1)
    answers: list[Request] = []
    on_answer, sent, answered, start_s = answers.append, 0, 0, time.perf_counter()
    while answered < len(flow.steps):
        due = min(int((time.perf_counter() - start_s) * pace), answered + _WINDOW, len(flow.steps))
        for request in islice(requests, due - sent):
            exchange.submit(request, on_answer)
        sent = due
        await asyncio.sleep(_PACE_S)
        assert {answer.reason for answer in answers} <= {Reason.NONE, Reason.UNKNOWN_ORDER}
        answered += len(answers)
        answers.clear()
    return time.perf_counter(), exchange.view.number
