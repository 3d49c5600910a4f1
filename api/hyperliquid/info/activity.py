"""The queries about an account's orders, fills and payments. Each shows every answer given."""

import asyncio

from api.hyperliquid.info import reports
from api.hyperliquid.info.markets import MAX_TIMED_ROWS
from api.hyperliquid.info.queries import NOBODY, OfUser, OneOrder, Past
from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import Json, decimal
from api.service import Order, RefusedError, Service
from schemas.codes import Flag, Reason
from sinks import position_history
from sinks.history import MAX_LIMIT
from sinks.position_history import MAX_ROWS, Span

_IN_FLIGHT_WAIT_S = 3
_POLL_S = 0.005


async def open_orders(context: Context, query: OfUser) -> list[Json]:
    return [reports.basic_order(context, order) for order in _open(context, query)]


async def full_open_orders(context: Context, query: OfUser) -> list[Json]:
    return [reports.full_order(context, order) for order in _open(context, query)]


async def order_status(context: Context, query: OneOrder) -> Json:
    """A client may send an unknown order anew, so any doubt is an error and never that answer."""
    account, order = query.account(context), None
    if account != NOBODY and query.oid:
        await _wait_for_logged(context.service)
        order = await _find(context.service, account, query.oid)
    if order is None or not context.universe.has(order.market):
        return {"status": "unknownOid"}
    fields = reports.full_order(context, order)
    return {"status": "order", "order": reports.with_status(order, fields)}


async def past_orders(context: Context, query: OfUser) -> list[Json]:
    """Newest first, and each in its last state only."""
    orders = await context.service.history.orders(
        after_batch=context.service.view.number,
        account=query.account(context),
        symbol=None,
        with_flags=Flag.PERPETUAL,
        limit=MAX_LIMIT,
    )
    shown = (order for order in reversed(orders) if context.universe.has(order.market))
    return [reports.with_status(order, reports.full_order(context, order)) for order in shown]


async def fills_by_time(context: Context, query: Past, limit: int = MAX_ROWS) -> list[Json]:
    found = await position_history.fills(context.service.history, span_of(context, query), limit)
    return reports.fills(context, found, aggregate=bool(query.aggregate_by_time))


async def latest_fills(context: Context, query: Past) -> list[Json]:
    return (await fills_by_time(context, query))[::-1]


async def funding(context: Context, query: Past) -> list[Json]:
    history, span = context.service.history, span_of(context, query)
    return [
        _update(paid.time_us, paid.sequence, {"type": "funding"} | reports.funding(context, paid))
        for paid in await position_history.payments(history, span, MAX_TIMED_ROWS)
    ]


async def transfers(context: Context, query: Past) -> list[Json]:
    asset = context.universe.settlement_asset()
    moves = await context.service.history.transfers(
        after_batch=context.service.view.number,
        account=query.account(context),
        start_ms=query.start_time,
        end_ms=query.end_time,
        limit=MAX_TIMED_ROWS,
    )
    return [
        _update(
            move.time_us,
            move.sequence,
            {
                "type": "accountClassTransfer",
                "usdc": decimal(abs(move.amount_units), asset.scale),
                "toPerp": move.amount_units > 0,
            },
        )
        for move in moves
        if asset and move.asset == asset.name
    ]


def span_of(context: Context, query: Past) -> Span:
    """It ends exactly where the view is now."""
    view, symbols = context.service.view, [market.symbol for market in context.universe.markets()]
    account = query.account(context)
    return Span(account, symbols, view.number, view.last_sequence, query.start_time, query.end_time)


def _update(time_us: int, sequence: int, delta: Json) -> Json:
    return {"time": time_us // 1000, "hash": reports.hash_of(sequence), "delta": delta}


def _open(context: Context, query: OfUser) -> list[Order]:
    """Newest first."""
    account = query.account(context)
    orders = [] if account == NOBODY else context.service.open_orders(account, None)
    return [order for order in reversed(orders) if context.universe.has(order.market)]


async def _wait_for_logged(service: Service) -> None:
    """An order that is in the log will be carried out, though nobody has had its answer yet."""
    logged_batch = service.view.number + service.exchange.unanswered_batches
    try:
        async with asyncio.timeout(_IN_FLIGHT_WAIT_S):
            while service.view.number < logged_batch:
                await asyncio.sleep(_POLL_S)
    except TimeoutError:
        raise RefusedError(Reason.NOT_READY) from None


async def _find(service: Service, account: int, oid: int | str) -> Order | None:
    if isinstance(oid, int):
        return await service.find_order(account, None, oid)
    receipt = service.view.orders[account].receipt(oid.lower(), service.view.time_us)
    if receipt is not None and not receipt.order.is_open:  # It ended at once, and needs no history.
        return receipt.order
    return await service.find_order(account, None, 0, oid.lower())
