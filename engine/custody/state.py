"""What custody's notes have set up. The wallet worker keeps nothing else."""

from typing import Final, final

from engine.custody.vault import Vault
from engine.custody.withdrawals import Withdrawals
from schemas.codes import Stage
from schemas.custody_notes import (
    AssignAddress,
    BlockAddress,
    Booking,
    CollectDebt,
    ConfigureChain,
    Payment,
    RewindChain,
    SavedCustody,
    ScanChain,
    SeePending,
    SetTotp,
    Withdrawal,
)
from schemas.notes import ConfigureAccount, Note

FREEZER: Final = "(custody)"  # The operator that the log names when a debt freezes an account.


@final
class Custody:
    def __init__(self) -> None:
        self.vaults: Final[dict[str, Vault]] = {}  # By the chain's name.
        self.withdrawals: Final = Withdrawals()
        self.blocked: Final[dict[str, BlockAddress]] = {}  # By address.
        self.totps: Final[dict[int, SetTotp]] = {}  # By account.
        self.debts_units: Final[dict[tuple[int, int], int]] = {}  # By account and asset.
        self.frozen: Final[dict[int, None]] = {}  # For a debt, and not by an operator since.
        # By asset: what chains have put into the ledger's accounts and fees, and not taken out.
        self.issued_units: Final[dict[int, int]] = {}

    def apply(self, note: Note) -> None:
        if type(note) is ConfigureChain:
            self.vaults.setdefault(note.chain.name, Vault(note.chain)).chain = note.chain
        elif type(note) is BlockAddress:
            self.blocked[note.address] = note
            if not note.is_blocked:
                del self.blocked[note.address]
        elif type(note) is SetTotp:
            self.totps[note.account] = note
            if not note.nonce:
                del self.totps[note.account]
        elif type(note) is SavedCustody:
            self._load(note)
        elif self.vaults:
            self._apply_to_chains(note)

    def _apply_to_chains(self, note: Note) -> None:
        if type(note) is AssignAddress:
            vault = self.vaults[note.chain]
            vault.addresses[note.account], vault.accounts[note.address] = note.address, note.account
        elif type(note) is ScanChain:
            self.vaults[note.chain].advance(note)
        elif type(note) is RewindChain:
            self.vaults[note.chain].rewind(note.height)
        elif type(note) is SeePending:
            self.vaults[note.chain].pending = note
        elif type(note) is Payment:
            self.vaults[note.chain].payments[note.hash] = note
        elif type(note) is Booking:
            self._book(note)
        elif type(note) is Withdrawal:
            self._follow(note)
        elif type(note) is CollectDebt:
            self._owe(note.account, note.asset, -note.amount_units)
            self._issue(note.asset, -note.amount_units)
        elif type(note) is ConfigureAccount and note.frozen is not None:
            self.frozen.pop(note.account, None)
            if note.frozen and note.operator == FREEZER:
                self.frozen[note.account] = None

    def _book(self, booking: Booking) -> None:
        self.vaults[booking.chain].book(booking)
        self._issue(booking.fee_asset, booking.fee_units * (-1 if booking.is_reversal else 1))
        for credit in booking.credits:
            if booking.is_reversal:
                self._owe(credit.account, credit.change.asset, credit.amount_units)
            else:
                self._owe(credit.account, credit.change.asset, -credit.repaid_units)
                self._issue(credit.change.asset, credit.amount_units - credit.repaid_units)

    def _follow(self, step: Withdrawal) -> None:
        self.withdrawals.apply(step)
        terms = step.terms
        if step.stage == Stage.CONFIRMED:
            self._issue(terms.asset, step.fee_units - terms.amount_units)
        elif step.stage == Stage.UNPAID:
            self._issue(terms.asset, terms.amount_units - step.fee_units)
        elif step.stage == Stage.RECALLED:
            self._owe(terms.account, terms.asset, terms.amount_units)
            self._issue(terms.asset, terms.amount_units)

    def _issue(self, asset: int, units: int) -> None:
        self.issued_units[asset] = self.issued_units.get(asset, 0) + units

    def is_in_debt(self, account: int) -> bool:
        return any(debtor == account for debtor, _ in self.debts_units)

    def _owe(self, account: int, asset: int, units: int) -> None:
        if total_units := self.debts_units.pop((account, asset), 0) + units:
            self.debts_units[account, asset] = total_units

    def as_notes(self) -> list[Note]:
        vaults, withdrawals = list(self.vaults.values()), self.withdrawals
        if not (vaults or self.blocked or self.totps or withdrawals.totp_steps):
            return []
        saved = SavedCustody(
            notes=(
                *[ConfigureChain(vault.chain) for vault in vaults],
                *[
                    AssignAddress(v.chain.name, a, v.addresses[a])
                    for v in vaults
                    for a in v.addresses
                ],
                *[scan for vault in vaults for scan in vault.scans],
                *[payment for vault in vaults for payment in vault.payments.values()],
                *[vault.pending for vault in vaults],
                *self.blocked.values(),
                *self.totps.values(),
            ),
            coins={vault.chain.name: tuple(vault.coins.values()) for vault in vaults},
            bookings=tuple(booking for vault in vaults for booking in vault.bookings),
            withdrawals=tuple(withdrawals.open.values()),
            client_ids=tuple((a, name, at) for (a, name), at in withdrawals.client_ids.items()),
            paid_addresses=tuple(withdrawals.paid_addresses),
            used_units=tuple((a, asset, *used) for (a, asset), used in withdrawals.used.items()),
            debts_units=tuple((a, asset, units) for (a, asset), units in self.debts_units.items()),
            totp_steps=withdrawals.totp_steps,
            issued_units=self.issued_units,
            frozen=tuple(self.frozen),
        )
        return [saved]

    def _load(self, saved: SavedCustody) -> None:
        for note in saved.notes:
            self.apply(note)
        for name, coins in saved.coins.items():
            for coin in coins:
                self.vaults[name].add(coin, 1)
        for booking in saved.bookings:
            self.vaults[booking.chain].keep(booking)
        for account, asset, units in saved.debts_units:
            self._owe(account, asset, units)
        self.issued_units.update(saved.issued_units)
        self.frozen.update(dict.fromkeys(saved.frozen))
        withdrawals = self.withdrawals
        for withdrawal in saved.withdrawals:
            withdrawals.keep(withdrawal)
        for account, client_id, withdrawal_id in saved.client_ids:
            withdrawals.name(account, client_id, withdrawal_id)
        withdrawals.paid_addresses.update(dict.fromkeys(saved.paid_addresses))
        withdrawals.used.update({(a, s): (day, units) for a, s, day, units in saved.used_units})
        withdrawals.totp_steps.update(saved.totp_steps)
