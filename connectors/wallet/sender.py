"""Signs a payment, logs it, and only then sends it, as often as it takes."""

from typing import Literal

from connectors.chains.chain import CannotPay, Node, NodeUnavailable, Scheme, Signed, Unsigned
from connectors.signer.signer import Signer, SignerUnavailable
from connectors.wallet.books import Books
from schemas.codes import Reason, Stage, names
from schemas.custody_notes import Payment, ReportBroadcast

Purpose = Literal["withdrawal", "sweep", "gas", "rebalance", "refill"]


class Outdated(CannotPay):
    """The log turned the payment down, as it has changed since the draft."""


def payment_of(
    unsigned: Unsigned, signed: Signed, purpose: Purpose, withdrawals: tuple[int, ...] = ()
) -> Payment:
    claims, spends = unsigned.claims, unsigned.sources
    return Payment(unsigned.chain, signed.hash, signed.raw, purpose, claims, spends, withdrawals)


class Sender:
    def __init__(
        self, books: Books, node: Node, scheme: Scheme, signer: Signer, stuck_blocks: int
    ) -> None:
        self._books = books
        self._node = node
        self._scheme = scheme
        self._signer = signer
        self._stuck_blocks = stuck_blocks
        self._head_height = 0
        # By hash: the head when it began to wait, and when the node last answered about it.
        self._waiting_since: dict[str, int] = {}
        self._answered_at: dict[str, int] = {}

    def pay(self, unsigned: Unsigned, purpose: Purpose, withdrawals: tuple[int, ...] = ()) -> None:
        """Raises `CannotPay` or `SignerUnavailable`, unless it is logged."""
        vault = self._books.vault
        parties = [each.address for each in unsigned.sources]
        parties += [each.address for each in self._scheme.effect(unsigned).outputs]
        accounts = {each: vault.accounts[each] for each in parties if each in vault.accounts}
        payment = payment_of(unsigned, self._signer.sign(unsigned, accounts), purpose, withdrawals)
        reason = self._books.record(payment)
        if reason in (Reason.BAD_TERMS, Reason.TOO_MANY_ORDERS):
            raise CannotPay("the log has no room for the payment")
        if payment.hash not in vault.payments:
            raise Outdated(names(Reason)[reason])
        self._send(vault.payments[payment.hash])

    def tend(self, head_height: int) -> None:
        """At each new block, send again the latest attempt at each payment that is not mined."""
        self._head_height, payments = head_height, self._books.vault.payments
        self._waiting_since = {h: at for h, at in self._waiting_since.items() if h in payments}
        self._answered_at = {h: at for h, at in self._answered_at.items() if at == head_height}
        for payment in {each.claims[0]: each for each in payments.values()}.values():
            if payment.hash in self._answered_at:
                continue
            if self._node.is_mined(payment):
                self._waiting_since.pop(payment.hash, None)
                self._report(payment, is_known=True)
                continue
            refusal = self._send(payment)
            if head_height - self._waiting_since[payment.hash] >= self._stuck_blocks:
                self._replace(payment, refusal)

    def _send(self, payment: Payment) -> str:
        """Gives the node's reason if it turns the payment down."""
        self._waiting_since.setdefault(payment.hash, self._head_height)
        try:
            self._node.broadcast(payment.raw)
        except NodeUnavailable:
            self._report(payment, is_known=False)
        except CannotPay as refusal:
            # Another node may yet have it, so only a scan can end it.
            self._answered_at[payment.hash] = self._head_height
            return str(refusal)
        else:
            self._report(payment, is_known=True)
        return ""

    def _report(self, payment: Payment, *, is_known: bool) -> None:
        if is_known:
            self._answered_at[payment.hash] = self._head_height
        told = (Stage.BROADCAST,) if is_known else (Stage.BROADCAST, Stage.UNKNOWN)
        withdrawals = map(self._books.withdrawals.get, payment.withdrawals)
        if any(each and each.stage not in told for each in withdrawals):
            self._books.record(ReportBroadcast(payment.chain, payment.hash, is_known))

    def _replace(self, stuck: Payment, refusal: str) -> None:
        try:
            if stuck.purpose == "refill":
                raise CannotPay("only `tapeline wallet refill --replace` can raise its fee")
            self.pay(self._node.replace(self._books.vault, stuck), stuck.purpose, stuck.withdrawals)
        except Outdated:
            pass
        except (CannotPay, SignerUnavailable) as cause:
            problem = f"the {stuck.purpose} {stuck.hash} is stuck: {cause}"
            said = f". The node says: {refusal}" if refusal else ""
            self._books.alert(f"stuck:{stuck.hash}", problem + said)
