"""What a session is told that is no event of the log: refusals, doubts, and its orders' states."""

import asyncio
from collections.abc import Callable

from api.binance.vocabulary import order_id_in
from api.fix import reports
from api.fix.chains import Chains
from api.fix.codec import Message, fields, is_number
from api.fix.order_terms import market_of
from api.fix.reasons import OTHER, TEXTS
from api.fix.session import Session
from api.service import Order, RefusedError, Service
from engine.admission.order_state import OrderState
from schemas.codes import Reason, names
from sinks.history import HistoryUnavailable

# BusinessRejectReason.
UNSPECIFIED, UNKNOWN_SECURITY, UNAVAILABLE, NOT_AUTHORIZED = 0, 2, 4, 6
ALL_MARKETS = "7"  # MassCancelRequestType and MassStatusReqType.

_ID_TAGS = "11", "584", "320", "262"
_REASON_NAMES = names(Reason)


class Answers:
    """Each method ends a request: it sends the answer, and releases the message."""

    def __init__(self, service: Service, session: Session, chains: Chains) -> None:
        self._service = service
        self._markets = service.catalog.markets
        self._session = session
        self._chains = chains
        self._lookups: set[asyncio.Task[None]] = set()

    def send(self, message: Message, kind: str, body: str) -> None:
        self._session.send(kind, body)
        self._session.release(message)

    def turn_away(self, message: Message, code: int, text: str) -> None:
        its_id = next((message[tag] for tag in _ID_TAGS if tag in message), None)
        about = ("45", message.number), ("372", message["35"]), ("379", its_id)
        self.send(message, "j", fields(*about, ("380", code), ("58", text)))

    def names_in(self, message: Message) -> tuple[int, str]:
        """The id, if it is known, and the logged name of the order that a request is about."""
        name = self._chains.logged_name(message.get("41") or message["11"])
        order_id = message.get("37", "")
        return int(order_id) if is_number(order_id) else order_id_in(name), name

    def open_order(self, message: Message) -> OrderState | None:
        orders = self._service.view.orders[self._session.account]
        order_id, name = self.names_in(message)
        return orders.by_id.get(order_id or orders.open_id(name))

    def refuse(self, message: Message, reason: int) -> None:
        """An unknown outcome is no refusal, and is told as pending."""
        self._service.traffic.refusals[_REASON_NAMES[reason]] += 1
        kind = message["35"]
        is_in_doubt = reason == Reason.OUTCOME_UNKNOWN or (kind, reason) == ("F", Reason.AT_VENUE)
        if kind == "q":
            self._refuse_mass_cancel(message, reason)
        elif kind not in reports.PENDING:
            code = UNKNOWN_SECURITY if reason == Reason.UNKNOWN_MARKET else UNAVAILABLE
            self.turn_away(message, code, TEXTS[reason])
        elif is_in_doubt:
            self._tell_pending(message, reason)
        elif kind != "D":
            self._refuse_change(message, reason)
        elif reason == Reason.DUPLICATE_CLIENT_ID:
            self._look_up(message, self._tell_duplicate)
        else:
            self.send(message, "8", reports.without_order(message, reports.REJECTED, reason))

    def reject_change(self, message: Message, order: Order | None, reason: int) -> None:
        is_replace = message["35"] == "G"
        body = reports.cancel_reject(message["11"], message["41"], is_replace, order, reason)
        self.send(message, "9", body)

    def tell_status(self, message: Message) -> None:
        self._look_up(message, self._tell_status)

    def tell_open_orders(self, message: Message) -> None:
        orders = self._service.view.orders[self._session.account].oldest_first()
        if message["585"] != ALL_MARKETS:
            market = market_of(self._service.catalog, message)
            orders = [order for order in orders if order.market == market.id]
        bodies = [self._status(message, order) for order in orders] or [self._status(message, None)]
        for count, body in enumerate(bodies, 1):
            is_last = "Y" if count == len(bodies) else "N"
            about = ("584", message["584"]), ("911", len(orders)), ("912", is_last)
            self.send(message, "8", body + fields(*about))

    def _tell_status(self, message: Message, order: Order | None) -> None:
        self.send(message, "8", self._status(message, order) + fields(("790", message.get("790"))))

    def _status(self, message: Message, order: Order | None) -> str:
        if order is None:
            return reports.without_order(message, reports.STATUS, Reason.UNKNOWN_ORDER)
        return reports.status(self._markets[order.market], order, self._chains.shown(order))

    def _tell_pending(self, message: Message, reason: int) -> None:
        if message["35"] != "D" and (order := self.open_order(message)):
            market, shown = self._markets[order.market], self._chains.shown(order)
            body = reports.pending(market, order, shown, message, reason)
        else:
            body = reports.without_order(message, reports.PENDING[message["35"]], reason)
        self.send(message, "8", body)

    def _tell_duplicate(self, message: Message, order: Order | None) -> None:
        if order is None:
            body = reports.without_order(message, reports.REJECTED, Reason.DUPLICATE_CLIENT_ID)
        else:
            shown = self._chains.shown(order)._replace(client_id=message["11"])
            body = reports.duplicate(self._markets[order.market], order, shown)
        self.send(message, "8", body)

    def _refuse_change(self, message: Message, reason: int) -> None:
        """History is asked only about an order that is known to have ended lately."""
        view = self._service.view
        if view.orders[self._session.account].receipt(self.names_in(message)[1], view.time_us):
            self._look_up(message, lambda _, order: self.reject_change(message, order, reason))
        else:
            self.reject_change(message, self.open_order(message), reason)

    def _refuse_mass_cancel(self, message: Message, reason: int) -> None:
        if reason == Reason.OUTCOME_UNKNOWN:  # Its report can say only yes or no.
            headline = f"OrderMassCancelRequest {message['11']}"
            self.send(message, "B", fields(("148", headline), ("33", 1), ("58", TEXTS[reason])))
            return
        about = ("11", message["11"]), ("37", "NONE"), ("530", message["530"]), ("531", 0)
        code = 1 if reason == Reason.UNKNOWN_MARKET else OTHER
        self.send(message, "r", fields(*about, ("532", code), ("58", TEXTS[reason])))

    def _look_up(self, message: Message, answer: Callable[[Message, Order | None], None]) -> None:
        async def ask_history() -> None:
            try:
                answer(message, await self._ended_order(message))
            except HistoryUnavailable as error:
                self.turn_away(message, UNAVAILABLE, f"The order's state is unavailable: {error}")

        if order := self.open_order(message):
            answer(message, order)
        else:
            self._lookups.add(task := asyncio.create_task(ask_history()))
            task.add_done_callback(self._lookups.discard)

    async def _ended_order(self, message: Message) -> Order | None:
        try:
            market = market_of(self._service.catalog, message)
        except RefusedError:
            return None
        order_id, name = self.names_in(message)
        if not (order_id or reports.is_client_id(name)):
            return None
        return await self._service.find_order(self._session.account, market, order_id, name)
