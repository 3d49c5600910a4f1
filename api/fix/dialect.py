"""FIX as a dialect of the service: who may send what, at what cost, and which handler takes it."""

from collections.abc import Callable
from functools import partial

from api.access import Credentials
from api.fix.answers import NOT_AUTHORIZED, UNSPECIFIED, Answers
from api.fix.chains import Chains
from api.fix.checks import RequestShape
from api.fix.codec import Message, fields
from api.fix.dictionary import FIELDS, REQUESTS
from api.fix.disconnecting import CancelTimers, Disconnecting
from api.fix.market_data import MarketData
from api.fix.rejects import LogoutError
from api.fix.session import Session
from api.fix.trading import Trading
from api.fix.turns import Turns
from api.rate_limits import RateLimitedError
from api.service import RefusedError, Service
from engine.admission.order_state import OrderState

_CANCEL_ON_DISCONNECT, _DROP_COPY = FIELDS["CancelOnDisconnect"].tag, FIELDS["DropCopy"].tag
_TRADING_KINDS = frozenset("DFGq")
_WEIGHTS = {"H": 4, "AF": 80, "x": 20}  # As in Binance's dialect. Those that trade cost 1.
_BOOK_WEIGHT, _WHOLE_BOOK_WEIGHT = 5, 250  # For each symbol.
_REPORTS = "reports"  # In a session's memory if it gets them, with what each ends in.
_TRADER = "trader"  # There once a Logon has been allowed to trade.


class TradingDialect:
    logon_tags = _CANCEL_ON_DISCONNECT, _DROP_COPY

    def __init__(self, service: Service) -> None:
        self.shapes = {kind: RequestShape(members) for kind, members in REQUESTS.items()}
        self._service = service
        self._market_data = MarketData(service.view)
        self._timers = CancelTimers(service.exchange)
        service.exchange.listen(self._market_data.on_events)

    def open(self, session: Session) -> "Client":
        return Client(self._service, session, self._market_data, self._timers)


class Client:
    def __init__(
        self, service: Service, session: Session, market_data: MarketData, timers: CancelTimers
    ) -> None:
        self._service = service
        self._session = session
        self._market_data = market_data
        self._may_trade = False
        self._chains = chains = Chains(session, service.catalog)
        self._turns = turns = Turns(session, service.exchange)
        self._answers = answers = Answers(service, session, chains)
        self._trading = trading = Trading(service, session, chains, turns, answers)
        self._disconnecting = Disconnecting(session, turns, timers)
        self._handlers: dict[str, Callable[[Message], None]] = {
            "D": trading.place,
            "F": trading.cancel,
            "G": trading.replace,
            "q": trading.cancel_all,
            "H": answers.tell_status,
            "AF": answers.tell_open_orders,
            "x": lambda message: answers.send(message, "y", market_data.security_list(message)),
            "V": self._request_market_data,
        }

    def check_signer(self, signer: Credentials, address: str) -> None:
        if _TRADER in self._session.memory and not signer.allows("trade", address):
            raise LogoutError("This session is for keys that may trade: use another SenderCompID")

    def on_logon(self, logon: Message) -> None:
        session = self._session
        is_copy, wants_cancel = logon.flag(_DROP_COPY), logon.flag(_CANCEL_ON_DISCONNECT)
        may_trade = not is_copy and session.credentials.allows("trade", session.caller.address)
        if wants_cancel and not may_trade:
            raise LogoutError("CancelOnDisconnect is only for a session that may trade")
        self._may_trade = may_trade
        if may_trade:
            session.remember(_TRADER, b"")
        if may_trade or is_copy:
            session.remember(_REPORTS, fields(("797", "Y" if is_copy else None)).encode())
        else:
            session.forget(_REPORTS)
        self._disconnecting.on_logon(wants_cancel, logon.integer("108"))
        session.when_saved(self._end_broken_swaps)

    def on_message(self, message: Message) -> None:
        session, turns, kind = self._session, self._turns, message["35"]
        self._service.traffic.requests += 1
        session.hold(message)
        try:
            weight = _WEIGHTS.get(kind, 1) if kind != "V" else _market_data_weight(message)
            self._service.access.charge_weight(session.caller, session.credentials, weight)
        except RateLimitedError as error:
            self._slow_down(message, error)
            return
        if kind in _TRADING_KINDS and not self._may_trade:
            self._answers.turn_away(message, NOT_AUTHORIZED, "This session may not trade")
        elif kind == "D" and not turns.waiting:
            self._handle(message)
        else:
            turns.take(partial(self._handle, message), partial(self._needs_quiet, message))

    def on_changes(self, changes: list[OrderState]) -> None:
        if (suffix := self._session.memory.get(_REPORTS)) is not None:
            self._chains.report(changes, suffix.decode())

    def on_disconnect(self) -> None:
        self._market_data.forget(self._session)
        self._end_broken_swaps()
        self._disconnecting.on_disconnect()

    def _handle(self, message: Message) -> None:
        try:
            self._service.check_ready()
            self._handlers[message["35"]](message)
        except RefusedError as error:
            self._answers.refuse(message, error.reason)
        except RateLimitedError as error:
            self._slow_down(message, error)

    def _needs_quiet(self, message: Message) -> bool:
        if message["35"] in ("F", "G"):
            return self._trading.is_unsettled(message)
        return message["35"] in ("q", "H", "AF")

    def _request_market_data(self, message: Message) -> None:
        if self._session.line is not None:  # It may have waited its turn.
            self._market_data.answer(self._session, message)
        self._session.release(message)

    def _slow_down(self, message: Message, error: RateLimitedError) -> None:
        self._service.traffic.refusals["rate_limited"] += 1
        self._session.chore_count += 1
        limit = f"the limit is {error.limit} in {error.period_s} s"
        text = f"rate_limited: {limit}, so try again in {error.retry_after_s} s"
        self._answers.turn_away(message, UNSPECIFIED, text)

    def _end_broken_swaps(self) -> None:
        """With nothing in flight, any that is unfinished was cut off by a restart."""
        if not self._turns.in_flight:
            for name in self._chains.swaps():
                self._chains.give_up(name)


def _market_data_weight(message: Message) -> int:
    if message["263"] == "2":
        return 1
    each = _BOOK_WEIGHT if message.integer("264") else _WHOLE_BOOK_WEIGHT
    return each * message.integer("146")
