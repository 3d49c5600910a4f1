"""Every type of query, with its fields and its weight."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from api.access import Caller
from api.hyperliquid.http import unreadable
from api.hyperliquid.info import accounts, activity, markets, queries
from api.hyperliquid.info.queries import OfUser, Past, Query, Typed, read
from api.hyperliquid.signed import Context
from api.service import RefusedError
from schemas.codes import Reason

LIGHT, HEAVY = 2, 20  # A heavy query may ask ClickHouse.

_Answer = Callable[[Context, Any], Awaitable[object]]


class Call(NamedTuple):
    answer: _Answer
    shape: type[Query] = Query
    weight: int = LIGHT


def _always(content: object, shape: type[Query] = OfUser) -> Call:
    """For what Tapeline has none of."""

    async def answer(context: Context, query: Query) -> object:
        return content

    return Call(answer, shape)


CALLS = {
    "meta": Call(markets.meta),
    "metaAndAssetCtxs": Call(markets.meta_and_contexts),
    "spotMeta": Call(markets.spot_meta),
    "spotMetaAndAssetCtxs": Call(markets.spot_meta_and_contexts),
    "exchangeStatus": Call(markets.status),
    "allMids": Call(markets.all_mids),
    "predictedFundings": Call(markets.predicted_fundings),
    "l2Book": Call(markets.book, queries.Book),
    "recentTrades": Call(markets.recent_trades, queries.OfCoin, HEAVY),
    "candleSnapshot": Call(markets.candles, queries.CandleSnapshot, HEAVY),
    "fundingHistory": Call(markets.funding_history, queries.Rates, HEAVY),
    "clearinghouseState": Call(accounts.state, OfUser, HEAVY),
    "activeAssetData": Call(accounts.room, queries.OnePosition),
    "spotClearinghouseState": Call(accounts.spot_state, OfUser),
    "userFees": Call(accounts.fees, OfUser),
    "userRateLimit": Call(accounts.rate_limit, OfUser),
    "userRole": Call(accounts.role, OfUser),
    "extraAgents": Call(accounts.agents, OfUser),
    "openOrders": Call(activity.open_orders, OfUser),
    "frontendOpenOrders": Call(activity.full_open_orders, OfUser),
    "orderStatus": Call(activity.order_status, queries.OneOrder, HEAVY),
    "historicalOrders": Call(activity.past_orders, OfUser, HEAVY),
    "userFills": Call(activity.latest_fills, Past, HEAVY),
    "userFillsByTime": Call(activity.fills_by_time, queries.Since, HEAVY),
    "userFunding": Call(activity.funding, Past, HEAVY),
    "userNonFundingLedgerUpdates": Call(activity.transfers, Past, HEAVY),
    "perpDexs": _always([None], Query),
    "perpsAtOpenInterestCap": _always([], Query),
    "userAbstraction": _always("disabled"),
    "userDexAbstraction": _always(False),
    "userToMultiSigSigners": _always(None),
    "subAccounts": _always([]),
    "userVaultEquities": _always([]),
    "userTwapSliceFills": _always([]),
    "approvedBuilders": _always([]),
    "maxBuilderFee": _always(0),
}


async def inform(context: Context, caller: Caller, body: bytes) -> object:
    """Raises one of `api.hyperliquid.http.CALL_ERRORS` for what is not answered with a 200."""
    service = context.service
    service.access.charge_weight(caller, None, 1)
    name = read(body, Typed).type
    if name not in CALLS:
        raise unreadable(f"unknown type {name!r}")
    call = CALLS[name]
    query = read(body, call.shape)
    service.access.charge_weight(caller, None, call.weight - 1)
    if isinstance(query, OfUser) and not await service.catch_up():
        raise RefusedError(Reason.NOT_READY)
    service.check_ready()
    return await call.answer(context, query)
