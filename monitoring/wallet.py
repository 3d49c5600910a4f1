"""How the wallet worker is doing on each chain, as it tells the gateways."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct
from prometheus_client.core import GaugeMetricFamily, Metric

from monitoring.families import gauges

REPORT_S = 0.25
_SILENT_S = 15


class ChainHealth(Struct, frozen=True):
    problem: str
    head_height: int = 0
    lag_blocks: int = 0  # Confirmed, and not yet scanned.


class WalletReport(Struct, frozen=True):
    chains: dict[str, ChainHealth]


class WalletWatch:
    def __init__(self) -> None:
        self.is_opening = False
        self._chains: dict[str, ChainHealth] = {}
        self._heard_s = time.monotonic()

    def hear(self, report: WalletReport) -> None:
        self._chains, self._heard_s = report.chains, time.monotonic()

    def chains(self, logged: Iterable[str]) -> dict[str, ChainHealth]:
        silent = dict.fromkeys([*logged, *self._chains], ChainHealth("no wallet worker is heard"))
        return silent | (self._chains if time.monotonic() - self._heard_s < _SILENT_S else {})

    async def wait_for_opening(self, names: Iterable[str]) -> None:
        """So that a new sandbox's first call can be for an address. It opens even if they fail."""
        self.is_opening = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_SILENT_S):
                while any(each.problem for each in self.chains(names).values()):
                    await asyncio.sleep(REPORT_S / 4)
        self.is_opening = False

    def collect(self, logged: Iterable[str]) -> Iterator[Metric]:
        chains = self.chains(logged)
        ready = {name: not health.problem for name, health in chains.items()}
        heads = {name: health.head_height for name, health in chains.items()}
        lags = {name: health.lag_blocks for name, health in chains.items()}
        yield gauges("wallet_ready", "1 while nothing holds it up", "chain", ready)
        yield gauges("wallet_head_height", "The node's last block", "chain", heads)
        yield gauges("wallet_lag_blocks", "Confirmed, and not scanned", "chain", lags)
        stopped = sum(bool(health.problem) for health in chains.values())
        yield GaugeMetricFamily(
            "tapeline_wallet_stopped_chains", "Those that are not ready", stopped
        )
