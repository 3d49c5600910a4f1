"""Turns requests into commands, and events into answers.

The rule: accept on the cautious view, refuse only on a settled one. The view lags the log, and
all that is in flight can only add to an account's funds, so what passes on it is safe. What fails
might pass once the view has caught up, so it waits for that and is judged again.
"""

from collections import deque
from typing import Final, final

from mypy_extensions import i64

from engine.admission.custody_operations import CustodyOperations
from engine.admission.dealing import Dealing
from engine.admission.desk_operations import DeskOperations
from engine.admission.liquidation import Liquidations
from engine.admission.login_operations import LoginOperations
from engine.admission.note_checks import objection_to_note
from engine.admission.operations import Operations
from engine.admission.order_checks import objection_to_terms
from engine.admission.order_state import OrderState
from engine.admission.outbox import Outbox
from engine.admission.placing import Placing
from engine.admission.request import Request
from engine.admission.schedule import Schedule
from engine.admission.trader import Trader, Traders
from engine.admission.view import View
from schemas.batches import CommandBatch
from schemas.codes import Action, Flag, Phase, Reason
from schemas.custody_notes import Withdraw
from schemas.markets import Market
from schemas.notes import CancelAll, Note, RevokeKey, SetCancelTimer
from schemas.perpetual_notes import AdjustMargin, FundInsurance, Liquidate, SettleFunding, Transfer

# About 300 KB, whose events stay in the processor's cache. One request's commands are never parted.
MAX_BATCH_COMMANDS: Final = 4096
MAX_WAITING: Final = 1024  # For each account.


