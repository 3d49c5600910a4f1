"""The withdrawal saga: reserve, review, sign, broadcast, then confirm, or fail and refund."""

from typing import Final, final

from msgspec.structs import replace

from engine.admission.outbox import Outbox
from engine.admission.registry import Registry
from engine.admission.request import Request, operate
from engine.custody.checks import is_text, objection_to_payment, objection_to_withdrawal
from engine.custody.withdrawals import is_displaced, is_signed
from engine.ledger.balances import Balances
from schemas.codes import Reason, Stage
from schemas.custody_notes import (
    CancelWithdrawal,
    DelayWithdrawal,
    Payment,
    ReportBroadcast,
    ReviewWithdrawal,
    Withdraw,
    Withdrawal,
)


def hold_on(registry: Registry, withdrawal: Withdrawal) -> int:
    """Why a withdrawal that is approved and due still may not be signed, if it may not."""
    terms = withdrawal.terms
    if registry.withdrawals.paused:
        return Reason.WITHDRAWALS_PAUSED
    if registry.accounts[terms.account].frozen:
        return Reason.ACCOUNT_FROZEN
    if terms.address in registry.custody.blocked:
        return Reason.ADDRESS_BLOCKED
    if is_displaced(withdrawal):
        # While a reorganisation can bring its first payment back, a second could be mined too.
        for booking in registry.custody.vaults[terms.chain].bookings:
            if any(each.id == withdrawal.id for each in booking.withdrawals):
                return Reason.ALREADY_SIGNED
    return Reason.IN_DEBT if registry.custody.is_in_debt(terms.account) else Reason.NONE


@final
class Withdrawing:
    def __init__(self, registry: Registry, outbox: Outbox, balances: Balances) -> None:
        self._registry: Final = registry
        self._custody: Final = registry.custody
        self._open: Final = registry.custody.withdrawals.open
        self._outbox: Final = outbox
        self._balances: Final = balances

    def objection_to_request(self, terms: Withdraw) -> int:
        if self._registry.withdrawals.paused:
            return Reason.WITHDRAWALS_PAUSED
        level, now_us = self._registry.accounts[terms.account].level, self._outbox.draft.time_us
        return objection_to_withdrawal(terms, level, self._custody, self._registry.catalog, now_us)

    def try_reserve(self, request: Request, terms: Withdraw) -> int:
        if not request.try_hold(
            self._balances.open(terms.account, terms.asset), terms.amount_units
        ):
            return Reason.INSUFFICIENT_FUNDS
        vault, withdrawals = self._custody.vaults[terms.chain], self._custody.withdrawals
        token, now_us = vault.token(terms.asset), int(self._outbox.draft.time_us)
        assert token is not None
        day_units = withdrawals.used_units(terms.account, terms.asset, now_us) + terms.amount_units
        is_known = (terms.account, terms.address) in withdrawals.paid_addresses
        withdrawal = Withdrawal(
            self._outbox.draft.last_sequence + 1,
            terms,
            token.fee_units,
            now_us,
            now_us + (0 if is_known else vault.chain.new_address_wait_us),
            int(day_units >= token.review_units) + int(day_units >= token.second_review_units),
        )
        self.step(withdrawal, Stage.RESERVED, request=request)
        return Reason.NONE

    def steer(
        self, request: Request, note: ReviewWithdrawal | CancelWithdrawal | DelayWithdrawal
    ) -> int:
        withdrawal = self._open.get(note.withdrawal)
        if withdrawal is None or (
            isinstance(note, CancelWithdrawal) and note.account != withdrawal.terms.account
        ):
            return Reason.UNKNOWN_WITHDRAWAL
        if is_signed(withdrawal):
            return Reason.ALREADY_SIGNED
        if isinstance(note, CancelWithdrawal):
            if is_displaced(withdrawal):  # Perhaps by something that paid it.
                return Reason.ALREADY_SIGNED
            self.step(withdrawal, Stage.REFUNDED, "cancelled by its owner", request)
        elif not is_text(note.remark):
            return Reason.BAD_TERMS
        elif isinstance(note, DelayWithdrawal):
            self.step(withdrawal, Stage.QUEUED, note.remark, request)
        elif not note.approves:
            self.step(withdrawal, Stage.REJECTED, note.remark, request, note.operator)
            self.step(withdrawal, Stage.REFUNDED, note.remark)
        elif not note.operator or note.operator in withdrawal.approvers:
            return Reason.SAME_OPERATOR
        else:
            approved = replace(withdrawal, approvers=(*withdrawal.approvers, note.operator))
            self.step(approved, Stage.APPROVED, note.remark, request, note.operator)
        return Reason.NONE

    def pay(self, request: Request, payment: Payment) -> int:
        vault, now_us = self._custody.vaults[payment.chain], int(self._outbox.draft.time_us)
        if objection := objection_to_payment(payment, vault, self._custody, now_us):
            return objection
        withdrawals = [self._open[each] for each in payment.withdrawals]
        for withdrawal in withdrawals:
            if not is_signed(withdrawal) and (objection := hold_on(self._registry, withdrawal)):
                return objection
        self._outbox.enact(request, replace(payment, time_us=now_us))
        for withdrawal in withdrawals:
            self.step(replace(withdrawal, transaction=payment.hash), Stage.SIGNED)
        return Reason.NONE

    def report(self, request: Request, report: ReportBroadcast) -> int:
        payment = self._custody.vaults[report.chain].payments.get(report.hash)
        if payment is None:
            return Reason.UNKNOWN_WITHDRAWAL
        self._outbox.enact(request, report)
        stage = Stage.BROADCAST if report.is_known else Stage.UNKNOWN
        for each in payment.withdrawals:
            if self._open[each].stage != stage:
                self.step(self._open[each], stage)
        return Reason.NONE

    def step(
        self,
        withdrawal: Withdrawal,
        stage: int,
        remark: str = "",
        request: Request | None = None,
        operator: str = "",
    ) -> None:
        now_us = int(self._outbox.draft.time_us)
        step = replace(withdrawal, stage=stage, remark=remark, time_us=now_us, operator=operator)
        self._outbox.enact(request or operate(step), step)
