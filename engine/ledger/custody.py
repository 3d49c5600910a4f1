"""Posting what happens on chains.

Everything passes through `House.ON_CHAIN`, so what stays there is the house's own: what operators
sent to its wallets, and what was too fine to credit.
"""

from typing import Final, final

from engine.ledger.balances import Balance, Balances
from engine.ledger.journal import Journal
from schemas.codes import House, Purpose, Stage, Wallet
from schemas.custody_notes import Booking, CollectDebt, Withdrawal
from schemas.notes import Note


@final
class CustodyLedger:
    def __init__(self, balances: Balances) -> None:
        self._balances: Final = balances

    def apply(self, journal: Journal, note: Note) -> None:
        if type(note) is Booking:
            self._book(journal, note)
        elif type(note) is Withdrawal:
            self._follow(journal, note)
        elif type(note) is CollectDebt:
            spot = self._balances.open(note.account, note.asset)
            journal.open_entry()
            journal.move(spot, self._debt_of(spot), note.amount_units, Purpose.DEBT)

    def _book(self, journal: Journal, booking: Booking) -> None:
        """A reversed credit is all debt at first, as only admission may take from a spot wallet."""
        sign = -1 if booking.is_reversal else 1
        journal.open_entry()
        for wallet, asset, units in booking.wallets:
            held = self._balances.open(House.CUSTODY, asset, wallet)
            journal.move(held, self._on_chain(asset), sign * units, Purpose.CUSTODY)
        fees = self._balances.open(House.NETWORK_FEES, booking.fee_asset)
        journal.move(
            fees, self._on_chain(fees.asset), sign * booking.fee_units, Purpose.NETWORK_FEE
        )
        for credit in booking.credits:
            spot = self._balances.open(credit.account, credit.change.asset)
            house, debt = self._on_chain(spot.asset), self._debt_of(spot)
            if booking.is_reversal:
                journal.move(debt, house, credit.amount_units, Purpose.REVERSAL)
            else:
                journal.move(house, debt, credit.repaid_units, Purpose.DEPOSIT)
                journal.move(
                    house, spot, credit.amount_units - credit.repaid_units, Purpose.DEPOSIT
                )

    def _follow(self, journal: Journal, step: Withdrawal) -> None:
        spot, units = (
            self._balances.open(step.terms.account, step.terms.asset),
            step.terms.amount_units,
        )
        if step.stage == Stage.CONFIRMED:
            _hold(journal, spot, -units)
            self._pay(journal, spot, step, 1)
        elif step.stage == Stage.REFUNDED:
            _hold(journal, spot, -units)
        elif step.stage == Stage.UNPAID:
            self._pay(journal, spot, step, -1)
        elif step.stage == Stage.RECALLED:
            journal.open_entry()
            journal.move(self._debt_of(spot), spot, units, Purpose.REVERSAL)
        if step.stage in (Stage.RESERVED, Stage.UNPAID, Stage.RECALLED):
            _hold(journal, spot, units)

    def _pay(self, journal: Journal, spot: Balance, step: Withdrawal, sign: int) -> None:
        sent_units = step.terms.amount_units - step.fee_units
        journal.open_entry()
        journal.move(spot, self._on_chain(spot.asset), sign * sent_units, Purpose.WITHDRAWAL)
        fees = self._balances.open(House.FEES, spot.asset)
        journal.move(spot, fees, sign * step.fee_units, Purpose.FEE)

    def _debt_of(self, spot: Balance) -> Balance:
        return self._balances.open(spot.account, spot.asset, Wallet.DEBT)

    def _on_chain(self, asset: int) -> Balance:
        return self._balances.open(House.ON_CHAIN, asset)


def _hold(journal: Journal, balance: Balance, units: int) -> None:
    balance.available_units -= units
    balance.held_units += units
    journal.publish(balance)
