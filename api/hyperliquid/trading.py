"""The actions that place, change and cancel orders. Each order of a batch has its own status."""

from collections import Counter

from api.hyperliquid import actions, vocabulary
from api.hyperliquid.errors import ActionError, words_for
from api.hyperliquid.order_terms import minimum_units, read_order
from api.hyperliquid.signed import Signed
from api.hyperliquid.vocabulary import Json
from api.service import RefusedError
from engine.admission.order_state import OrderState
from engine.admission.request import Request, cancel, move
from schemas.codes import Flag, Reason, names

_REASONS = names(Reason)


async def order(signed: Signed, action: actions.Order) -> Json:
    _check_grouping(action)
    _charge(signed, action.orders)
    read = [_read(signed, new) for new in action.orders]
    requests = [each for each in read if isinstance(each, Request)]
    endings = signed.context.endings
    with endings.watch(signed.account) as watch:
        await signed.send(requests)
        await endings.wait(watch, [request.order for request in requests if request.order])
    for request in requests:
        request.order = watch.ended.get(request.order_id, request.order)
    return _statuses("order", [_status(signed, r) if isinstance(r, Request) else r for r in read])


async def cancel_orders(signed: Signed, action: actions.Cancel | actions.CancelByCloid) -> Json:
    requests = [
        cancel(signed.account, signed.market(each.asset).id, each.oid)
        if isinstance(each, actions.ByOid)
        else cancel(signed.account, signed.market(each.asset).id, 0, each.cloid.lower())
        for each in action.cancels
    ]
    await signed.send(requests)
    return _statuses(
        "cancel",
        [_error(signed, r.market, r.reason) if r.reason else "success" for r in requests],
    )


async def modify(signed: Signed, action: actions.Modify) -> None:
    _charge(signed, [action.order])
    status = await _change(signed, action.oid, action.order)
    if "error" in status:
        raise ActionError(status["error"])


async def batch_modify(signed: Signed, action: actions.BatchModify) -> Json:
    _charge(signed, [change.order for change in action.modifies])
    statuses: list[Json | str] = []
    for change in action.modifies:
        try:
            statuses.append(await _change(signed, change.oid, change.order))
        except RefusedError as error:
            if statuses and error.reason >= Reason.NOT_READY:  # Some were done, and some not.
                raise RefusedError(Reason.OUTCOME_UNKNOWN) from None
            raise
    return _statuses("order", statuses)


async def _change(signed: Signed, oid: int | str, terms: actions.NewOrder) -> Json:
    """A new price or size moves the order. Anything else takes a new order in its place."""
    new, market_id = _read(signed, terms), signed.market(terms.asset).id
    name = (oid, "") if isinstance(oid, int) else (0, oid.lower())
    old = signed.service.open_order(signed.account, market_id, *name)
    if old is None or not isinstance(new, Request):
        await signed.use_nonce()
        return new if isinstance(new, dict) else {"error": "Cannot modify canceled or filled order"}
    if _can_move(old, new):
        total_lots = old.filled_lots + new.quantity_lots
        moving = move(signed.account, market_id, new.price_ticks, total_lots, old.order_id)
        await signed.send([moving])
        return _status(signed, moving)
    await signed.use_nonce()
    ending = signed.dated(cancel(signed.account, market_id, old.order_id))
    try:
        await signed.service.replace(ending, signed.dated(new), despite_failure=False)
    except RefusedError as error:
        if error.reason >= Reason.NOT_READY:
            raise
        return _error(signed, market_id, error.reason)
    return _error(signed, market_id, ending.reason) if ending.reason else _status(signed, new)


def _can_move(old: OrderState, new: Request) -> bool:
    return (
        old.conditions is None
        and new.conditions is None
        and (old.side, old.order_type) == (new.side, new.order_type)
        and old.flags & Flag.REDUCE_ONLY == new.flags
        and new.client_id in ("", old.client_id)
    )


def _check_grouping(action: actions.Order) -> None:
    if action.builder is not None and action.builder.fee:
        raise ActionError("Builder fee has not been approved.")
    if isinstance(action.grouping, actions.Priority):
        raise ActionError("Priority fees are not supported.")
    if action.grouping == "normalTpsl":
        raise ActionError("normalTpsl is not supported. Send the TP/SL once the order has filled.")
    are_stops = all(new.kind.trigger and new.reduce_only for new in action.orders)
    if action.grouping == "positionTpsl" and not are_stops:
        raise ActionError("positionTpsl takes only reduce-only trigger orders.")


def _charge(signed: Signed, orders: list[actions.NewOrder]) -> None:
    service = signed.service
    account = service.view.registry.accounts[signed.account]
    for market_id, count in Counter(signed.market(new.asset).id for new in orders).items():
        service.access.charge_orders(signed.caller, account, market_id, count)


def _read(signed: Signed, new: actions.NewOrder) -> Request | Json:
    market = signed.market(new.asset)
    position = signed.service.position(signed.account, market)
    try:
        return read_order(market, signed.account, new, position)
    except RefusedError as error:
        return _error(signed, market.id, error.reason)
    except ActionError as error:
        return {"error": f"{error} asset={new.asset}"}


def _status(signed: Signed, request: Request) -> Json:
    order = request.order
    if request.reason or order is None:
        return _error(signed, request.market, request.reason)
    ids = {"oid": order.order_id} | ({"cloid": order.client_id} if order.client_id else {})
    if order.is_open:
        return {"resting": ids}
    if not order.filled_lots:
        return _error(signed, order.market, order.reason or Reason.NO_LIQUIDITY)
    market = signed.service.catalog.markets[order.market]
    average = vocabulary.average_price(market, order.filled_quote_units, order.filled_lots)
    return {
        "filled": {"totalSz": vocabulary.size(market, order.filled_lots), "avgPx": average, **ids}
    }


def _error(signed: Signed, market_id: int, reason: int) -> Json:
    service = signed.service
    service.traffic.refusals[_REASONS[reason]] += 1
    market, depth = service.catalog.markets[market_id], service.view.depths[market_id]
    bbo = "@".join(vocabulary.price(market, side.sweep(1)[0]) for side in (depth.bids, depth.asks))
    minimum = vocabulary.usd(market, minimum_units(market)).removesuffix(".0")
    words = words_for(reason, bbo=bbo, minimum=minimum)
    return {"error": f"{words} asset={signed.context.universe.asset_index(market_id)}"}


def _statuses(kind: str, statuses: list[Json | str]) -> Json:
    return {"type": kind, "data": {"statuses": statuses}}
