"""Publishing a root, listing the roots, and giving a customer their own proof."""

import asyncio
import logging
from typing import Any

from fastapi import APIRouter
from starlette.exceptions import HTTPException

from api.admin.guard import Operator, Owner
from api.binance.calls import Call, public, read
from api.binance.errors import BinanceError, Failure
from api.binance.params import Params
from api.liabilities.builder import Builder, BuildError
from api.liabilities.tree_file import TreeLostError, published, read_proof, tree_path
from api.service import Service
from engine.admission.view import View
from schemas.notes import PublishLiabilities

KEPT_TREES = 4  # Only these are served, so no caller can keep the exchange building old ones.
_PAUSE_AFTER_FAILURE_S = 30

NO_SUCH_ROOT = Failure(-1130, f"Proofs are given for the last {KEPT_TREES} published roots.", 404)
OPENED_LATER = Failure(-1130, "This account was opened after that root's sequence.", 404)
REBUILDING = Failure(-1001, "That tree is being built again. Please try again.", 503, 5)

logger = logging.getLogger(__name__)


class Liabilities:
    def __init__(self, view: View, builder: Builder) -> None:
        self._view = view
        self._builder = builder
        self._building = asyncio.Lock()
        self._publishing = asyncio.Lock()  # A lost tree that is being built again is waited for.
        self._reading = asyncio.Lock()  # One thread at most competes with the loop.
        self._rebuild: asyncio.Task[None] | None = None

    def calls(self) -> list[Call]:
        return [
            public("/sapi/v1/liabilities", "", self._roots, 10),
            read("/sapi/v1/liabilities/proof", "", self._proof, 200),
        ]

    def admin_calls(self) -> APIRouter:
        router = APIRouter()

        @router.post("/liabilities")
        async def publish_liabilities(operator: Owner) -> dict[str, Any]:
            """Build a tree of what is owed now, and log its root. It answers when that is done."""
            if self._publishing.locked():
                raise HTTPException(409, "a tree is being built: try again when it is done")
            try:
                return _record(await self._publish(operator))
            except BuildError as error:
                raise HTTPException(503, f"the tree was not built: {error}") from None

        return router

    async def _publish(self, operator: Operator) -> PublishLiabilities:
        async with self._publishing, self._building:
            try:
                note = await self._builder.build(self._view.number, or_later=True)
                await operator.carry_out(note)
            finally:
                await asyncio.to_thread(self._keep_only, self._kept())
        return note

    async def _roots(self, service: Service, params: Params) -> object:
        notes = self._view.registry.liabilities
        if (before := params.integer("before")) is not None:
            notes = [note for note in notes if note.sequence < before]
        return [_record(note) for note in reversed(notes[-params.limit(10, 100) :])]

    async def _proof(self, service: Service, account: int, params: Params) -> object:
        sequence = params.integer("sequence")
        note = next((n for n in reversed(self._kept()) if sequence in (None, n.sequence)), None)
        if note is None:
            raise BinanceError(NO_SUCH_ROOT)
        if account > note.accounts:
            raise BinanceError(OPENED_LATER)
        directory, assets = self._builder.directory, service.catalog.assets_by_name
        try:
            async with self._reading:
                return await asyncio.to_thread(read_proof, directory, note, account, assets)
        except TreeLostError:
            if self._rebuild is None or self._rebuild.done():
                self._rebuild = asyncio.create_task(self._build_again(note))
            raise BinanceError(REBUILDING) from None

    async def _build_again(self, note: PublishLiabilities) -> None:
        try:
            async with self._building:
                if (await self._builder.build(note.batch, or_later=False)).root != note.root:
                    raise BuildError("the events and the master key give another root")
        except BuildError as error:
            logger.error(
                "the liabilities at sequence %d were not rebuilt: %s", note.sequence, error
            )
            await asyncio.sleep(_PAUSE_AFTER_FAILURE_S)

    def _kept(self) -> list[PublishLiabilities]:
        return self._view.registry.liabilities[-KEPT_TREES:]

    def _keep_only(self, notes: list[PublishLiabilities]) -> None:
        directory = self._builder.directory
        for path in set(directory.glob("*")) - {tree_path(directory, n.sequence) for n in notes}:
            path.unlink()


def _record(note: PublishLiabilities) -> dict[str, Any]:
    """An exchange with no chain has no assets to show."""
    solvency = {"assets": note.assets, "chains": note.chains} if note.chains else {}
    return published(note) | solvency
