"""ExecutionReports and rejects. An event's report depends on no clock, so it can be made again."""

from typing import NamedTuple
from uuid import uuid4

from api.binance.vocabulary import client_id_or_default
from api.figures import fee_asset
from api.fix import order_terms as terms
from api.fix.codec import Message, fields, timestamp
from api.fix.reasons import CXL_REJ_REASONS, ORD_REJ_REASONS, OTHER, TEXTS, TOO_LATE_TO_CANCEL
from api.service import Order
from engine.admission.order_checks import MAX_CLIENT_ID_LENGTH
from engine.admission.order_state import Fill, OrderState
from schemas.amounts import format_units
from schemas.codes import Change, Flag, OrderType, Reason, SelfTrade, Status, Trigger
from schemas.markets import Market
from schemas.notes import Conditions

REPLACED, REJECTED, RESTATED, STATUS = "5", "8", "D", "I"  # ExecType.
PENDING = {"D": "A", "F": "6", "G": "E"}  # ExecType and OrdStatus, by the request's MsgType.

_EXEC_TYPES = {
    Change.PLACED: "0",
    Change.FILLED: "F",
    Change.REDUCED: REPLACED,
    Change.MOVED: REPLACED,
    Change.CANCELED: "4",
    Change.EXPIRED: "C",
    Change.REJECTED: REJECTED,
    Change.TRIGGERED: RESTATED,
    Change.RELEASED: RESTATED,
}
_STATUSES = {
    Status.NEW: "0",
    Status.PARTIALLY_FILLED: "1",
    Status.FILLED: "2",
    Status.CANCELED: "4",
    Status.EXPIRED: "C",
    Status.REJECTED: REJECTED,
}
_SIDES = {side: code for code, side in terms.SIDES.items()}
_SELF_TRADE_MODES = {mode: code for code, mode in terms.SELF_TRADE_MODES.items()}
_IMMEDIATE = {OrderType.IOC: terms.IOC, OrderType.FOK: terms.FOK}
_FORCED = Flag.LIQUIDATION | Flag.DELEVERAGE
_BY_THE_MARKET = 8  # ExecRestatementReason.
_EXTRA_DECIMALS = 4  # Of an average price.
_LAST_MS = 253_402_300_799_999  # A timestamp's year has four digits.
_NO_CONDITIONS = Conditions()


class Shown(NamedTuple):
    """How an order is known at the end of its chain of replacements."""

    client_id: str
    earlier_lots: int = 0  # Filled by the orders that it replaced.
    earlier_quote_units: int = 0


def name_of(order: Order) -> str:
    return client_id_or_default(order.client_id, order.order_id)


def is_client_id(text: str) -> bool:
    return len(text) <= MAX_CLIENT_ID_LENGTH and text.isascii() and text.isprintable()


def event(market: Market, order: OrderState, shown: Shown | None = None, kind: str = "") -> str:
    """`kind` is an ExecType in place of the event's own."""
    fill, change = order.fill, order.change
    if fill is None:
        exec_id, rest = f"{order.order_id}-{order.sequence}-{change}", ""
    else:
        exec_id, rest = f"{order.order_id}-T{fill.trade_id}", _fill(market, order.side, fill)
    if change == Change.REJECTED:
        rest = fields(("103", ORD_REJ_REASONS.get(order.reason, OTHER)))
    elif _EXEC_TYPES[change] == RESTATED:
        rest = fields(("378", _BY_THE_MARKET))
    if order.reason or order.flags & _FORCED:
        rest += fields(("58", _remark(order)))
    kind = kind or _EXEC_TYPES[change]
    return f"17={exec_id}\x01150={kind}\x01{_state(market, order, shown)}{rest}"


def status(market: Market, order: Order, shown: Shown | None) -> str:
    head = fields(("17", 0), ("150", STATUS))
    return head + _state(market, order, shown) + fields(("58", _remark(order)))


def duplicate(market: Market, order: Order, shown: Shown) -> str:
    """It has the first order's state, or the client might take that one for rejected."""
    reason = Reason.DUPLICATE_CLIENT_ID
    head = fields(("17", uuid4().hex), ("150", REJECTED), ("103", ORD_REJ_REASONS[reason]))
    return head + _state(market, order, shown) + fields(("58", TEXTS[reason]))


def pending(market: Market, order: Order, shown: Shown, request: Message, reason: int) -> str:
    kind = PENDING[request["35"]]
    head = fields(("17", uuid4().hex), ("150", kind), ("41", shown.client_id))
    state = _state(market, order, shown._replace(client_id=request["11"]), kind)
    return head + state + fields(("58", TEXTS[reason]))


def without_order(request: Message, kind: str, reason: int) -> str:
    """For a request that is refused or in doubt, or that asks after an unknown order."""
    is_refused = kind in (REJECTED, STATUS)
    return fields(
        ("17", 0 if kind == STATUS else uuid4().hex),
        ("150", kind),
        ("37", "NONE"),
        ("11", request.get("11")),
        ("41", request.get("41")),
        ("39", REJECTED if is_refused else kind),
        ("103", ORD_REJ_REASONS.get(reason, OTHER) if is_refused else None),
        ("55", request.get("55", "[N/A]")),
        ("54", request.get("54", "1")),
        *[(tag, 0) for tag in ("151", "14", "6")],
        ("58", TEXTS[reason]),
    )


