"""Cancel on disconnect. The engine's cancel timer stands in for a gateway that has been killed."""

import asyncio

from api.exchange import Exchange
from api.fix.session import Session
from api.fix.turns import Turns
from engine.admission.request import Request, operate, set_cancel_timer
from schemas.codes import Reason
from schemas.notes import CancelAll

MAX_COUNTDOWN_S = 10
RETRY_S = 1
_RENEWALS = 3  # In one countdown.
_KEY = "cancel on disconnect"  # In a session's memory from its Logon until its orders have gone.
_EVERY_MARKET = 0


class CancelTimers:
    """An account has one timer, so it runs for the shortest time that any session wants."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._countdowns_s: dict[int, dict[Session, int]] = {}  # By account.
        self._renewals: dict[int, asyncio.TimerHandle] = {}

    def join(self, session: Session, countdown_s: int) -> None:
        self._countdowns_s.setdefault(session.account, {})[session] = countdown_s
        self.renew(session.account)

    def leave(self, session: Session) -> bool:
        """Whether it had joined. The timer runs on."""
        own = self._countdowns_s.get(session.account, {})
        if not own.pop(session, 0):
            return False
        if not own:
            del self._countdowns_s[session.account]
            self._renewals.pop(session.account).cancel()
        return True

    def renew(self, account: int) -> None:
        """Or stop it, if no session wants it."""
        if renewal := self._renewals.pop(account, None):
            renewal.cancel()
        if countdown_s := min(self._countdowns_s.get(account, {}).values(), default=0):
            loop = asyncio.get_running_loop()
            self._renewals[account] = loop.call_later(countdown_s / _RENEWALS, self.renew, account)
        request = set_cancel_timer(account, _EVERY_MARKET, countdown_s * 1_000_000)
        self._exchange.submit(request, lambda _: None)


class Disconnecting:
    def __init__(self, session: Session, turns: Turns, timers: CancelTimers) -> None:
        self._session = session
        self._turns = turns
        self._timers = timers
        self._is_wanted = False  # By the connection that there is now.
        self._unconfirmed_count = 0

    def on_logon(self, is_wanted: bool, heartbeat_s: int) -> None:
        self._is_wanted = is_wanted
        if is_wanted:
            self._session.remember(_KEY, b"")
            self._timers.join(self._session, min(MAX_COUNTDOWN_S, _RENEWALS * heartbeat_s))
        elif self._timers.leave(self._session):
            self._settle()

    def on_disconnect(self) -> None:
        self._is_wanted = False
        self._timers.leave(self._session)
        if _KEY in self._session.memory:
            self._unconfirmed_count += 1
            self._cancel_in_turn()

    def _cancel_in_turn(self) -> None:
        self._turns.take(self._cancel, needs_quiet=lambda: True)

    def _cancel(self) -> None:
        """The timer's own cancel, sent early. It ends the timer, and reaches halted markets too."""
        note = CancelAll(self._session.account, _EVERY_MARKET, Reason.CANCEL_TIMER)
        self._turns.submit_saved(operate(note), self._on_answer)

    def _on_answer(self, request: Request) -> None:
        if request.reason:
            asyncio.get_running_loop().call_later(RETRY_S, self._cancel_in_turn)
        else:
            self._unconfirmed_count -= 1
            self._settle()

    def _settle(self) -> None:
        if not (self._is_wanted or self._unconfirmed_count):
            self._session.forget(_KEY)
        self._timers.renew(self._session.account)  # For the account's other sessions.
