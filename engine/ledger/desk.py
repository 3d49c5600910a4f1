"""Posting the dealer desk's business. Each source of the house's profit has its own account."""

from typing import Final, final

from mypy_extensions import i64

from engine.ledger.balances import Balance, Balances
from engine.ledger.clearing import Clearing
from engine.ledger.journal import Journal
from engine.risk.futures import Futures
from engine.risk.position import Position
from schemas.codes import VENUE_OF, House, Purpose, Side, Wallet
from schemas.desk_notes import Deal, ReviewDesk, VenueFill, VenueFunding
from schemas.notes import Note
from schemas.rows import MatchCursor


@final
class DeskLedger:
    def __init__(self, futures: Futures, balances: Balances, clearing: Clearing) -> None:
        self._futures: Final = futures
        self._balances: Final = balances
        self._clearing: Final = clearing
        self._spread_ticks = 0  # Of the deal being posted.

    def apply(self, journal: Journal, note: Note) -> None:
        if type(note) is Deal:
            self._spread_ticks = note.spread_ticks
        elif type(note) is VenueFill:
            self._post_venue_fill(journal, note)
        elif type(note) is VenueFunding and note.amount_units:
            journal.open_entry(note.market)
            venue = self._purse(VENUE_OF[note.house], note.market)
            funding = self._purse(House.DESK_FUNDING, note.market)
            journal.move(venue, funding, note.amount_units, Purpose.FUNDING)
        elif type(note) is ReviewDesk and note.fed_units:
            journal.open_entry()
            profit, reserve = self._fund(House.DESK_PROFIT), self._fund(House.RESERVE)
            journal.move(profit, reserve, note.fed_units, Purpose.RESERVE)

    def post_deal(
        self, journal: Journal, match: MatchCursor, user: Position, house: Position, held_units: i64
    ) -> None:
        """The user always takes. The spread is moved out of the house's position at once."""
        buys, market = match.taker_side == Side.BUY, user.contract.market
        lots = int(match.quantity_lots if buys else -match.quantity_lots)
        if house.account == House.ROUTED:
            user.routed_lots += lots
        journal.open_entry(market.id, match.trade_id)
        fee_units, profit_units = self._clearing.fill_taker(journal, match, user, held_units)
        house_profit_units = self._fill(journal, house, match.price_ticks, -lots)
        spread_units = market.notional_units(self._spread_ticks, match.quantity_lots)
        spread = self._purse(House.SPREAD, market.id)
        journal.move(house.margin, spread, spread_units, Purpose.SPREAD)
        if buys:
            journal.trade(match, fee_units, 0, profit_units, house_profit_units)
        else:
            journal.trade(match, 0, fee_units, house_profit_units, profit_units)

    def _post_venue_fill(self, journal: Journal, fill: VenueFill) -> None:
        """The venue is the other side, so its account here mirrors ours there."""
        house = self._futures.position(fill.house, fill.market)
        venue = self._futures.position(VENUE_OF[fill.house], fill.market)
        lots = fill.lots if fill.side == Side.BUY else -fill.lots
        journal.open_entry(fill.market)
        self._fill(journal, house, fill.price_ticks, lots)
        self._fill(journal, venue, fill.price_ticks, -lots)
        fees = self._purse(House.DESK_FEES, fill.market)
        journal.move(fees, venue.margin, fill.fee_units, Purpose.FEE)

    def _fill(self, journal: Journal, position: Position, price_ticks: i64, lots: int) -> int:
        """Change one of the house's positions, which need no margin. Gives the profit realised."""
        profit_units, size_lots = 0, position.size_lots
        if size_lots * lots < 0:
            closed_lots = min(abs(lots), abs(size_lots))
            profit_units = self._clearing.realise(journal, position, price_ticks, closed_lots)
        opened_lots = size_lots + lots - position.size_lots
        cost_units = opened_lots * int(position.contract.market.notional_units(price_ticks, 1))
        position.resize(size_lots + lots, position.cost_units + cost_units)
        journal.publish_position(position)
        return profit_units

    def _purse(self, house: i64, market: i64) -> Balance:
        asset = self._futures.contracts[market].market.quote_id
        return self._balances.open(house, asset, Wallet.ISOLATED, market)

    def _fund(self, house: i64) -> Balance:
        markets = [contract.market for contract in self._futures.contracts.values()]
        asset = next(market.quote_id for market in markets if market.is_dealer)
        return self._balances.open(house, asset, Wallet.FUTURES)
