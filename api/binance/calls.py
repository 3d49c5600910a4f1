"""Every Binance call that is supported, under its REST route and its WebSocket API method."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from api.binance import account, exchange_info, klines, market_data, pairs, tickers, trading
from api.binance.params import Params
from api.binance.replacing import cancel_replace
from api.binance.trading import Ticket
from api.service import Service
from schemas.notes import Permission

Handler = Callable[[Service, int, Params], Ticket | Awaitable[object]]
Weight = int | Callable[[Params], int]


class Call(NamedTuple):
    route: str  # The HTTP method and the path, which is under its table's root unless absolute.
    socket_method: str  # Empty if the WebSocket API has none.
    handle: Handler
    weight: Weight
    permission: Permission | None  # None if the call needs no key.
    orders: int = 0  # What it counts for against the limits on new orders.
    is_signed: bool = True  # If not, the API key alone will do, and `apiKey` hands it on.
    batch: Callable[[Params], list[Params]] | None = None  # Its orders, if each has its own symbol.


def public(
    path: str, method: str, handle: Callable[[Service, Params], Awaitable[object]], weight: Weight
) -> Call:
    return Call(
        f"GET {path}", method, lambda service, _, params: handle(service, params), weight, None
    )


def read(path: str, method: str, handle: Handler, weight: Weight) -> Call:
    return Call(f"GET {path}", method, handle, weight, "read")


def trade(route: str, method: str, handle: Handler, weight: Weight, orders: int = 0) -> Call:
    return Call(route, method, handle, weight, "trade", orders)


def _trial_weight(params: Params) -> int:
    return 20 if params.flag("computeCommissionRates") else 1


def if_sent(name: str, weight: int, otherwise: int) -> Weight:
    return lambda params: weight if params.get(name) else otherwise


def _depth_weight(params: Params) -> int:
    levels = params.limit(100, 5000)
    return 5 if levels <= 100 else 25 if levels <= 500 else 50 if levels <= 1000 else 250


_PUBLIC = [
    public("ping", "ping", market_data.ping, 1),
    public("time", "time", market_data.server_time, 1),
    public("depth", "depth", market_data.depth, _depth_weight),
    public("trades", "trades.recent", market_data.trades, 25),
    public("historicalTrades", "trades.historical", market_data.trades, 25),
    public("aggTrades", "trades.aggregate", market_data.aggregate_trades, 4),
    public("klines", "klines", klines.klines, 2),
    public("uiKlines", "uiKlines", klines.klines, 2),
    public("avgPrice", "avgPrice", tickers.average_price, 2),
    public("ticker/24hr", "ticker.24hr", tickers.rolling_day, tickers.day_weight),
    public("ticker/price", "ticker.price", tickers.last_prices, if_sent("symbol", 2, 4)),
    public("ticker/bookTicker", "ticker.book", tickers.best_prices, if_sent("symbol", 2, 4)),
]
_LISTINGS = [
    public("exchangeInfo", "exchangeInfo", exchange_info.spot, 20),
    public("/sapi/v1/system/status", "", exchange_info.system_status, 1),
    public("/dapi/v1/exchangeInfo", "", exchange_info.no_markets, 1),
    public("/sapi/v1/margin/allPairs", "", exchange_info.no_margin_pairs, 1),
    public("/sapi/v1/margin/isolated/allPairs", "", exchange_info.no_margin_pairs, 1),
]
_READING = [
    read("account", "account.status", account.information, 20),
    read("account/commission", "account.commission", account.commission, 20),
    read("rateLimit/order", "account.rateLimits.orders", account.order_counts, 40),
    read("order", "order.status", account.one_order, 4),
    read("openOrders", "openOrders.status", account.open_orders, if_sent("symbol", 6, 80)),
    read("allOrders", "allOrders", account.all_orders, 20),
    read("myTrades", "myTrades", account.own_trades, if_sent("orderId", 5, 20)),
    read("orderList", "orderList.status", pairs.one_pair, 4),
    read("openOrderList", "openOrderLists.status", pairs.open_pairs, 6),
    read("allOrderList", "allOrderLists", pairs.all_pairs, 20),
    read("/sapi/v1/asset/tradeFee", "", account.trade_fees, 1),
]
_TRADING = [
    trade("POST order", "order.place", trading.new_order, 1, orders=1),
    trade("POST order/test", "order.test", account.trial_order, _trial_weight),
    trade("POST order/cancelReplace", "order.cancelReplace", cancel_replace, 1, orders=1),
    trade("PUT order/amend/keepPriority", "order.amend.keepPriority", trading.amend_order, 4),
    trade("DELETE order", "order.cancel", trading.cancel_order, 1),
    trade("DELETE openOrders", "openOrders.cancelAll", trading.cancel_open_orders, 1),
    trade("POST countdownCancelAll", "countdownCancelAll", trading.set_countdown, 10),
    trade("POST orderList/oco", "orderList.place.oco", pairs.new_pair, 1, orders=2),
    trade("POST order/oco", "orderList.place", pairs.new_pair_by_old_names, 1, orders=2),
    trade("DELETE orderList", "orderList.cancel", pairs.cancel_pair, 1),
]

CALLS = [*_PUBLIC, *_LISTINGS, *_READING, *_TRADING]
BY_SOCKET_METHOD = {call.socket_method: call for call in CALLS if call.socket_method}