def cancel_reject(
    client_id: str, original_id: str, is_replace: bool, order: Order | None, reason: int
) -> str:
    is_late = reason == Reason.UNKNOWN_ORDER and order is not None and not order.is_open
    return fields(
        ("37", order.order_id if order else "NONE"),
        ("11", client_id),
        ("41", original_id),
        ("39", _STATUSES[order.status] if order else REJECTED),
        ("434", 2 if is_replace else 1),
        ("102", TOO_LATE_TO_CANCEL if is_late else CXL_REJ_REASONS.get(reason, OTHER)),
        ("58", TEXTS[reason]),
    )


def _state(market: Market, order: Order, shown: Shown | None, status: str = "") -> str:
    """Every report has this, so it is one f-string. No value in it can hold SOH."""
    name, earlier_lots, earlier_units = shown or (order.client_id or name_of(order), 0, 0)
    lots, filled_lots = order.quantity_lots, order.filled_lots
    quantity = market.format_quantity(lots + earlier_lots)
    if all_lots := filled_lots + earlier_lots:
        filled = market.format_quantity(all_lots)
        average = _average_price(market, all_lots, order.filled_quote_units + earlier_units)
        left = market.format_quantity(lots - filled_lots)
    else:
        filled, average, left = "0", "0", quantity
    code = Status.PARTIALLY_FILLED if order.status == Status.NEW and all_lots else order.status
    return (
        f"37={order.order_id}\x0111={name}\x0139={status or _STATUSES[code]}\x01"
        f"1={order.account}\x0155={market.symbol}\x0154={_SIDES[order.side]}\x01"
        f"38={quantity}\x01{_terms(market, order)}151={left if code < Status.FILLED else 0}\x01"
        f"14={filled}\x016={average}\x0160={timestamp(order.time_us // 1000)}\x01"
    )


def _terms(market: Market, order: Order) -> str:
    order_type, is_default = order.order_type, order.self_trade == SelfTrade.EXPIRE_MAKER
    is_market, price = order_type == OrderType.MARKET, market.format_price(order.price_ticks)
    is_reducing = order.flags & Flag.REDUCE_ONLY
    if order_type == OrderType.LIMIT and is_default and not (order.conditions or is_reducing):
        return f"40={terms.LIMIT}\x0144={price}\x0159={terms.GTC}\x01"
    more = order.conditions or _NO_CONDITIONS
    kinds = {
        Trigger.NONE: terms.MARKET if is_market else terms.LIMIT,
        Trigger.STOP_LOSS: terms.STOP if is_market else terms.STOP_LIMIT,
        Trigger.TAKE_PROFIT: terms.TAKE_PROFIT,
    }
    lasting = terms.IOC if is_market and not more.trigger else _IMMEDIATE.get(order_type, terms.GTC)
    options = {terms.POST_ONLY: order_type == OrderType.POST_ONLY, terms.REDUCE_ONLY: is_reducing}
    is_waiting = order.flags & (Flag.UNTRIGGERED | Flag.PARKED)
    return fields(
        ("40", kinds[more.trigger]),
        ("44", None if is_market else price),
        ("59", terms.GTD if more.expires_us else lasting),
        ("126", timestamp(min(more.expires_us // 1000, _LAST_MS)) if more.expires_us else None),
        ("99", market.format_price(more.stop_ticks) if more.stop_ticks else None),
        ("636", ("N" if is_waiting else "Y") if more.trigger and order.is_open else None),
        ("111", market.format_quantity(more.display_lots) if more.display_lots else None),
        ("152", market.format_quote(more.quote_units) if more.quote_units else None),
        ("18", " ".join(code for code, is_set in options.items() if is_set)),
        ("7928", None if is_default else _SELF_TRADE_MODES[order.self_trade]),
    )


def _fill(market: Market, side: int, fill: Fill) -> str:
    asset = fee_asset(market, side, fill.fee_units)
    return (
        f"527={fill.trade_id}\x0132={market.format_quantity(fill.quantity_lots)}\x01"
        f"31={market.format_price(fill.price_ticks)}\x01851={1 if fill.is_maker else 2}\x01"
        f"12={format_units(fill.fee_units, asset.scale)}\x0113=3\x01479={asset.name}\x01"
    )


def _average_price(market: Market, lots: int, quote_units: int) -> str:
    """Rounded to the nearest."""
    spec, base_units = market.spec, lots * market.lot_units
    scaled = quote_units * 10 ** (spec.base.scale + _EXTRA_DECIMALS)
    units = (2 * scaled + base_units) // (2 * base_units)
    return format_units(units, spec.quote.scale + _EXTRA_DECIMALS).rstrip("0").rstrip(".")


def _remark(order: Order) -> str:
    if order.reason:
        return TEXTS[order.reason]
    if order.flags & Flag.DELEVERAGE:
        return "deleverage: the exchange closed the position against a failing one"
    return "liquidation: the exchange's own order" if order.flags & Flag.LIQUIDATION else ""