@final
class Admission:
    """Lasts one term of a sequencer, and starts from a view that has reached the log's end."""

    def __init__(self, view: View, term: int, max_batch_commands: i64 = MAX_BATCH_COMMANDS) -> None:
        view.balances.forget_in_flight()
        view.futures.forget_in_flight()
        self._view: Final = view
        self._max_batch_commands = max_batch_commands
        # Notes take effect in this copy as they are admitted, ahead of the view.
        self._registry: Final = view.registry.copy()
        self._traders: Final = Traders(self._registry, view)
        self._outbox: Final = Outbox(view, self._registry, term)
        self._schedule: Final = Schedule(view)
        self._dealing: Final = Dealing(view, self._registry, self._traders, self._outbox)
        self._desk: Final = DeskOperations(
            view, self._registry, self._traders, self._outbox, self._dealing
        )
        self._placing: Final = Placing(view, self._outbox, self._schedule, self._dealing)
        self._operations: Final = Operations(
            view, self._registry, self._traders, self._outbox, self._schedule
        )
        self._liquidations: Final = Liquidations(
            view, self._registry, self._traders, self._outbox, self._operations, self._dealing
        )
        self._custody: Final = CustodyOperations(
            self._registry, self._outbox, view.balances, self._operations
        )
        self._logins: Final = LoginOperations(self._registry, self._outbox, self._schedule)
        self._blocked: list[Trader] = []

    def report_risk(self, seen_us: i64) -> None:
        """The risk flow has looked at every account as of this logged time."""
        self._placing.margining.risk_seen_us = seen_us

    def has_work(self, now_us: int) -> bool:
        """Whether a batch is wanted even with an empty inbox."""
        count = len(self._blocked) + len(self._registry.liquidations)
        return count + len(self._dealing.waiting.due) > 0 or self._schedule.is_due(now_us)

    def admit(self, inbox: deque[Request], now_us: i64) -> CommandBatch:
        """Make the next batch: what is due, liquidations, what waited, then the inbox, as fits."""
        self._outbox.begin(now_us)
        while self._has_room() and self._schedule.is_due(self._outbox.draft.time_us):
            self._take_due(self._schedule.pop())
        while self._has_room() and self._liquidations.advance():
            pass
        self._dealing.work(self._max_batch_commands)
        self._blocked = [trader for trader in self._blocked if not self._retry_waiting(trader)]
        for _ in range(len(inbox)):
            if not self._has_room():
                break
            self._take(inbox.popleft())
        return self._outbox.seal()

    def answer(self, changes: list[OrderState]) -> list[Request]:
        """Answer the oldest unanswered batch, given what the view made of its events.

        Beside those that were submitted, this returns the requests that admission made itself.
        """
        for order in changes:
            if order.conditions is not None:
                self._schedule.follow_order(order)
            if order.flags & Flag.DEALER:
                self._dealing.waiting.follow(order)
        requests = self._outbox.answer(changes, self._view.last_sequence)
        for sequence, reason in self._view.declined.items():
            requests[sequence - int(self._view.last_sequence) - 1].reason = reason
        for request in requests:
            request.land()
            trader = self._traders.get(request.account) if request.is_in_flight else None
            if trader is not None:
                trader.land(self._view.last_sequence)
        return requests

    def abandon(self) -> tuple[list[Request], list[Request]]:
        """End the term. Gives the requests that may be in the log, and those that are not."""
        drafted = [request for requests in self._outbox.unanswered for request in requests]
        return drafted, [request for trader in self._blocked for request in trader.waiting or ()]

    def _has_room(self) -> bool:
        return len(self._outbox.drafted) < self._max_batch_commands

    def _is_late(self, request: Request) -> bool:
        return request.deadline_us != 0 and request.deadline_us < self._outbox.draft.time_us

    def _take_due(self, request: Request) -> None:
        if type(request.note) is SettleFunding:
            self._operations.settle_funding(request, request.note.market)
        elif type(request.note) is RevokeKey:
            self._logins.expire(request, request.note)
        elif request.action == Action.RELEASE:
            self._take(request)
        else:
            self._operations.carry_out(request)

    def _take(self, request: Request) -> None:
        request.log_end_at_arrival = self._outbox.draft.last_sequence
        if self._is_late(request):
            self._refuse(request, Reason.TOO_LATE)
            return
        if request.nonce is not None and (objection := self._operations.use_nonce(request.nonce)):
            self._refuse(request, objection)
            return
        note = request.note
        if note is not None and request.account == 0:
            if type(note) is Liquidate:
                self._liquidations.nominate(request, note.account)
            elif not (
                self._desk.take(request, note)
                or self._custody.take(request, note)
                or self._logins.take(request, note)
            ):
                self._operations.carry_out(request)
            return
        trader = self._traders.get(request.account)
        if trader is None:
            self._refuse(request, Reason.UNKNOWN_ACCOUNT)
        elif trader.waiting is None:
            if not self._decide(trader, request):
                trader.waiting = deque([request])
                self._blocked.append(trader)
        elif trader.may_pass_queue(request):
            self._decide(trader, request)
        elif len(trader.waiting) < MAX_WAITING:
            trader.waiting.append(request)
        else:
            self._refuse(request, Reason.TOO_MANY_WAITING)

    def _retry_waiting(self, trader: Trader) -> bool:
        """Decide as many of an account's waiting requests as can be. True if that was all."""
        waiting = trader.waiting
        while waiting:
            if not self._has_room() or not self._decide(trader, waiting[0]):
                return False
            waiting.popleft()
        trader.waiting = None
        return True

    def _decide(self, trader: Trader, request: Request) -> bool:
        """Log the request or its refusal. False if it must wait for the view."""
        if self._is_late(request):
            return self._refuse(request, Reason.TOO_LATE)
        if request.note is not None:
            return self._decide_note(trader, request, request.note)
        market = self._registry.catalog.markets.get(request.market)
        if market is None:
            return self._refuse(request, Reason.UNKNOWN_MARKET)
        if request.action == Action.PLACE and self._placing.uses_taken_id(trader, request):
            objection = self._placing.try_repeat(trader, request)
        elif final_objection := self._objection_on_any_view(trader, request, market):
            return self._refuse(request, final_objection)
        elif request.action == Action.PLACE:
            objection = self._placing.try_place(trader, request, market)
        elif request.action >= Action.MOVE:
            objection = self._placing.try_rearm(trader, request, market)
        else:
            objection = self._try_change(trader, request)
        return self._conclude(trader, request, objection)

    def _decide_note(self, trader: Trader, request: Request, note: Note) -> bool:
        if isinstance(note, (CancelAll, SetCancelTimer)):
            self._operations.carry_out(request)
            return True
        if type(note) is Withdraw:
            return self._decide_withdrawal(trader, request, note)
        if objection := objection_to_note(note, self._registry) or _objection_to_account(
            trader, note
        ):
            return self._refuse(request, objection)
        if isinstance(note, (Transfer, FundInsurance)) and note.amount_units > 0:
            funds = self._view.balances.open(note.account, note.asset)
            if not request.try_hold(funds, note.amount_units):
                return self._conclude(trader, request, Reason.INSUFFICIENT_FUNDS)
        else:
            trader.collateral_sequence = self._outbox.draft.last_sequence + 1
        self._outbox.enact(request, note)
        return self._conclude(trader, request, Reason.NONE)

    def _decide_withdrawal(self, trader: Trader, request: Request, terms: Withdraw) -> bool:
        saga = self._custody.withdrawing
        if objection := _objection_to_account(trader, terms) or saga.objection_to_request(terms):
            return self._refuse(request, objection)
        return self._conclude(trader, request, saga.try_reserve(request, terms))

    def _conclude(self, trader: Trader, request: Request, objection: i64) -> bool:
        if not objection:
            trader.last_sequence = self._outbox.draft.last_sequence
            return True
        settled = self._view.last_sequence >= max(request.log_end_at_arrival, trader.last_sequence)
        return settled and self._refuse(request, objection)

    def _objection_on_any_view(self, trader: Trader, request: Request, market: Market) -> i64:
        if request.action != Action.PLACE and request.action < Action.MOVE:
            if request.action != Action.CANCEL and request.quantity_lots <= 0:
                return Reason.BAD_QUANTITY
            return Reason.MARKET_CLOSED if market.phase == Phase.HALTED else Reason.NONE
        if trader.account.frozen:
            return Reason.ACCOUNT_FROZEN
        if market.phase > Phase.AUCTION:
            return Reason.MARKET_CLOSED
        # A stop that outlived the liquidation's cancels is another position's protection.
        is_locked = trader.account.is_liquidating and request.action != Action.RELEASE
        if market.is_perpetual and is_locked:
            return Reason.LIQUIDATING
        if request.action != Action.PLACE:
            return Reason.NONE if market.is_perpetual else Reason.BAD_TERMS
        return objection_to_terms(request, market, self._outbox.draft.time_us)

    def _try_change(self, trader: Trader, request: Request) -> i64:
        """Only the matcher knows whether the order is still open, so any id is let through."""
        request.order_id = trader.target_of(request)
        if request.order_id == 0:
            return Reason.UNKNOWN_ORDER
        self._outbox.write(request)
        return Reason.NONE

    def _refuse(self, request: Request, reason: i64) -> bool:
        if request.action == Action.RELEASE:  # Nobody waits for the answer, so the stop must end.
            request.action, request.cause = Action.CANCEL, reason
            self._operations.carry_out(request)
        else:
            self._outbox.refuse(request, reason)
        return True


def _objection_to_account(trader: Trader, note: Note) -> int:
    """Money may still come in while an account is being liquidated."""
    if trader.account.frozen:
        return Reason.ACCOUNT_FROZEN
    is_top_up = isinstance(note, (Transfer, AdjustMargin)) and note.amount_units > 0
    return Reason.LIQUIDATING if trader.account.is_liquidating and not is_top_up else Reason.NONE
