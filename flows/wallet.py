"""The wallet worker. Each chain has a thread, so a slow node holds up neither link nor others."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future

from connectors.chains.chain import CannotPay, Node
from connectors.chains.settings import ChainSettings
from connectors.signer.signer import Signer
from connectors.text import one_line
from connectors.wallet.books import Found, Halt
from connectors.wallet.keeper import Keeper, configure
from engine.admission.registry import Registry
from engine.admission.request import operate
from flows.link.remote import RemoteExchange
from monitoring.clock import now_us
from monitoring.process import PROCESS
from monitoring.wallet import REPORT_S, ChainHealth, WalletReport
from schemas.codes import Reason
from schemas.notes import Note

_RETRY_S = 0.05
_PASSING = Reason.NOT_READY, Reason.OVERLOADED, Reason.OUTCOME_UNKNOWN
_LASTING_S = 10  # A shorter problem, such as a signer that is still starting, is not logged.

logger = logging.getLogger(__name__)


class ThreadLink:
    """The `Link` of a thread other than the exchange's own."""

    def __init__(self, exchange: RemoteExchange) -> None:
        self._exchange = exchange
        self._loop = asyncio.get_running_loop()

    def read(self, look: Callable[[Registry], Found]) -> Found:
        return asyncio.run_coroutine_threadsafe(self._read(look), self._loop).result()

    def send(self, note: Note) -> int:
        return asyncio.run_coroutine_threadsafe(self._send(note), self._loop).result()

    async def _read(self, look: Callable[[Registry], Found]) -> Found:
        await self._exchange.catch_up()
        return look(self._exchange.view.registry)

    async def _send(self, note: Note) -> int:
        """Admission refuses a second copy of whatever moves money."""
        while (reason := (await self._exchange.execute(operate(note))).reason) in _PASSING:
            await asyncio.sleep(_RETRY_S)
        return reason


class ChainWorker:
    def __init__(
        self, name: str, settings: ChainSettings, node: Node, signer: Signer, *, is_sandbox: bool
    ) -> None:
        self.health = ChainHealth("starting")
        self._name, self._settings, self._is_sandbox = name, settings, is_sandbox
        self._node, self._signer = node, signer
        self._keeper: Keeper | None = None
        self._well_at_s = time.monotonic()
        self._logged_problem = ""

    async def run(self, link: ThreadLink) -> None:
        """The thread is a daemon, as it has nothing to finish."""
        failure: Future[None] = Future()

        def work() -> None:
            try:
                while True:
                    if self._poll(link):
                        time.sleep(self._settings.poll_ms / 1000)
            except Exception as error:
                if not failure.cancelled():
                    failure.set_exception(error)

        threading.Thread(target=work, name=self._name, daemon=True).start()
        await asyncio.wrap_future(failure)

    def _poll(self, link: ThreadLink) -> bool:
        """Says whether to rest."""
        settings, node, signer = self._settings, self._node, self._signer
        try:
            if self._keeper is None:
                chain = configure(
                    self._name, settings, link, node, signer, is_sandbox=self._is_sandbox
                )
                self._keeper = Keeper(chain, settings, link, node, signer)
            is_idle = self._keeper.poll(now_us())
        except (Halt, OSError, CannotPay) as cause:
            self._tell(one_line(str(cause)))
            return True
        self._tell("")
        return is_idle

    def _tell(self, problem: str) -> None:
        if self._keeper:
            scanner = self._keeper.scanner
            self.health = ChainHealth(problem, scanner.head_height, scanner.lag_blocks)
        else:
            self.health = ChainHealth(problem)
        if not problem:
            self._well_at_s = time.monotonic()
        is_lasting = not problem or time.monotonic() - self._well_at_s > _LASTING_S
        if is_lasting and problem != self._logged_problem:
            self._logged_problem = problem
            logger.warning("%s: %s", self._name, problem or "at work again")


async def run_workers(exchange: RemoteExchange, workers: Mapping[str, ChainWorker]) -> None:
    """Until cancelled."""
    link = ThreadLink(exchange)
    async with asyncio.TaskGroup() as tasks:
        for worker in workers.values():
            tasks.create_task(worker.run(link))
        while True:
            chains = {name: worker.health for name, worker in workers.items()}
            is_well = exchange.is_ready and not any(each.problem for each in chains.values())
            PROCESS.set_active("wallet", is_well)
            PROCESS.reach(exchange.view.number, exchange.view.time_us)
            exchange.report(WalletReport(chains))
            await asyncio.sleep(REPORT_S)
