"""This process's own state and progress. Telling of either is cheap enough for every batch."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily, Metric

from monitoring.families import gauges

ROLES_WITH_STANDBYS = "sequencer", "core"


class RoleHealth(Struct, frozen=True):
    """The body of a role's own `/health`."""

    role: str
    state: Literal["active", "standby", "unready"]
    batch: int
    time_us: int


class Process:
    def __init__(self) -> None:
        self._active: dict[str, bool] = {}  # By role, as an embedded gateway is a sequencer too.
        self._position = 0, 0

    def set_active(self, role: str, is_active: bool) -> None:
        self._active[role] = is_active

    def reach(self, batch: int, time_us: int) -> None:
        """It has finished with this batch, which was logged at this time."""
        self._position = batch, time_us

    def health(self, role: str) -> RoleHealth:
        if self._active[role]:
            return RoleHealth(role, "active", *self._position)
        has_standbys = role in ROLES_WITH_STANDBYS
        return RoleHealth(role, "standby" if has_standbys else "unready", *self._position)

    def collect(self) -> Iterator[Metric]:
        yield gauges("active", "1 while it does the work", "role", self._active.copy())
        batch, time_us = self._position
        if batch:
            name = "tapeline_position"
            yield GaugeMetricFamily(f"{name}_batch", "The last batch finished", batch)
            yield GaugeMetricFamily(f"{name}_timestamp_seconds", "Its logged time", time_us / 1e6)


PROCESS = Process()
REGISTRY.register(PROCESS)
