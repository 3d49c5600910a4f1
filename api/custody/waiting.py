"""What an open withdrawal is waiting for."""

from datetime import UTC, datetime

from engine.admission.view import View
from engine.admission.withdrawing import hold_on
from engine.custody.withdrawals import is_signed
from schemas.codes import Reason, Stage
from schemas.custody_notes import Withdrawal

_HOLDS = {
    Reason.WITHDRAWALS_PAUSED: "withdrawals are paused",
    Reason.ACCOUNT_FROZEN: "the account is frozen",
    Reason.ADDRESS_BLOCKED: "the address is blocked",
    Reason.IN_DEBT: "the account is in debt",
}


def approvals_missing(withdrawal: Withdrawal) -> int:
    return max(0, withdrawal.approvals_needed - len(withdrawal.approvers))


def why_it_waits(view: View, withdrawal: Withdrawal) -> str:
    """Its owner may be shown this, so it has nothing that a reviewer wrote."""
    if is_signed(withdrawal):
        is_sent = withdrawal.stage not in (Stage.SIGNED, Stage.UNKNOWN)
        return "waiting for confirmations" if is_sent else "being sent to the network"
    causes = []
    if hold := hold_on(view.registry, withdrawal):
        causes.append(_HOLDS[hold])
    if missing := approvals_missing(withdrawal):
        causes.append(f"waiting for review, by {missing} more of the exchange's operators")
    if view.time_us < withdrawal.not_before_us:
        causes.append(f"a new address waits until {utc_text(withdrawal.not_before_us)} UTC")
    if withdrawal.stage == Stage.QUEUED:
        causes.append(withdrawal.remark)
    return "; ".join(causes) or "waiting to be signed"


def utc_text(time_us: int) -> str:
    return f"{datetime.fromtimestamp(time_us // 1_000_000, UTC):%Y-%m-%d %H:%M:%S}"
