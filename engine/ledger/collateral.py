"""Transfers, margin and leverage. Losses need no admission, so only the ledger can judge these."""

from typing import Final, final

from engine.ledger.balances import Balance, Balances
from engine.ledger.journal import Journal
from engine.risk.futures import Futures
from engine.risk.margin import Portfolio
from schemas.codes import House, Purpose, Reason, Wallet
from schemas.desk_notes import FundReserve
from schemas.notes import Note
from schemas.perpetual_notes import (
    AdjustMargin,
    ConfigurePosition,
    Declined,
    FundInsurance,
    Transfer,
)


@final
class Collateral:
    def __init__(self, futures: Futures, balances: Balances) -> None:
        self._futures: Final = futures
        self._balances: Final = balances
        # By asset: what has come in from spot, less what has gone back. No more can ever leave.
        self.pools_units: Final[dict[int, int]] = {}

    def apply(self, journal: Journal, note: Note) -> None:
        objection = Reason.NONE
        if isinstance(note, FundInsurance):
            house = House.RESERVE if type(note) is FundReserve else House.INSURANCE
            fund = self._balances.open(house, note.asset, Wallet.FUTURES)
            self._from_spot(journal, note.account, fund, note.amount_units)
        elif type(note) is Transfer:
            objection = self._transfer(journal, note)
        elif type(note) is AdjustMargin:
            objection = self._adjust_margin(journal, note)
        elif type(note) is ConfigurePosition:
            objection = self._configure(journal, note)
        if objection:
            journal.report(Declined(objection))

    def _transfer(self, journal: Journal, note: Transfer) -> int:
        portfolio = self._futures.portfolio(note.account, note.asset)
        if note.amount_units < 0:
            if objection := _objection_to_taking(portfolio, -note.amount_units, journal.time_us):
                return objection
            if -note.amount_units > self.pools_units.get(note.asset, 0):
                return Reason.UNBACKED
        self._from_spot(journal, note.account, portfolio.wallet, note.amount_units)
        return Reason.NONE

    def _from_spot(self, journal: Journal, account: int, target: Balance, units: int) -> None:
        self.pools_units[target.asset] = self.pools_units.get(target.asset, 0) + units
        journal.open_entry()
        journal.move(self._balances.open(account, target.asset), target, units, Purpose.TRANSFER)

    def _adjust_margin(self, journal: Journal, note: AdjustMargin) -> int:
        position, units = self._futures.position(note.account, note.market), note.amount_units
        portfolio = self._futures.portfolio_of(position)
        if not position.is_isolated:
            return Reason.NOT_ISOLATED
        if position.size_lots == 0:
            return Reason.NO_POSITION
        if units > 0:
            if objection := _objection_to_taking(portfolio, units, journal.time_us):
                return objection
        elif not position.contract.is_fresh(journal.time_us):
            return Reason.STALE_INDEX
        elif -units > position.removable_units():
            return Reason.INSUFFICIENT_MARGIN
        journal.open_entry(note.market)
        journal.move(portfolio.wallet, position.margin, units, Purpose.MARGIN)
        return Reason.NONE

    def _configure(self, journal: Journal, note: ConfigurePosition) -> int:
        position = self._futures.position(note.account, note.market)
        is_isolated = position.is_isolated if note.is_isolated is None else note.is_isolated
        if is_isolated != position.is_isolated and position.worst_lots():
            return Reason.HAS_POSITION if position.size_lots else Reason.HAS_ORDERS
        contract, old_leverage = position.contract, position.leverage
        leverage = old_leverage if note.leverage is None else note.leverage
        if leverage != old_leverage:
            limit_units = contract.max_notional_units(leverage)
            if limit_units == 0:
                return Reason.BAD_LEVERAGE
            if (
                leverage > old_leverage
                and position.worst_lots() * contract.lot_value_units > limit_units
            ):
                return Reason.POSITION_LIMIT
        position.own_leverage = leverage
        if leverage < old_leverage and position.worst_lots():
            portfolio = self._futures.portfolio_of(position)
            equity_units = portfolio.cover_of(position).equity_units
            is_short = is_isolated and equity_units < position.initial_units(
                abs(position.size_lots)
            )
            if is_short or portfolio.available_units(not is_isolated) < 0:
                position.own_leverage = old_leverage
                return Reason.INSUFFICIENT_MARGIN
        position.is_isolated = is_isolated
        journal.publish_position(position)
        return Reason.NONE


def _objection_to_taking(portfolio: Portfolio, units: int, now_us: int) -> int:
    if not portfolio.has_fresh_marks(now_us):
        return Reason.STALE_INDEX
    return Reason.INSUFFICIENT_MARGIN if units > portfolio.withdrawable_units() else Reason.NONE
