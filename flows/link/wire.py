"""A `Request` and its answer as bytes. Any note crosses, as `AnyNote` describes them all."""

from typing import Annotated, Literal

from librt.strings import BytesWriter
from msgspec import DecodeError, Meta, Raw, Struct, msgpack

from engine.admission.order_state import Fill, OrderState
from engine.admission.request import Request, cancel
from schemas.all_notes import AnyNote
from schemas.codes import Action
from schemas.notes import Conditions, UseNonce
from schemas.rows import OrderEventCursor

MAX_REQUEST_BYTES = 1 << 18

_U16 = Annotated[int, Meta(ge=0, lt=1 << 16)]
_I64 = Annotated[int, Meta(le=(1 << 63) - 1)]
_Fill = tuple[int, int, int, int, int, bool]


class _Terms(Struct, array_like=True, gc=False):
    action: Literal[1, 2, 3, 4, 5, 6]  # Only admission itself may release a stop.
    account: _I64
    market: _I64
    side: _U16
    order_type: _U16
    self_trade: _U16
    price_ticks: _I64
    quantity_lots: _I64
    order_id: _I64
    client_id: str
    flags: _U16
    conditions: Conditions | None
    note: AnyNote | None
    nonce: UseNonce | None
    deadline_us: _I64
    other_leg: "_Terms | None"


class _Order(Struct, array_like=True, gc=False):
    row: bytes
    client_id: str
    conditions: Conditions | None
    fill: _Fill | None


class _Answer(Struct, array_like=True, gc=False):
    reason: int
    market: int
    order_id: int
    note_sequence: int
    note: AnyNote | None
    order: _Order | None
    other_order: _Order | None
    fills: list[_Fill]
    other_leg: "_Answer | None"
    cancels: "list[_Answer] | None"


_encode = msgpack.Encoder().encode
_decode_terms = msgpack.Decoder(_Terms).decode
_decode_answer = msgpack.Decoder(_Answer).decode


def write_request(request: Request) -> Raw | None:
    """None if it holds what no command could: a huge number, half a character, too much text."""
    try:
        written = _encode(_terms_of(request))
    except (OverflowError, UnicodeEncodeError):
        return None
    return Raw(written) if len(written) <= MAX_REQUEST_BYTES else None


def read_request(written: Raw) -> Request | None:
    """None if it is not one that `engine.admission.request` could have made."""
    try:
        return _request_of(_decode_terms(written))
    except (DecodeError, ValueError, RecursionError):
        return None


def write_answer(request: Request) -> Raw:
    return Raw(_encode(_answer_of(request)))


def read_answer(written: Raw, request: Request) -> None:
    """Write the answer into the request that was sent."""
    _fill_in(request, _decode_answer(written))


def _terms_of(request: Request) -> _Terms:
    return _Terms(
        request.action,  # type: ignore[arg-type]
        request.account,
        request.market,
        request.side,
        request.order_type,
        request.self_trade,
        request.price_ticks,
        request.quantity_lots,
        request.order_id,
        request.client_id,
        request.flags,
        request.conditions,
        request.note,  # type: ignore[arg-type]
        request.nonce,
        request.deadline_us,
        request.other_leg and _terms_of(request.other_leg),
    )


def _request_of(terms: _Terms) -> Request:
    if (terms.action == Action.NOTE) == (terms.note is None):
        raise ValueError("its action and its note disagree")
    request = Request(terms.action, terms.account, terms.market)
    request.side = terms.side
    request.order_type = terms.order_type
    request.self_trade = terms.self_trade
    request.price_ticks = terms.price_ticks
    request.quantity_lots = terms.quantity_lots
    request.order_id = terms.order_id
    request.client_id = terms.client_id
    request.flags = terms.flags
    request.conditions = terms.conditions
    request.note = terms.note
    request.nonce = terms.nonce
    request.deadline_us = terms.deadline_us
    if (leg := terms.other_leg) is not None:
        if leg.other_leg is not None or not terms.action == leg.action == Action.PLACE:
            raise ValueError("a pair is two new orders")
        request.other_leg = _request_of(leg)
    return request


def _answer_of(request: Request) -> _Answer:
    return _Answer(
        request.reason,
        request.market,
        request.order_id,
        request.note_sequence,
        request.note,  # type: ignore[arg-type]
        _written_order(request.order),
        _written_order(request.other_order),
        list(map(_written_fill, request.fills)),
        request.other_leg and _answer_of(request.other_leg),
        None if request.cancels is None else list(map(_answer_of, request.cancels)),
    )


def _fill_in(request: Request, answer: _Answer) -> Request:
    request.reason = answer.reason
    request.order_id = answer.order_id or request.order_id
    request.note_sequence = answer.note_sequence
    request.note = answer.note or request.note
    request.order = _read_order(answer.order)
    request.other_order = _read_order(answer.other_order)
    for fill in answer.fills:
        request.add_fill(Fill(*fill))
    if request.other_leg is not None and answer.other_leg is not None:
        _fill_in(request.other_leg, answer.other_leg)
    if answer.cancels is not None:
        request.cancels = [_fill_in(cancel(request.account, c.market), c) for c in answer.cancels]
    return request


def _written_order(order: OrderState | None) -> _Order | None:
    if order is None:
        return None
    order.write(row := BytesWriter())
    fill = order.fill and _written_fill(order.fill)
    return _Order(row.getvalue(), order.client_id, order.conditions, fill)


def _read_order(order: _Order | None) -> OrderState | None:
    if order is None:
        return None
    (row := OrderEventCursor(order.row)).advance()
    return OrderState(row, order.client_id, order.conditions, order.fill and Fill(*order.fill))


def _written_fill(fill: Fill) -> _Fill:
    return (
        fill.trade_id,
        fill.price_ticks,
        fill.quantity_lots,
        fill.fee_units,
        fill.profit_units,
        fill.is_maker,
    )
