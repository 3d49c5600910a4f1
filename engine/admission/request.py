"""What a gateway asks of the sequencer. The answer is written into the same object."""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from mypy_extensions import i64, mypyc_attr

from engine.admission.order_state import Fill, OrderState
from engine.ledger.balances import Balance
from engine.risk.position import Position
from schemas.codes import Action, Change, OrderType, Reason, SelfTrade, Side
from schemas.custody_notes import Withdraw
from schemas.notes import CancelAll, Conditions, Note, SetCancelTimer, UseNonce
from schemas.perpetual_notes import AdjustMargin, ConfigurePosition, FundInsurance, Transfer


@final
@mypyc_attr(acyclic=True)
class Request:
    """Made by one of the functions below, and submitted once."""

    def __init__(self, action: i64, account: i64, market: i64) -> None:
        self.action = action
        self.account = account
        self.market = market
        self.side: i64 = Side.BUY
        self.order_type: i64 = OrderType.LIMIT
        self.self_trade: i64 = SelfTrade.EXPIRE_MAKER
        self.price_ticks: i64 = 0
        self.quantity_lots: i64 = 0
        self.order_id: i64 = 0
        self.client_id = ""
        self.conditions: Conditions | None = None
        self.other_leg: Request | None = None
        self.flags: i64 = 0
        self.note: Note | None = None  # Once admitted, it has the ids of what it created.
        self.nonce: UseNonce | None = None  # Logged first. If it is refused, so is the request.
        self.deadline_us: i64 = 0  # It is refused at any later logged time. 0 is never.
        self.waiter: Callable[[Request], object] = _ignore  # It must not refer back to this.

        # Admission's own.
        self.log_end_at_arrival: i64 = 0
        self.hold_units: i64 = 0
        self.funds: Balance | None = None
        self.position: Position | None = None
        self.sent_lots = 0
        self.is_in_flight = False
        self.principal: Request | None = None  # The request that this one's events answer.
        self.cause: i64 = Reason.NONE  # Why the exchange itself cancels an order.

        # The answer.
        self.reason: i64 = Reason.NONE  # Set if the request changed nothing, or may have failed.
        self.order: OrderState | None = None  # As the request's own command left it.
        self.other_order: OrderState | None = None  # The other leg, if that changed too.
        self.cancels: list[Request] | None = None  # What a cancel-all became, each with its answer.
        self.note_sequence: i64 = 0  # Where its note, or its refusal, is in the log.
        self._fills: list[Fill] | None = None  # Most orders have none, and a list is dear.

    @property
    def fills(self) -> list[Fill]:
        return self._fills or []

    def names(self, client_id: str) -> bool:
        """Whether this would place an order under that client id."""
        if self.action == Action.PLACE and self.client_id == client_id:
            return True
        return self.other_leg is not None and self.other_leg.names(client_id)

    def record(self, order: OrderState) -> None:
        """Take what concerns this request from a change that its command caused."""
        if order.order_id == self.order_id:
            if order.change != Change.UNCHANGED:
                self.order = order
            if order.fill is not None:
                self.add_fill(order.fill)
        elif self.order_id and order.other_leg_id == self.order_id:
            self.other_order = order
        else:
            return
        has_failed = order.change == Change.UNCHANGED or order.change == Change.REJECTED
        if has_failed and order.reason != Reason.OTHER_LEG:
            self.reason = order.reason

    def try_hold(self, funds: Balance, units: i64) -> bool:
        """Keep these from all later requests, until the view shows what became of them."""
        if units > funds.spendable_units:
            return False
        funds.in_flight_units += units
        self.funds, self.hold_units = funds, units
        return True

    def land(self) -> None:
        """The view now shows what this holds, so admission stops counting it apart."""
        if self.funds is not None:
            self.funds.in_flight_units -= self.hold_units
        if self.position is not None:
            self.position.send(self.side, -self.sent_lots, -self.hold_units)

    def add_fill(self, fill: Fill) -> None:
        if self._fills is None:
            self._fills = []
        self._fills.append(fill)


def tell_waiters(requests: list[Request]) -> None:
    for request in requests:
        request.waiter(request)


def _ignore(request: Request) -> None:
    pass


def place(
    account: i64,
    market: i64,
    side: i64,
    order_type: i64,
    price_ticks: i64,
    quantity_lots: i64,
    client_id: str = "",
    self_trade: i64 = SelfTrade.EXPIRE_MAKER,
    conditions: Conditions | None = None,
    flags: i64 = 0,
) -> Request:
    """A new order. A market order has a price of 0."""
    request = Request(Action.PLACE, account, market)
    request.side = side
    request.order_type = order_type
    request.price_ticks = price_ticks
    request.quantity_lots = quantity_lots
    request.client_id = client_id
    request.self_trade = self_trade
    request.conditions = conditions
    request.flags = flags
    return request


def pair(first: Request, second: Request) -> Request:
    """Two new orders, of which the first to fill or trigger ends the other."""
    first.other_leg = second
    return first


def cancel(
    account: i64, market: i64, order_id: i64 = 0, client_id: str = "", flags: i64 = 0
) -> Request:
    """End an order, named by its id or else by its client id. A pair ends as a whole."""
    request = Request(Action.CANCEL, account, market)
    request.flags = flags
    request.order_id = order_id
    request.client_id = client_id
    return request


def reduce(
    account: i64, market: i64, by_lots: i64, order_id: i64 = 0, client_id: str = ""
) -> Request:
    """Shrink an order, keeping its place in the queue."""
    request = cancel(account, market, order_id, client_id)
    request.action = Action.REDUCE
    request.quantity_lots = by_lots
    return request


def amend(
    account: i64, market: i64, to_lots: i64, order_id: i64 = 0, client_id: str = ""
) -> Request:
    """Shrink an order to a new total, which counts what has filled."""
    request = reduce(account, market, to_lots, order_id, client_id)
    request.action = Action.AMEND
    return request


def move(
    account: i64,
    market: i64,
    price_ticks: i64,
    to_lots: i64,
    order_id: i64 = 0,
    client_id: str = "",
) -> Request:
    """Give a resting perpetual order a new price and total. Only shrinking keeps its place."""
    request = reduce(account, market, to_lots, order_id, client_id)
    request.action = Action.MOVE
    request.price_ticks = price_ticks
    return request


def change_collateral(note: Transfer | FundInsurance | AdjustMargin | ConfigurePosition) -> Request:
    """These take their turn among the account's orders, as they need the same funds."""
    return _carrying(note, note.account)


def withdraw(note: Withdraw) -> Request:
    """Its answer's note is the `Withdrawal` that it became."""
    return _carrying(note, note.account)


def cancel_all(account: i64, market: i64 = 0) -> Request:
    """End an account's orders in one market, or in all, those sent just before it included."""
    return _carrying(CancelAll(account, market), account)


def set_cancel_timer(account: i64, market: i64, countdown_us: int) -> Request:
    return _carrying(SetCancelTimer(account, market, countdown_us), account)


def operate(note: Note) -> Request:
    """A command from an operator, a price feed or the risk flow. It never waits."""
    return _carrying(note, 0)


def _carrying(note: Note, account: i64) -> Request:
    request = Request(Action.NOTE, account, 0)
    request.note = note
    return request
