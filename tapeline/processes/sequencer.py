"""The sequencer: a process of its own in a deployment, and otherwise a part of the gateway's."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable

import uvloop

from api.sandbox.index import SandboxIndex
from engine.admission.request import Request, operate
from flows.live import LiveExchange
from schemas.codes import Reason, names
from schemas.notes import ListMarket
from schemas.specs import MarketSpec
from streams.sockets import listen
from tapeline.errors import UserError
from tapeline.identity import read_master_key
from tapeline.listing import CONFIG_OPERATOR, markets_to_list, warn_of_missing_indexes
from tapeline.plan import Plan
from tapeline.processes.jobs import Job, tune_collector, until_one_ends
from tapeline.processes.relay import Workers

_PROGRESS_S = 2
_LAST_ANSWERS_S = 0.05  # For the link to send them.

logger = logging.getLogger(__name__)


class Sequencing(LiveExchange):
    """With its link and a sandbox's index. It is ready only once its markets are listed."""

    def __init__(self, plan: Plan) -> None:
        folder = plan.folder
        # No lock covers a broker, so even `serve` may start to find another sequencer at work.
        standby = bool(folder.services.broker)
        super().__init__(folder.commands, folder.events, folder.gateway_checkpoint, standby=standby)
        self._plan = plan
        self._is_open = False
        self.workers = Workers(self, read_master_key(folder))
        self.index = SandboxIndex(self, plan.config.fed_symbols) if plan.sandbox else None

    @property
    def is_ready(self) -> bool:
        return self._is_open and self._is_admitting

    @property
    def _is_admitting(self) -> bool:
        return super().is_ready

    def jobs(self, link_address: str) -> list[Job]:
        try:
            listener = listen(link_address)
        except (OSError, ValueError) as error:
            raise UserError(f"cannot listen on {link_address}: {error}") from None
        return [self.workers.run(listener), *([self.index.run()] if self.index else []), self.run()]

    async def list_markets(self, markets: list[MarketSpec] | None) -> None:
        """It returns in this sequencer's first term, which for a standby may be never."""
        while not await self._try_listing(markets):
            await asyncio.sleep(0.1)
        warn_of_missing_indexes(self.view.registry.catalog, self._plan)
        gc.freeze()  # The modules and the recovered view are never scanned again.

    def open(self) -> None:
        self._is_open = True
        if self.index:
            self.index.open()

    async def _try_listing(self, markets: list[MarketSpec] | None) -> bool:
        await self._catch_up()
        specs = markets_to_list(self.view.registry.catalog, markets)
        listings = [operate(ListMarket(spec, operator=CONFIG_OPERATOR)) for spec in specs]
        answers = await asyncio.gather(*map(self.execute, listings))
        for spec, answer in zip(specs, answers, strict=True):
            if answer.reason >= Reason.NOT_READY:
                return False
            if answer.reason:
                raise UserError(f"{spec.symbol} cannot be listed: {names(Reason)[answer.reason]}")
        return True

    async def _catch_up(self) -> None:
        reported_at, total = self._loop.time(), self._commands.last_number()
        while not self._is_admitting:
            await asyncio.sleep(0.01)
            if self._loop.time() - reported_at > _PROGRESS_S and (done := self.view.number) < total:
                reported_at = self._loop.time()
                logger.info(f"recovering: batch {done:,} of {total:,} ({done / total:.0%})")


class _Alone(Sequencing):
    """A sandbox's index is chosen at any gateway, and kept fresh from here."""

    def submit(self, request: Request, on_answer: Callable[[Request], None]) -> None:
        if self.index and request.note:
            self.index.notice(request.note)
        super().submit(request, on_answer)


def run_sequencer(plan: Plan) -> None:
    tune_collector()
    uvloop.run(_run(plan))


async def _run(plan: Plan) -> None:
    from tapeline.deployment import note_first_batch  # `serve` may have no use for Kafka.

    exchange, stop = _Alone(plan), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)

    async def open_in_turn() -> None:
        await exchange.list_markets(plan.config.markets)
        note_first_batch(plan.folder)
        exchange.open()
        logger.info("taking requests at %s", plan.link_address)
        await asyncio.Event().wait()

    async def leave() -> None:
        await stop.wait()
        await exchange.hand_over()
        await asyncio.sleep(_LAST_ANSWERS_S)

    await until_one_ends(*exchange.jobs(plan.link_address), open_in_turn(), leave())
