"""What a gateway runs beside its API: built-in traders or customers, a played file, or nothing."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from api.health.pipeline import Reached
from api.sandbox.index import SandboxIndex
from flows.live import LiveExchange
from sinks.history import History
from tapeline.demo.crowd import Crowd
from tapeline.demo.customers import run_customers
from tapeline.demo.mover import Mover
from tapeline.plan import Customers, Plan, Play, Traders


class Show:
    """Make it before the exchange runs, and `run` it once `markets` are listed."""

    def __init__(
        self,
        exchange: LiveExchange,
        history: History,
        plan: Plan,
        index: SandboxIndex | None,
        risk: Reached,
    ) -> None:
        self.markets = plan.config.markets
        self.mover = Mover(exchange, index) if index else None  # Only a sandbox has either.
        self.run: Callable[[Callable[[], None]], Awaitable[None]] = _stay_empty
        if self.mover and isinstance(plan.demo, Traders):
            crowd = Crowd(exchange, history, risk, plan.demo)
            self.run, self.mover.on_stride = crowd.run, crowd.follow_price
        elif isinstance(plan.demo, Customers):
            self.run = partial(run_customers, exchange, plan.demo.seed)
        elif isinstance(plan.demo, Play):
            from tapeline.demo.player import Player  # It brings polars, which is slow to load.

            player = Player(exchange, Path(plan.demo.path), plan.demo.speed)
            self.run, self.markets = player.run, player.specs


async def _stay_empty(on_liquid: Callable[[], None]) -> None:
    on_liquid()
