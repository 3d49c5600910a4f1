"""Admitting custody's notes, except a customer's request, which takes its account's turn."""

from typing import Final, final

from msgspec.structs import replace

from engine.admission.operations import Operations
from engine.admission.outbox import Outbox
from engine.admission.registry import Registry
from engine.admission.request import Request
from engine.admission.scanning import Scanning
from engine.admission.withdrawing import Withdrawing
from engine.custody.booking import is_sound
from engine.custody.checks import is_text, objection_to_chain
from engine.custody.vault import Vault
from engine.ledger.balances import Balances
from schemas.codes import Reason
from schemas.custody_notes import (
    AssignAddress,
    BlockAddress,
    CancelWithdrawal,
    ConfigureChain,
    DelayWithdrawal,
    Payment,
    ReportBroadcast,
    ReviewWithdrawal,
    RewindChain,
    ScanChain,
    ScanPart,
    SeePending,
    SetTotp,
)
from schemas.notes import Note


@final
class CustodyOperations:
    def __init__(
        self, registry: Registry, outbox: Outbox, balances: Balances, operations: Operations
    ) -> None:
        self._registry: Final = registry
        self._outbox: Final = outbox
        self._operations: Final = operations
        self.withdrawing: Final = Withdrawing(registry, outbox, balances)
        self._scanning: Final = Scanning(registry, outbox, balances, operations, self.withdrawing)

    def take(self, request: Request, note: Note) -> bool:
        """Log a note or its refusal, or say that it is not custody's."""
        if isinstance(note, (ReviewWithdrawal, CancelWithdrawal, DelayWithdrawal)):
            objection = self.withdrawing.steer(request, note)
        elif isinstance(note, (ConfigureChain, BlockAddress, SetTotp)):
            if not (objection := self._objection_to_setting(note)):
                self._outbox.enact(request, note)
        elif isinstance(
            note,
            (AssignAddress, ScanChain, ScanPart, RewindChain, SeePending, Payment, ReportBroadcast),
        ):
            vault = self._registry.custody.vaults.get(note.chain)
            objection = Reason.UNKNOWN_CHAIN if vault is None else self._take(request, note, vault)
        else:
            return False
        if objection:
            self._outbox.refuse(request, objection)
        return True

    def _take(self, request: Request, note: Note, vault: Vault) -> int:
        if type(note) is ScanChain:
            return self._scanning.scan(request, note)
        if type(note) is ScanPart:
            return self._scanning.hold(request, note)
        if type(note) is RewindChain:
            return self._scanning.rewind(request, note)
        if type(note) is Payment:
            return self.withdrawing.pay(request, note)
        if type(note) is ReportBroadcast:
            return self.withdrawing.report(request, note)
        if type(note) is SeePending:
            if not all(is_sound(c, vault) for each in note.transactions for c in each.changes):
                return Reason.BAD_TERMS
            note = replace(note, time_us=int(self._outbox.draft.time_us))
        elif type(note) is AssignAddress:
            if note.account not in self._registry.accounts:
                return Reason.UNKNOWN_ACCOUNT
            if note.address == "" or not is_text(note.address):
                return Reason.BAD_ADDRESS
            if note.account in vault.addresses or vault.wallet_of(note.address):
                return Reason.ALREADY_EXISTS
        self._outbox.enact(request, note)
        return Reason.NONE

    def _objection_to_setting(self, note: ConfigureChain | BlockAddress | SetTotp) -> int:
        registry = self._registry
        if isinstance(note, SetTotp):
            if not is_text(note.nonce):
                return Reason.BAD_TERMS
            return Reason.NONE if note.account in registry.accounts else Reason.UNKNOWN_ACCOUNT
        if isinstance(note, BlockAddress):
            return Reason.NONE if is_text(note.address + note.reason) else Reason.BAD_TERMS
        if note.chain.is_public and self._operations.has_made_up_money():
            return Reason.MADE_UP_MONEY
        return objection_to_chain(note.chain, registry.custody, registry.catalog)
