"""The ledger: follows the matchers' events in sequence order, and moves the money."""

from typing import Final, final

from mypy_extensions import i64

from engine.ledger.balances import Balance, Balances
from engine.ledger.clearing import Clearing
from engine.ledger.collateral import Collateral
from engine.ledger.custody import CustodyLedger
from engine.ledger.desk import DeskLedger
from engine.ledger.fees import FeeTiers
from engine.ledger.journal import Journal, TotalTooLargeError
from engine.records import SavedLedger
from engine.risk.futures import Futures
from schemas.amounts import MAX_UNITS, share_rounded_down, share_rounded_up
from schemas.batches import CommandBatch
from schemas.codes import Change, Flag, House, Purpose, Side
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.notes import ConfigureAccount, Deposit, FundAsNeeded, ListMarket, Note
from schemas.perpetual_notes import SettleFunding
from schemas.rows import COMMAND_BYTES, CommandCursor, MatchCursor, OrderEventCursor


@final
class Ledger:
    def __init__(self, saved: SavedLedger | None = None) -> None:
        self.catalog: Final = Catalog()
        self.balances: Final = Balances()
        self.futures: Final = Futures(self.catalog, self.balances)
        self._journal = Journal(0)
        self._fee_tiers: Final = FeeTiers()
        self._clearing: Final = Clearing(self.futures, self.balances, self._fee_tiers)
        self._collateral: Final = Collateral(self.futures, self.balances)
        self._desk: Final = DeskLedger(self.futures, self.balances, self._clearing)
        self._custody: Final = CustodyLedger(self.balances)
        self._funds_as_needed = False
        if saved is not None:
            self._restore(saved)

    def save(self) -> SavedLedger:
        return SavedLedger(
            markets=self.catalog.specs(),
            balances=self.balances.save(),
            positions=self.futures.save(),
            marks=self.futures.marks(),
            futures_pools_units=self._collateral.pools_units,
            fee_tiers=self._fee_tiers.by_account,
            last_entry=self._journal.entry,
            funds_as_needed=self._funds_as_needed,
        )

    def _restore(self, saved: SavedLedger) -> None:
        for note in [*map(ListMarket, saved.markets), *saved.marks]:
            self._apply(note)
        self.balances.load(saved.balances)
        self.futures.load(saved.positions)
        self._collateral.pools_units.update(saved.futures_pools_units)
        self._fee_tiers.by_account.update(saved.fee_tiers)
        self._journal.entry = saved.last_entry
        self._funds_as_needed = saved.funds_as_needed

    def post(self, batch: CommandBatch, orders: bytes, matches: bytes) -> Journal:
        """Apply a batch's notes and the matchers' events for it, in the order of their commands."""
        journal = self._journal = Journal(self._journal.entry)
        event, match = OrderEventCursor(orders), MatchCursor(matches)
        event.advance()
        for sequence, note in read_notes(batch.notes):
            self._follow(event, match, sequence)
            journal.sequence, journal.time_us = sequence, _time_of(batch, sequence)
            self._apply(note)
        self._follow(event, match, batch.last_sequence + 1)
        return journal

    def _follow(self, event: OrderEventCursor, match: MatchCursor, until_sequence: i64) -> None:
        journal = self._journal
        while event.at < event.end and event.sequence < until_sequence:
            journal.sequence, journal.time_us = event.sequence, event.time_us
            if event.flags & Flag.PERPETUAL:
                self._follow_perpetual(event, match)
            elif event.change == Change.FILLED:
                match.advance()
                buyer_hold_change_units = event.hold_change_units
                event.advance()
                self._post_trade(match, buyer_hold_change_units, event.hold_change_units)
            elif event.hold_change_units:
                asset = self.catalog.markets[event.market].held_asset(event.side)
                journal.publish(self._change_hold(event.account, asset, event.hold_change_units))
            event.advance()

    def _follow_perpetual(self, event: OrderEventCursor, match: MatchCursor) -> None:
        journal, position = self._journal, self._clearing.follow_order(event)
        if event.change == Change.FILLED:
            match.advance()
            buyer_held_units = -event.hold_change_units
            event.advance()
            seller = self._clearing.follow_order(event)
            if not match.flags & Flag.DEALER:
                self._clearing.post_trade(
                    journal, match, position, seller, buyer_held_units, -event.hold_change_units
                )
            elif match.taker_side == Side.BUY:
                self._desk.post_deal(journal, match, position, seller, buyer_held_units)
            else:
                self._desk.post_deal(journal, match, seller, position, -event.hold_change_units)
        elif event.open_change_lots or event.hold_change_units:
            journal.publish_position(position)

    def _apply(self, note: Note) -> None:
        self.catalog.apply(note)
        self.futures.apply(note)
        self._collateral.apply(self._journal, note)
        self._desk.apply(self._journal, note)
        self._custody.apply(self._journal, note)
        if type(note) is ConfigureAccount and note.fee_tier is not None:
            self._fee_tiers.by_account[note.account] = note.fee_tier
        elif type(note) is SettleFunding:
            self._clearing.pay_funding(self._journal, note)
        elif type(note) is Deposit:
            balance = self.balances.open(note.account, note.asset)
            self._deposit(balance, note.amount_units)
            self._journal.publish(balance)
        elif type(note) is FundAsNeeded:
            self._funds_as_needed = True

    def _change_hold(self, account: i64, asset: i64, units: i64) -> Balance:
        balance = self.balances.open(account, asset)
        if self._funds_as_needed and units > balance.available_units:
            # Half of what is held on top, so that a growing book needs few deposits.
            self._deposit(balance, units - balance.available_units + balance.held_units // 2)
        balance.available_units -= units
        balance.held_units += units
        return balance

    def _deposit(self, balance: Balance, units: i64) -> None:
        custody = self.balances.open(House.CUSTODY, balance.asset)
        if units >= MAX_UNITS + custody.available_units:
            name = self.catalog.assets[balance.asset].name
            raise TotalTooLargeError(self._journal.sequence, name)
        self._journal.open_entry()
        self._journal.post(custody, balance, units, Purpose.DEPOSIT)
        self._journal.publish(custody)

    def _post_trade(
        self, match: MatchCursor, buyer_hold_units: i64, seller_hold_units: i64
    ) -> None:
        """Each side pays from the hold that its fill gave up. What is left over stays available."""
        market = self.catalog.markets[match.market]
        self._journal.open_entry(market.id, match.trade_id)
        base_units = market.base_units(match.quantity_lots)
        quote_units = market.notional_units(match.price_ticks, match.quantity_lots)
        buyer_is_maker = match.taker_side == Side.SELL
        buyer_ppm = self._fee_tiers.rate_ppm(market, match.buyer, buyer_is_maker)
        seller_ppm = self._fee_tiers.rate_ppm(market, match.seller, not buyer_is_maker)
        buyer_fee_units = _fee_units(buyer_ppm, base_units, quote_units)
        seller_fee_units = _fee_units(seller_ppm, quote_units, base_units)
        base = self._change_hold(match.seller, market.base_id, seller_hold_units)
        self._deliver(base, match.buyer, base_units, buyer_fee_units, -seller_fee_units)
        quote = self._change_hold(match.buyer, market.quote_id, buyer_hold_units)
        self._deliver(quote, match.seller, quote_units, seller_fee_units, -buyer_fee_units)
        self._journal.trade(match, buyer_fee_units, seller_fee_units, 0, 0)

    def _deliver(
        self, source: Balance, receiver: i64, units: i64, fee_units: i64, rebate_units: i64
    ) -> None:
        """Post one asset's half of a trade, with any fee on the receiver and sender's rebate."""
        journal = self._journal
        target = self.balances.open(receiver, source.asset)
        journal.post(source, target, units, Purpose.TRADE)
        if fee_units > 0:
            fees = self.balances.open(House.FEES, source.asset)
            journal.post(target, fees, fee_units, Purpose.FEE)
            if rebate_units > 0:
                journal.post(fees, source, rebate_units, Purpose.REBATE)
            journal.publish(fees)
        journal.publish(source)
        journal.publish(target)


def _fee_units(rate_ppm: i64, received_units: i64, paid_units: i64) -> i64:
    """A fee is a share of what is received, and a rebate, below zero, a share of what is paid.

    The rules keep a rebate's rate within every taker's, so the taker's fee always covers it.
    """
    if rate_ppm < 0:
        return -share_rounded_down(paid_units, -rate_ppm)
    # Rounding up must not take all of the smallest fill.
    return min(share_rounded_up(received_units, rate_ppm), received_units - 1)


def _time_of(batch: CommandBatch, sequence: i64) -> i64:
    command = CommandCursor(batch.commands)
    command.at = command.end - (batch.last_sequence - sequence + 1) * COMMAND_BYTES
    return command.time_us
