"""Binance's words for the engine's codes."""

import re

from schemas.amounts import format_units
from schemas.codes import OrderType, SelfTrade, Side, Status, Trigger, names

Json = dict[str, object]

SIDES = {"BUY": Side.BUY, "SELL": Side.SELL}
SIDE_NAMES = {code: name for name, code in SIDES.items()}
SELF_TRADE_NAMES = {code: name.upper() for code, name in names(SelfTrade).items()}
SELF_TRADE_MODES = {name: code for code, name in SELF_TRADE_NAMES.items()}
DEFAULT_SELF_TRADE_MODE = "EXPIRE_MAKER"
STATUS_NAMES = {code: name.upper() for code, name in names(Status).items()}

# Binance's `type` and `timeInForce` together say what the engine's type and trigger do.
TYPES = {
    "LIMIT": (OrderType.LIMIT, Trigger.NONE),
    "LIMIT_MAKER": (OrderType.POST_ONLY, Trigger.NONE),
    "MARKET": (OrderType.MARKET, Trigger.NONE),
    "STOP_LOSS": (OrderType.MARKET, Trigger.STOP_LOSS),
    "STOP_LOSS_LIMIT": (OrderType.LIMIT, Trigger.STOP_LOSS),
    "TAKE_PROFIT": (OrderType.MARKET, Trigger.TAKE_PROFIT),
    "TAKE_PROFIT_LIMIT": (OrderType.LIMIT, Trigger.TAKE_PROFIT),
}
_IMMEDIATE = {"IOC": OrderType.IOC, "FOK": OrderType.FOK}
TIMES_IN_FORCE = {"GTC": OrderType.LIMIT, "GTD": OrderType.LIMIT, **_IMMEDIATE}
TYPE_NAMES = {codes: (name, "GTC") for name, codes in TYPES.items()} | {
    (immediate, trigger): (name, time_in_force)
    for name, (order_type, trigger) in TYPES.items()
    for time_in_force, immediate in _IMMEDIATE.items()
    if order_type == OrderType.LIMIT
}

_DEFAULT_CLIENT_ID = re.compile("tapeline-([1-9][0-9]{0,17})")


def client_id_or_default(client_id: str, order_id: int) -> str:
    """Binance names an order that its client did not. A name made from the id needs no storing."""
    return client_id or f"tapeline-{order_id}"


def order_id_in(client_id: str) -> int:
    """The id of the order that has this name by default, or 0."""
    found = _DEFAULT_CLIENT_ID.fullmatch(client_id)
    return int(found[1]) if found else 0


def rate_text(ppm: int) -> str:
    return format_units(ppm * 100, 8)
