"""From the fields that describe an order to the engine's request."""

from collections.abc import Callable
from functools import partial

from api.binance.vocabulary import order_id_in
from api.fix.codec import Message
from api.service import RefusedError
from engine.admission.request import Request, place
from schemas.amounts import MAX_UNITS, parse_units
from schemas.codes import Flag, OrderType, Reason, SelfTrade, Side, Trigger
from schemas.markets import Catalog, Market
from schemas.notes import Conditions

SIDES = {"1": Side.BUY, "2": Side.SELL}
SELF_TRADE_MODES = {
    "M": SelfTrade.EXPIRE_MAKER,
    "T": SelfTrade.EXPIRE_TAKER,
    "B": SelfTrade.EXPIRE_BOTH,
}
MARKET, LIMIT, STOP, STOP_LIMIT, TAKE_PROFIT = "1", "2", "3", "4", "J"  # OrdType.
GTC, IOC, FOK, GTD = "1", "3", "4", "6"  # TimeInForce.
POST_ONLY, REDUCE_ONLY = "6", "E"  # ExecInst.

_LASTING = {GTC: OrderType.LIMIT, GTD: OrderType.LIMIT, IOC: OrderType.IOC, FOK: OrderType.FOK}
_TRIGGERS = {
    STOP: Trigger.STOP_LOSS,
    STOP_LIMIT: Trigger.STOP_LOSS,
    TAKE_PROFIT: Trigger.TAKE_PROFIT,
}
_RARE_TAGS = frozenset(["99", "111", "126", "152"])


def market_of(catalog: Catalog, message: Message) -> Market:
    market = catalog.markets_by_symbol.get(message.get("55", ""))
    if market is None:
        raise RefusedError(Reason.UNKNOWN_MARKET)
    return market


def read_order(market: Market, account: int, message: Message) -> Request:
    kind, lasting, options = message["40"], message.get("59", GTC), message.get("18", "")
    is_market = kind in (MARKET, STOP) or (kind == TAKE_PROFIT and "44" not in message)
    order_type = OrderType.MARKET if is_market else _LASTING[lasting]
    if is_market and ("44" in message or lasting == FOK):
        raise RefusedError(Reason.BAD_TERMS)
    if POST_ONLY in options:
        if order_type != OrderType.LIMIT:
            raise RefusedError(Reason.BAD_TERMS)
        order_type = OrderType.POST_ONLY
    if order_id_in(client_id := message["11"]):  # The names that the exchange gives.
        raise RefusedError(Reason.BAD_CLIENT_ID)
    is_plain = kind not in _TRIGGERS and lasting != GTD and _RARE_TAGS.isdisjoint(message)
    is_by_amount = "152" in message and "38" not in message
    return place(
        account,
        market.id,
        SIDES[message["54"]],
        order_type,
        0 if is_market else _amount(market.parse_price, message, "44", Reason.BAD_PRICE),
        0 if is_by_amount else _amount(market.parse_quantity, message, "38", Reason.BAD_QUANTITY),
        client_id,
        SELF_TRADE_MODES[message.get("7928", "M")],
        None if is_plain else _conditions(market, message),
        Flag.REDUCE_ONLY if REDUCE_ONLY in options else 0,
    )


def _conditions(market: Market, message: Message) -> Conditions:
    def if_sent(parse: Callable[[str], int], tag: str, reason: int) -> int:
        return _amount(parse, message, tag, reason) if tag in message else 0

    expires_ms = message.time_ms("126") if "126" in message else 0
    if expires_ms <= 0 if message.get("59") == GTD else "126" in message:
        raise RefusedError(Reason.BAD_EXPIRY)
    parse_quote = partial(parse_units, scale=market.spec.quote.scale)
    return Conditions(
        quote_units=if_sent(parse_quote, "152", Reason.BAD_QUANTITY),
        display_lots=if_sent(market.parse_quantity, "111", Reason.BAD_DISPLAY_QUANTITY),
        expires_us=expires_ms * 1000,
        trigger=_TRIGGERS.get(message["40"], Trigger.NONE),
        stop_ticks=if_sent(market.parse_price, "99", Reason.BAD_STOP_PRICE),
    )


def _amount(parse: Callable[[str], int], message: Message, tag: str, reason: int) -> int:
    """To the engine 0 means that a term is absent, so a 0 that was sent is refused here."""
    try:
        amount = parse(message.get(tag, ""))
    except (ValueError, OverflowError):
        raise RefusedError(reason) from None
    if not 0 < amount < MAX_UNITS:
        raise RefusedError(reason)
    return amount
