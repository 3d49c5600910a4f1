"""What admission itself must send when the time comes: cancels, funding, stops, sign-outs."""

from typing import Final, final

from sortedcontainers import SortedDict

from engine.admission.order_state import OrderState
from engine.admission.request import Request, cancel, operate
from engine.admission.view import View
from schemas.codes import Action, Change, Flag, Reason
from schemas.login_notes import StartLogin
from schemas.notes import CancelAll, Conditions, RevokeKey, SetCancelTimer
from schemas.perpetual_notes import SetMark, SettleFunding


@final
class Schedule:
    """It follows from the view, so nothing is lost with a sequencer."""

    def __init__(self, view: View) -> None:
        # By (time, order id, 0) for an order, by (time, -account, market) for a cancel timer, by
        # (time, 0, market) for funding, and by (time, 0, 0, key id) for a login.
        self._due: Final = SortedDict()
        for timer in view.registry.timers.values():
            self.start_timer(timer)
        for orders in view.orders.values():
            for order in orders.by_id.values():
                if order.conditions is not None:
                    self.add_order(order.account, order.market, order.order_id, order.conditions)
                if order.flags & Flag.PARKED:
                    self._add_release(order)
        for mark in view.futures.marks():
            self.add_funding(mark)
        for login in view.registry.logins.by_id.values():
            self.add_login(login)

    def is_due(self, now_us: int) -> bool:
        return bool(self._due) and self._due.peekitem(0)[0][0] <= now_us

    def pop(self) -> Request:
        request: Request = self._due.popitem(0)[1]
        return request

    def add_order(self, account: int, market: int, order_id: int, conditions: Conditions) -> None:
        if conditions.expires_us:
            request = self._due[conditions.expires_us, order_id, 0] = cancel(
                account, market, order_id
            )
            request.cause = Reason.TIME_UP

    def follow_order(self, order: OrderState) -> None:
        if order.conditions is not None and order.conditions.expires_us and not order.is_open:
            self._due.pop((order.conditions.expires_us, order.order_id, 0), None)
        elif order.flags & Flag.PARKED and order.change == Change.TRIGGERED:
            self._add_release(order)

    def _add_release(self, order: OrderState) -> None:
        request = cancel(order.account, order.market, order.order_id)
        request.action = Action.RELEASE
        self._due[-1, order.order_id, 0] = request

    def add_funding(self, mark: SetMark) -> None:
        note = SettleFunding(mark.market, mark.next_funding_us, 0, 0)
        self._due[mark.next_funding_us, 0, mark.market] = operate(note)

    def add_login(self, login: StartLogin) -> None:
        note = RevokeKey(login.key_id, operator="(expiry)")
        self._due[login.expires_us, 0, 0, login.key_id] = operate(note)

    def start_timer(self, timer: SetCancelTimer) -> None:
        if timer.countdown_us:
            note = CancelAll(timer.account, timer.market, Reason.CANCEL_TIMER)
            self._due[timer.deadline_us, -timer.account, timer.market] = operate(note)

    def stop_timer(self, timer: SetCancelTimer | None) -> None:
        if timer is not None:
            self._due.pop((timer.deadline_us, -timer.account, timer.market), None)
