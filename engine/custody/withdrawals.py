"""The withdrawals under way, and what must be remembered of those that have ended."""

from collections import deque
from typing import Final, final

from schemas.codes import Stage
from schemas.custody_notes import Withdrawal
from schemas.specs import DAY_US

KEPT_CLIENT_IDS: Final = 1000  # Each account's latest.


def is_signed(withdrawal: Withdrawal) -> bool:
    """From here on only the chain can end it."""
    return withdrawal.stage >= Stage.SIGNED


def is_displaced(withdrawal: Withdrawal) -> bool:
    """It was signed, but another transaction used up what its payment needed."""
    return withdrawal.transaction != "" and not is_signed(withdrawal)


def is_payable(withdrawal: Withdrawal, now_us: int) -> bool:
    is_approved = len(withdrawal.approvers) >= withdrawal.approvals_needed
    return is_approved and now_us >= withdrawal.not_before_us and not is_signed(withdrawal)


@final
class Withdrawals:
    def __init__(self) -> None:
        self.open: Final[dict[int, Withdrawal]] = {}  # By id.
        self.open_counts: Final[dict[int, int]] = {}  # By account.
        self.client_ids: Final[dict[tuple[int, str], int]] = {}  # By account and client id.
        self._names: Final[dict[int, deque[str]]] = {}  # The same by account, oldest first.
        self.paid_addresses: Final[dict[tuple[int, str], None]] = {}  # With their accounts.
        self.used: Final[dict[tuple[int, int], tuple[int, int]]] = {}  # A day and its units.
        self.totp_steps: Final[dict[int, int]] = {}  # The last that each account used.

    def used_units(self, account: int, asset: int, now_us: int) -> int:
        """In this UTC day."""
        day, units = self.used.get((account, asset), (0, 0))
        return units if day == now_us // DAY_US else 0

    def apply(self, step: Withdrawal) -> None:
        terms = step.terms
        self.keep(step)
        if step.stage == Stage.RESERVED:
            self._use(step, terms.amount_units)
            if terms.client_id:
                self.name(terms.account, terms.client_id, step.id)
            if terms.totp_step:
                self.totp_steps[terms.account] = terms.totp_step
        elif step.stage == Stage.CONFIRMED:
            self.paid_addresses[terms.account, terms.address] = None
            self._end(step)
        elif step.stage == Stage.REFUNDED:
            self._use(step, -terms.amount_units)
            self._end(step)
        elif step.stage == Stage.RECALLED:
            self._use(step, terms.amount_units)

    def keep(self, step: Withdrawal) -> None:
        account = step.terms.account
        if step.id not in self.open:
            self.open_counts[account] = self.open_counts.get(account, 0) + 1
        self.open[step.id] = step

    def name(self, account: int, client_id: str, withdrawal: int) -> None:
        self.client_ids[account, client_id] = withdrawal
        names = self._names.setdefault(account, deque())
        names.append(client_id)
        if len(names) > KEPT_CLIENT_IDS:
            del self.client_ids[account, names.popleft()]

    def _end(self, step: Withdrawal) -> None:
        del self.open[step.id]
        if count := self.open_counts.pop(step.terms.account) - 1:
            self.open_counts[step.terms.account] = count

    def _use(self, step: Withdrawal, units: int) -> None:
        key, day = (step.terms.account, step.terms.asset), step.time_us // DAY_US
        if day == step.requested_us // DAY_US:
            self.used[key] = day, self.used_units(key[0], key[1], step.time_us) + units
