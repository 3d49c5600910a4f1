"""Every call of the Binance, Hyperliquid and admin APIs, one at a time, the slowest first.

The lists are the gateway's own, and a call that fails fails the run. A time is the client's median,
over a connection that stays open. Beside it is the CPU time of the gateway's loop, for which all
other clients had to wait.
"""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench.endpoints import admin, binance, hyperliquid
from bench.endpoints.scene import Http, RefusedError, Scene, scene_in
from bench.measure import percentile, report
from bench.settings import samples
from tests.routes import routes_of

_MOST_SAMPLES, _LEAST_SAMPLES, _ENOUGH_S = samples(100, 1), samples(5, 1), 0.4
_SETTLING_S = 0.0002  # The kernel counts a thread's time when it sleeps.


class Timing(NamedTuple):
    median_ms: float
    p99_ms: float
    loop_ms: float
    count: int


def run() -> None:
    timings, untimed, failures = {}, {}, []
    with TemporaryDirectory() as scratch, scene_in(Path(scratch)) as scene:
        routes = routes_of(scene.exchange, Path(scratch))
        print(f"{'':14}{scene.description}", flush=True)
        calls = binance.calls(scene, routes.binance) | hyperliquid.calls(scene)
        for name, prepare in (calls | admin.calls(scene, routes.admin)).items():
            if isinstance(prepare, str):
                untimed[name] = prepare
                continue
            try:
                timings[name] = _time(scene, prepare)
            except RefusedError as error:
                failures.append(f"{name}: {error}")
    for name, (median_ms, p99_ms, loop_ms, count) in sorted(
        timings.items(), key=lambda pair: pair[1], reverse=True
    ):
        figures = f"{median_ms:.2f} ms", f"p99 {p99_ms:.1f} ms", f"of {count}"
        report("", name, *figures, f"loop {loop_ms:.2f} ms")
    for name, reason in untimed.items():
        report("", name, "not timed", target=reason)
    assert not failures, "\n".join(failures)


def _time(scene: Scene, prepare: Callable[[], Http]) -> Timing:
    """`prepare` sets up what the call needs, and signs it, off the clock."""
    scene.send(prepare())  # A first call may import a library.
    times_ms, loops_ms, end_s = [], [], time.monotonic() + _ENOUGH_S
    while len(times_ms) < (_MOST_SAMPLES if time.monotonic() < end_s else _LEAST_SAMPLES):
        call = prepare()
        loop_s, start_s = scene.loop_cpu_s(), time.perf_counter()
        answer = scene.round_trip(call)
        times_ms.append((time.perf_counter() - start_s) * 1000)
        time.sleep(_SETTLING_S)
        loops_ms.append((scene.loop_cpu_s() - loop_s) * 1000)
        call.checked(*answer)
    return Timing(median(times_ms), percentile(times_ms, 0.99), median(loops_ms), len(times_ms))
