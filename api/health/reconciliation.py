"""What the reconciler last said, for `/health` and `/metrics`."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from prometheus_client.core import GaugeMetricFamily, Metric

from monitoring.families import gauges
from schemas.notes import Alert

_OUTCOMES = "waiting", "passed", "differs", "incomplete"


class Reconciled(Struct):
    outcome: str = "waiting"
    last_sequence: int = 0
    head: str = ""
    checks: Mapping[str, str] = {}  # The outcome of each.
    alerts: list[Alert] = []
    time_ms: int = 0


class Reconciliation:
    def __init__(self) -> None:
        self.last = Reconciled()

    def summary(self) -> dict[str, object]:
        """Anyone may ask, so what a difference is stays in its alert."""
        shown = "outcome", "time_ms", "last_sequence", "head", "checks"
        return {name: getattr(self.last, name) for name in shown}

    def collect(self) -> Iterator[Metric]:
        name, last = "tapeline_reconciliation", self.last
        outcomes = {outcome: outcome == last.outcome for outcome in _OUTCOMES}
        yield gauges("reconciliation", "1 for the last run's outcome", "outcome", outcomes)
        yield GaugeMetricFamily(f"{name}_sequence", "The last command read", last.last_sequence)
        yield GaugeMetricFamily(f"{name}_timestamp_seconds", "When it ended", last.time_ms / 1000)
