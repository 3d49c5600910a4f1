"""The messages that change orders. What succeeds is reported from the events, not from here."""

from functools import partial

from api.fix.answers import ALL_MARKETS, Answers
from api.fix.chains import Chains, Step
from api.fix.codec import Message, fields
from api.fix.order_terms import SIDES, market_of, read_order
from api.fix.reports import is_client_id, name_of
from api.fix.session import Session
from api.fix.turns import Turns
from api.service import RefusedError, Service
from engine.admission.order_state import OrderState
from engine.admission.request import Request, amend, cancel, cancel_all, move
from schemas.codes import Change, Flag, OrderType, Reason
from schemas.markets import Market

_ENDS_IN_DOUBT = Reason.OUTCOME_UNKNOWN, Reason.AT_VENUE


class Trading:
    """Its handlers raise `RefusedError` or `RateLimitedError` if they submit nothing."""

    def __init__(
        self, service: Service, session: Session, chains: Chains, turns: Turns, answers: Answers
    ) -> None:
        self._service = service
        self._session = session
        self._account = session.account
        self._chains = chains
        self._turns = turns
        self._answers = answers

    def place(self, message: Message) -> None:
        request = self._read_order(market_of(self._service.catalog, message), message)
        if self._chains.logged_name(request.client_id) != request.client_id:
            raise RefusedError(Reason.DUPLICATE_CLIENT_ID)
        self._turns.submit(request, partial(self._on_placed, message))

    def cancel(self, message: Message) -> None:
        """An order that is still in flight has no id here, but admission knows its name."""
        market = market_of(self._service.catalog, message)
        order_id, name = self._answers.names_in(message)
        if order := self._answers.open_order(message):
            self._check_is_meant(order, market, message)
            order_id, name = order.order_id, name_of(order)
        self._ask(message, name, "cancel", cancel(self._account, market.id, order_id, name))

    def replace(self, message: Message) -> None:
        market, view = market_of(self._service.catalog, message), self._service.view
        order = self._answers.open_order(message)
        if order is None:
            raise RefusedError(Reason.UNKNOWN_ORDER)
        self._check_is_meant(order, market, message)
        new, name = self._read_order(market, message), name_of(order)
        is_alias = self._chains.logged_name(new.client_id) != new.client_id
        if is_alias or view.orders[self._account].receipt(new.client_id, view.time_us):
            raise RefusedError(Reason.DUPLICATE_CLIENT_ID)
        total_lots = new.quantity_lots = new.quantity_lots - self._chains.shown(order).earlier_lots
        if total_lots <= order.filled_lots:
            raise RefusedError(Reason.NOT_A_REDUCTION)
        if request := _in_place(market, order, new):
            self._ask(message, name, "amend", request)
            return
        if order.other_leg_id:  # Its cancel would end the other order of its pair too.
            raise RefusedError(Reason.BAD_TERMS)
        new.quantity_lots -= order.filled_lots
        self._service.check_order(new)
        self._chains.ask(name, "swap out", new.client_id)
        self._turns.submit_saved(
            cancel(self._account, market.id, order.order_id),
            partial(self._on_swapped_out, message, name, new, total_lots),
        )

    def cancel_all(self, message: Message) -> None:
        is_all = message["530"] == ALL_MARKETS
        market_id = 0 if is_all else market_of(self._service.catalog, message).id
        request = cancel_all(self._account, market_id)
        self._turns.submit_saved(request, partial(self._on_all_canceled, message))

    def is_unsettled(self, message: Message) -> bool:
        """Whether a cancel or a replacement depends on a request that may be in flight."""
        order = self._answers.open_order(message)
        name = name_of(order) if order else self._answers.names_in(message)[1]
        return self._chains.is_changing(name) or (order is None and message["35"] == "G")

    def _read_order(self, market: Market, message: Message) -> Request:
        session = self._session
        self._service.access.charge_orders(
            session.caller, session.credentials.account, market.id, 1
        )
        return read_order(market, self._account, message)

    def _check_is_meant(self, order: OrderState, market: Market, message: Message) -> None:
        if (order.market, order.side) != (market.id, SIDES[message["54"]]):
            raise RefusedError(Reason.BAD_TERMS)

    def _ask(self, message: Message, name: str, step: Step, request: Request) -> None:
        if not (is_client_id(message["11"]) and is_client_id(name)):  # Admission sees neither.
            raise RefusedError(Reason.BAD_CLIENT_ID)
        self._chains.ask(name, step, message["11"])
        self._turns.submit_saved(request, partial(self._on_changed, message, name))

    def _on_placed(self, message: Message, request: Request) -> None:
        if request.order is not None and not request.note_sequence:
            self._session.release(message)  # Even a rejection by the matcher is an event.
            self._turns.finish()
        else:
            self._turns.after_reports(partial(self._on_not_placed, message, request.reason))

    def _on_not_placed(self, message: Message, reason: int) -> None:
        """With no reason, admission knew it for a repeat of an earlier order."""
        if reason or not message.may_be_repeat:
            self._answers.refuse(message, reason or Reason.DUPLICATE_CLIENT_ID)
        elif message.get("97") == "Y":
            self._answers.tell_status(message)
        else:
            self._session.release(message)
        self._turns.finish()

    def _on_changed(self, message: Message, name: str, request: Request) -> None:
        if request.reason not in _ENDS_IN_DOUBT:
            self._chains.give_up(name)
        if request.reason:
            self._answers.refuse(message, request.reason)
        else:
            self._session.release(message)

    def _on_swapped_out(
        self, message: Message, name: str, new: Request, total_lots: int, request: Request
    ) -> None:
        """Only now is it known how much had filled, so the two never trade more than the total."""
        old = request.order
        if request.reason or old is None:
            self._chains.give_up(name)
            self._chains.give_up(new.client_id)
            self._answers.refuse(message, request.reason)
            return
        new.quantity_lots = total_lots - old.filled_lots
        self._turns.submit_saved(new, partial(self._on_swapped_in, message, old))

    def _on_swapped_in(self, message: Message, old: OrderState, request: Request) -> None:
        self._chains.give_up(request.client_id)
        is_placed = request.order is not None and request.order.change != Change.REJECTED
        if request.reason == Reason.OUTCOME_UNKNOWN:
            self._answers.refuse(message, request.reason)
        elif is_placed and not request.note_sequence:
            self._session.release(message)
        else:
            self._answers.reject_change(message, old, request.reason or Reason.DUPLICATE_CLIENT_ID)

    def _on_all_canceled(self, message: Message, request: Request) -> None:
        if request.reason:
            self._answers.refuse(message, request.reason)
            return
        body = fields(
            ("11", message["11"]),
            ("37", request.note_sequence),
            ("530", message["530"]),
            ("531", message["530"]),
            ("533", sum(not each.reason for each in request.cancels or ())),
            ("55", None if message["530"] == ALL_MARKETS else message["55"]),
        )
        self._answers.send(message, "r", body)


def _in_place(market: Market, order: OrderState, new: Request) -> Request | None:
    """The one command that makes the order into the new one, if the engine has such."""
    kept = order.order_type, order.self_trade, order.conditions, order.flags & new.flags
    if kept != (new.order_type, new.self_trade, new.conditions, new.flags):
        return None
    is_same_price = order.order_type == OrderType.MARKET or order.price_ticks == new.price_ticks
    if is_same_price and new.quantity_lots <= order.quantity_lots:
        return amend(order.account, market.id, new.quantity_lots, order.order_id)
    if market.is_perpetual and not order.flags & (Flag.UNTRIGGERED | Flag.PARKED):
        return move(order.account, market.id, new.price_ticks, new.quantity_lots, order.order_id)
    return None
