"""Admitting what the wallet worker saw on a chain: deposits, mined payments, reorganisations."""

from typing import Final, final

from msgspec.structs import replace

from engine.admission.operations import Operations
from engine.admission.outbox import Outbox
from engine.admission.registry import Registry
from engine.admission.request import Request, operate
from engine.admission.withdrawing import Withdrawing
from engine.custody.booking import booking_of, objection_to_scan, paid_by, spends_ours
from engine.custody.parts import MAX_PARTS, join
from engine.custody.state import FREEZER
from engine.custody.vault import Vault
from engine.ledger.balances import Balances
from schemas.codes import Reason, Stage
from schemas.custody_notes import (
    Booking,
    ChainTransaction,
    CollectDebt,
    RewindChain,
    ScanChain,
    ScanPart,
)
from schemas.notes import Alert, ConfigureAccount, Note


@final
class Scanning:
    def __init__(
        self,
        registry: Registry,
        outbox: Outbox,
        balances: Balances,
        operations: Operations,
        withdrawing: Withdrawing,
    ) -> None:
        self._registry: Final = registry
        self._custody: Final = registry.custody
        self._outbox: Final = outbox
        self._balances: Final = balances
        self._operations: Final = operations
        self._withdrawing: Final = withdrawing
        # By chain and name. They are not saved: after a restart, the worker sends them again.
        self._parts: Final[dict[str, dict[str, tuple[ChainTransaction, ...]]]] = {}

    def hold(self, request: Request, part: ScanPart) -> int:
        held = self._parts.setdefault(part.chain, {})
        held.pop(part.name, None)
        held[part.name] = part.transactions
        if len(held) > MAX_PARTS:
            del held[next(iter(held))]
        self._outbox.enact(request, replace(part, transactions=()))
        return Reason.NONE

    def scan(self, request: Request, scan: ScanChain) -> int:
        vault, catalog = self._custody.vaults[scan.chain], self._registry.catalog
        if scan.parts:
            held = self._parts.get(scan.chain, {})
            if len(held.keys() & set(scan.parts)) < len(scan.parts):
                return Reason.NOT_ALLOWED
            parts = [*[held[name] for name in scan.parts], scan.transactions]
            scan = replace(scan, transactions=join(parts), parts=())
        if objection := objection_to_scan(scan, vault, self._custody, catalog):
            return objection
        self._parts.pop(scan.chain, None)
        for transaction in scan.transactions:
            booking = booking_of(transaction, vault, self._custody, catalog)
            self._log(booking)
            self._conclude(booking)
        self._outbox.enact(request, replace(scan, transactions=()))
        self._collect_debts()
        for account in [a for a in self._custody.frozen if not self._custody.is_in_debt(a)]:
            self._freeze(account, False)
        return Reason.NONE

    def rewind(self, request: Request, rewind: RewindChain) -> int:
        vault = self._custody.vaults[rewind.chain]
        if not vault.scans or vault.scans[-1].block_hash != rewind.from_hash:
            return Reason.ALREADY_EXISTS
        if all(scan.height != rewind.height for scan in vault.scans[:-1]):
            return Reason.BAD_TERMS
        count = self._reverse_bookings(vault, rewind.height)
        self._outbox.enact(request, rewind)
        self._collect_debts()
        for account in sorted({account for account, _ in self._custody.debts_units}):
            if not self._registry.accounts[account].frozen:
                self._freeze(account, True)
                message = "a reversed deposit left the account in debt, so it is frozen"
                self._alert(f"debt:{account}:{rewind.from_hash}", message, account)
        if count:
            message = f"{rewind.chain} reorganised, and {count} confirmed transactions are reversed"
            self._alert(f"reorganisation:{rewind.from_hash}", message, 0)
        return Reason.NONE

    def _conclude(self, booking: Booking) -> None:
        transaction, saga, paid = booking.transaction, self._withdrawing, paid_by(booking)
        if paid is None and spends_ours(transaction):
            message = f"{transaction.hash} spent from our wallets, and is not in the log"
            self._alert(f"stranger:{transaction.hash}", message, 0, pauses_withdrawals=True)
        for before in booking.withdrawals:
            withdrawal = replace(before, transaction=transaction.hash)
            if paid is None or before.id not in paid:
                # Nothing here knows whom that one paid, so people must look before a retry.
                withdrawal = replace(before, approvers=(), approvals_needed=2)
                saga.step(withdrawal, Stage.QUEUED, f"displaced by {transaction.hash}")
            elif transaction.succeeded:
                saga.step(withdrawal, Stage.CONFIRMED)
            else:
                saga.step(withdrawal, Stage.FAILED, "its transaction reverted")
                saga.step(withdrawal, Stage.REFUNDED, "its transaction reverted")

    def _reverse_bookings(self, vault: Vault, height: int) -> int:
        count = 0
        while vault.bookings and vault.bookings[-1].transaction.height > height:
            booking, count = vault.bookings[-1], count + 1
            self._log(replace(booking, is_reversal=True))
            paid = (paid_by(booking) or ()) if booking.transaction.succeeded else ()
            for withdrawal in booking.withdrawals:
                if withdrawal.id in self._custody.withdrawals.open:  # It was displaced.
                    stage = Stage.SIGNED
                else:
                    stage = Stage.UNPAID if withdrawal.id in paid else Stage.RECALLED
                self._withdrawing.step(withdrawal, stage, "its block was reorganised away")
        return count

    def _collect_debts(self) -> None:
        for (account, asset), owed_units in list(self._custody.debts_units.items()):
            funds = self._balances.open(account, asset)
            units = min(owed_units, int(funds.spendable_units))
            request = operate(note := CollectDebt(account, asset, units))
            if units > 0 and request.try_hold(funds, units):
                self._outbox.enact(request, note)

    def _freeze(self, account: int, frozen: bool) -> None:
        note = ConfigureAccount(account, frozen=frozen, operator=FREEZER)
        self._operations.carry_out(operate(note))

    def _alert(
        self, key: str, message: str, account: int, pauses_withdrawals: bool = False
    ) -> None:
        alert = Alert("custody", key, message, account, pauses_withdrawals=pauses_withdrawals)
        self._operations.carry_out(operate(alert))

    def _log(self, note: Note) -> None:
        self._outbox.enact(operate(note), note)
