"""The sandbox's admin calls, under `/admin/v1/sandbox`."""

import asyncio
from typing import Annotated, Protocol

from fastapi import APIRouter
from pydantic import Field
from starlette.exceptions import HTTPException

from api.admin.fields import Amount, Terms
from api.admin.futures import ShownContract, find_contract, shown_contract
from api.admin.guard import AnyOperator, MarketsOperator
from api.admin.markets import find_market
from api.sandbox.faults import MAX_FAULTS, Fault
from api.sandbox.index import PINNED, SPOT, STALE, SandboxIndex
from api.sandbox.sockets import FaultySockets
from schemas.codes import Phase
from schemas.markets import Market

MAX_MOVE_FACTOR = 10


class Mover(Protocol):
    def move(self, market: Market, target_ticks: int, over_s: float) -> asyncio.Task[bool]:
        """Start to trade toward a price, ending any earlier move. The result is if it got there."""


class Move(Terms):
    price: Amount = Field(description='A price, or a change such as "-5%"')
    over_s: Annotated[float, Field(ge=0, le=86_400)] = 0


class IndexChoice(Terms):
    price: Amount = Field(description='A price to pin it to, "stale" or "spot"')


def index_calls(index: SandboxIndex) -> APIRouter:
    router = APIRouter(prefix="/sandbox")

    @router.put("/indexes/{symbol}")
    async def set_index(operator: MarketsOperator, symbol: str, new: IndexChoice) -> ShownContract:
        contract = find_contract(operator, symbol)
        if index.is_fed(contract):
            raise HTTPException(409, f"{symbol} takes its index from a feed")
        source = {"spot": SPOT, "stale": STALE}.get(new.price, PINNED)
        ticks = _pinned_ticks(contract.market, new.price) if source == PINNED else 0
        if request := index.choose(contract, source, ticks):
            await operator.admin.service.execute(request)
        return shown_contract(operator.view, contract)

    return router


def _pinned_ticks(market: Market, text: str) -> int:
    try:
        ticks = market.parse_price(text)
    except (ValueError, OverflowError) as error:
        raise HTTPException(400, f"price: {error}") from None
    if not 0 < ticks <= market.max_price_ticks // 2:
        raise HTTPException(400, "price: no index could have this price")
    return ticks


def sandbox_calls(sockets: FaultySockets, mover: Mover) -> APIRouter:
    router, faults = APIRouter(prefix="/sandbox"), sockets.faults.in_force

    @router.post("/prices/{symbol}")
    async def move_price(operator: MarketsOperator, symbol: str, move: Move) -> dict[str, str]:
        """A move at once is answered when it is done, and a slow one when it starts."""
        market = operator.view.registry.catalog.markets[find_market(operator, symbol).id]
        if market.is_dealer:
            raise HTTPException(409, f"{symbol} takes its prices from the venue")
        if market.phase != Phase.TRADING:
            raise HTTPException(409, f"{symbol} is not trading")
        depth = operator.view.depths[market.id]
        target_ticks = _target(market, depth.last_price_ticks, move.price)
        moving = mover.move(market, target_ticks, move.over_s)
        if not move.over_s:
            await asyncio.wait([moving])
            if moving.cancelled() or not moving.result():
                reached = market.format_price(depth.last_price_ticks)
                raise HTTPException(409, f"the move was stopped, with {symbol} at {reached}")
        return {
            "symbol": symbol,
            "target": market.format_price(target_ticks),
            "last_price": market.format_price(depth.last_price_ticks),
        }

    @router.get("/faults")
    async def show_faults(operator: AnyOperator) -> list[Fault]:
        return faults

    @router.post("/faults")
    async def add_fault(operator: MarketsOperator, fault: Fault) -> list[Fault]:
        if fault.account is not None and fault.account not in operator.view.registry.accounts:
            raise HTTPException(404, f"there is no account {fault.account}")
        if len(faults) >= MAX_FAULTS:
            raise HTTPException(409, f"{MAX_FAULTS} faults are in force already")
        faults.append(fault)
        return faults

    @router.delete("/faults")
    async def clear_faults(operator: MarketsOperator) -> list[Fault]:
        faults.clear()
        return faults

    @router.delete("/sockets")
    async def cut_sockets(operator: MarketsOperator) -> dict[str, int]:
        return {"sockets_cut": sockets.cut_all()}

    return router


def _target(market: Market, last_ticks: int, text: str) -> int:
    try:
        if not text.endswith("%"):
            ticks = market.parse_price(text)
        elif last_ticks:
            ticks = round(last_ticks * (1 + float(text[:-1]) / 100))
        else:
            raise HTTPException(409, f"{market.symbol} has not traded yet, so name a price")
    except (ValueError, OverflowError) as error:
        raise HTTPException(400, f"price: {error}") from None
    if not 0 < ticks <= market.max_tick_lots:
        raise HTTPException(400, "price: no order could have this price")
    if last_ticks and not last_ticks / MAX_MOVE_FACTOR <= ticks <= last_ticks * MAX_MOVE_FACTOR:
        raise HTTPException(400, f"price: one move is by a factor of {MAX_MOVE_FACTOR} at most")
    return ticks
