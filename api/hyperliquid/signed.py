"""One signed action on its way to the exchange."""

import asyncio

from api.access import Caller
from api.hyperliquid.endings import Endings
from api.hyperliquid.vocabulary import Universe
from api.service import RefusedError, Service
from engine.admission.request import Request, operate
from schemas.codes import Reason
from schemas.markets import Market
from schemas.notes import AddSigner, UseNonce

# These refuse an action as a whole, and not one of its orders.
_OF_THE_ACTION = (
    Reason.UNKNOWN_KEY,
    Reason.NONCE_USED,
    Reason.NONCE_OUT_OF_RANGE,
    Reason.TOO_LATE,
    Reason.NOT_READY,
    Reason.OVERLOADED,
)


class Context:
    """What all actions share."""

    def __init__(self, service: Service, *, sandbox: bool) -> None:
        self.service = service
        self.sandbox = sandbox
        self.universe = Universe(service.catalog)
        self.endings = Endings(service.exchange)


class Signed:
    """Nothing of the action is admitted unless its nonce was, nor after its deadline."""

    def __init__(
        self, context: Context, caller: Caller, signer: AddSigner, nonce: UseNonce, deadline_us: int
    ) -> None:
        self.context = context
        self.service = context.service
        self.caller = caller
        self.account = signer.account
        self._unused_nonce: UseNonce | None = nonce
        self._deadline_us = deadline_us

    def market(self, asset_index: int) -> Market:
        market = self.context.universe.at(asset_index)
        if market is None:
            raise RefusedError(Reason.UNKNOWN_MARKET)
        return market

    def dated(self, request: Request) -> Request:
        request.deadline_us = self._deadline_us
        return request

    async def use_nonce(self) -> None:
        nonce, self._unused_nonce = self._unused_nonce, None
        if nonce is not None:
            await self.service.execute(self.dated(operate(nonce)))

    async def execute(self, request: Request) -> None:
        await self.send([request])
        if request.reason:
            raise RefusedError(request.reason)

    async def send(self, requests: list[Request]) -> None:
        """Each gets its own answer. A lone one carries the nonce, which saves a round trip."""
        execute = self.service.exchange.execute
        if len(requests) == 1 and self._unused_nonce is not None:
            (request,) = requests
            request.nonce, self._unused_nonce = self._unused_nonce, None
            await execute(self.dated(request))
            if request.reason in _OF_THE_ACTION:
                raise RefusedError(request.reason)
        else:
            await self.use_nonce()
            await asyncio.gather(*(execute(self.dated(request)) for request in requests))
        if any(request.reason == Reason.OUTCOME_UNKNOWN for request in requests):
            raise RefusedError(Reason.OUTCOME_UNKNOWN)
