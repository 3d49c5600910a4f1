"""How long each stage takes. It is observed for a batch, and never for each order."""

from collections import deque
from time import perf_counter

from prometheus_client import Histogram

LATENCY = Histogram(
    "tapeline_latency_seconds",
    "How long a stage took, observed at most once a batch",
    ["stage"],
    buckets=[round(step * 10.0**power, 5) for power in range(-4, 1) for step in (1, 2.5, 5)] + [10],
)
_MAX_TIMED_BATCHES = 64


class BatchTimer:
    """The sequencer's two stages."""

    def __init__(self) -> None:
        self._to_durable = LATENCY.labels("admission_to_durable")
        self._to_events = LATENCY.labels("durable_to_events")
        self._admitted_s = 0.0
        self._durable: deque[tuple[int, float]] = deque(maxlen=_MAX_TIMED_BATCHES)

    def admitting(self) -> None:
        self._admitted_s = perf_counter()

    def durable(self, batch: int) -> None:
        now_s = perf_counter()
        self._to_durable.observe(now_s - self._admitted_s)
        self._durable.append((batch, now_s))

    def carried_out(self, batch: int) -> None:
        while self._durable and self._durable[0][0] <= batch:
            self._to_events.observe(perf_counter() - self._durable.popleft()[1])


class Sampler:
    """Times one request at a time, so the others of its batch cost only a comparison."""

    def __init__(self, stage: str) -> None:
        self._histogram = LATENCY.labels(stage)
        self.timed: object = None
        self._started_s = 0.0

    def start(self, request: object) -> None:
        """Call it if nothing is `timed`."""
        self.timed, self._started_s = request, perf_counter()

    def stop(self) -> None:
        """Call it when `timed` has its answer."""
        self.timed = None
        self._histogram.observe(perf_counter() - self._started_s)
