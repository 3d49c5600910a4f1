"""Cancel on disconnect. The engine's cancel timer stands in for a gateway that has been killed."""

import asyncio
from collections import Counter
from functools import partial

from api.exchange import Exchange
from api.fix.session import Session
from api.fix.turns import Turns
from engine.admission.request import Request, operate, set_cancel_timer
from schemas.codes import Reason
from schemas.notes import CancelAll

MAX_COUNTDOWN_S = 10
_RENEWALS = 3  # In one countdown.
_KEY = "cancel on disconnect"
_EVERY_MARKET = 0


class Disconnecting:
    def __init__(
        self, exchange: Exchange, session: Session, turns: Turns, guarded: Counter[int]
    ) -> None:
        self._exchange = exchange
        self._session = session
        self._account = session.account
        self._turns = turns
        self._guarded = guarded  # How many sessions renew each account's timer.
        self._renewal: asyncio.TimerHandle | None = None

    def on_logon(self, is_wanted: bool, heartbeat_s: int) -> None:
        was_on = self._stop_renewing()
        if is_wanted:
            self._session.remember(_KEY, b"")
            self._guarded[self._account] += 1
            self._renew(min(MAX_COUNTDOWN_S, _RENEWALS * heartbeat_s))
        elif was_on:
            self._session.forget(_KEY)
            self._stop_timer()

    def on_disconnect(self) -> None:
        self._stop_renewing()
        if _KEY in self._session.memory:
            self._session.forget(_KEY)
            # With a reason, it reaches halted markets too.
            request = operate(CancelAll(self._account, _EVERY_MARKET, Reason.CANCEL_TIMER))
            self._turns.take(
                partial(self._turns.submit_saved, request, self._on_canceled), lambda: True
            )

    def _on_canceled(self, request: Request) -> None:
        if not request.reason:  # Or else the timer will see to it.
            self._stop_timer()

    def _renew(self, countdown_s: int) -> None:
        self._set_timer(countdown_s)
        loop = asyncio.get_running_loop()
        self._renewal = loop.call_later(countdown_s / _RENEWALS, self._renew, countdown_s)

    def _stop_renewing(self) -> bool:
        if self._renewal is None:
            return False
        self._renewal.cancel()
        self._renewal = None
        self._guarded -= Counter([self._account])
        return True

    def _stop_timer(self) -> None:
        if self._account not in self._guarded:
            self._set_timer(0)

    def _set_timer(self, countdown_s: int) -> None:
        request = set_cancel_timer(self._account, _EVERY_MARKET, countdown_s * 1_000_000)
        self._exchange.submit(request, lambda _: None)
