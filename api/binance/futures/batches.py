"""Several orders in one call. They enter in the order given, and each has its own answer."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from api.binance import errors, gate
from api.binance.errors import BinanceError
from api.binance.futures import errors as futures_errors
from api.binance.futures import trading
from api.binance.params import Params
from api.binance.socket_calls import params_from_json
from api.binance.trading import Ticket
from api.http import UNREADABLE
from api.service import Service

MAX_ORDERS = 5
MAX_CANCELS = 10

T = TypeVar("T")

_ORDERS = msgspec.json.Decoder(list[dict[str, Any]], float_hook=str)
_NAMES = msgspec.json.Decoder(list[int | str])


def orders_in(params: Params) -> list[Params]:
    return list(map(params_from_json, _items(params, "batchOrders", _ORDERS, MAX_ORDERS)))


async def place(service: Service, account: int, params: Params) -> list[object]:
    return await _each(trading.new_order, service, account, orders_in(params))


async def edit(service: Service, account: int, params: Params) -> list[object]:
    return await _each(trading.edit_order, service, account, orders_in(params))


async def cancel(service: Service, account: int, params: Params) -> list[object]:
    params.market(service.listing)
    for name in ("orderId", "origClientOrderId"):
        for spelling in (f"{name}List", f"{name}List".lower()):  # Clients send the second.
            if params.get(spelling):
                names = _items(params, spelling, _NAMES, MAX_CANCELS)
                cancels = [Params({"symbol": params["symbol"], name: str(n)}) for n in names]
                return await _each(trading.cancel_order, service, account, cancels)
    raise BinanceError(errors.MISSING_BOTH.about("orderIdList", "origClientOrderIdList"))


def _items(params: Params, name: str, decoder: msgspec.json.Decoder[list[T]], most: int) -> list[T]:
    try:
        items = decoder.decode(params.required(name))
    except UNREADABLE:
        raise BinanceError(errors.BAD_VALUE.about(name)) from None
    if not 0 < len(items) <= most:
        raise BinanceError(futures_errors.BAD_BATCH_SIZE.about(most))
    return items


async def _each(
    handle: Callable[[Service, int, Params], Ticket],
    service: Service,
    account: int,
    batch: list[Params],
) -> list[object]:
    async def answer(params: Params) -> object:
        try:
            request, market, report = handle(service, account, params)
            return report(market, await service.execute(request))
        except gate.CALL_ERRORS as error:
            return gate.failure_of(service, error).as_json()

    return await asyncio.gather(*map(answer, batch))
