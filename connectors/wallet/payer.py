"""Pays the withdrawals that are due, or says why each must wait."""

from connectors.chains.chain import CannotPay, NeedsGas, Node, NodeUnavailable, Output
from connectors.signer.signer import SignerUnavailable
from connectors.text import one_line
from connectors.wallet.books import Books
from connectors.wallet.sender import Outdated, Sender
from engine.custody.checks import MAX_TEXT_LENGTH
from engine.custody.withdrawals import is_payable
from schemas.codes import Reason
from schemas.custody_notes import DelayWithdrawal, Withdrawal

_MAX_A_POLL = 100


class Payer:
    def __init__(self, books: Books, node: Node, sender: Sender, retry_us: int) -> None:
        self._books = books
        self._node = node
        self._sender = sender
        self._retry_us = retry_us
        self._tried_us: dict[int, int] = {}  # By withdrawal.

    def poll(self, now_us: int) -> None:
        books = self._books
        tried_us = self._tried_us = {
            key: at for key, at in self._tried_us.items() if key in books.withdrawals
        }
        due = [
            each
            for each in books.withdrawals.values()
            if is_payable(each, now_us) and tried_us.get(each.id, 0) + self._retry_us <= now_us
        ]
        # Taking turns, so that no number of them that cannot be paid keeps out one that can.
        due = sorted(due, key=lambda each: (tried_us.get(each.id, 0), each.id))[:_MAX_A_POLL]
        tried_us.update({each.id: now_us for each in due})
        holds = books.holds
        for withdrawal in due:
            if hold := holds[withdrawal.id]:
                is_paused = hold == Reason.WITHDRAWALS_PAUSED
                self._delay(withdrawal, "withdrawals are paused" if is_paused else "it is on hold")
        free = sorted((each for each in due if not holds[each.id]), key=lambda each: each.id)
        try:
            for first in range(0, len(free), size := self._node.max_outputs):
                self._pay(free[first : first + size], now_us)
        except SignerUnavailable:
            for withdrawal in free:
                self._delay(withdrawal, "the signer is not answering")

    def _pay(self, batch: list[Withdrawal], now_us: int) -> None:
        books = self._books
        batch = [w for w in batch if (now := self._now(w)) and is_payable(now, now_us)]
        if not batch:
            return
        outputs = [Output(w.terms.address, w.terms.asset, books.atoms_due(w)) for w in batch]
        try:
            unsigned = self._node.draft(books.vault, [books.vault.chain.hot], outputs)
            self._sender.pay(unsigned, "withdrawal", tuple(each.id for each in batch))
        except (CannotPay, ValueError, NodeUnavailable) as cause:
            if isinstance(cause, NodeUnavailable):
                self._node.head_height()  # Raises too, unless the fault is with this batch.
            if half := len(batch) // 2:
                self._pay(batch[:half], now_us)
                self._pay(batch[half:], now_us)
            elif not isinstance(cause, Outdated):
                self._delay(batch[0], _remark(cause))

    def _now(self, withdrawal: Withdrawal) -> Withdrawal | None:
        return self._books.withdrawals.get(withdrawal.id)

    def _delay(self, withdrawal: Withdrawal, remark: str) -> None:
        remark, now = one_line(remark, MAX_TEXT_LENGTH), self._now(withdrawal)
        if now and now.remark != remark and is_payable(now, now.not_before_us):
            self._books.record(DelayWithdrawal(now.id, remark))


def _remark(cause: Exception) -> str:
    """The customer reads it."""
    if isinstance(cause, NeedsGas):
        return "the hot wallet is short of gas"
    return "the node is not answering" if isinstance(cause, NodeUnavailable) else str(cause)
