"""Posting perpetual orders, trades and funding."""

from typing import Final, final

from mypy_extensions import i64

from engine.ledger.balances import Balance, Balances
from engine.ledger.fees import FeeTiers
from engine.ledger.journal import Journal
from engine.risk.futures import Futures
from engine.risk.position import Position
from schemas.amounts import E8, divide_up, share_rounded_down, share_rounded_up
from schemas.codes import Flag, House, Purpose, Side, Wallet
from schemas.markets import Market
from schemas.perpetual_notes import BadDebt, SettleFunding
from schemas.rows import MatchCursor, OrderEventCursor


@final
class Clearing:
    def __init__(self, futures: Futures, balances: Balances, fee_tiers: FeeTiers) -> None:
        self._futures: Final = futures
        self._balances: Final = balances
        self._fee_tiers: Final = fee_tiers

    def follow_order(self, event: OrderEventCursor) -> Position:
        """Count the change to what an order could add to its position."""
        position = self._futures.position(event.account, event.market)
        position.reserved_units += int(event.hold_change_units)
        if event.side == Side.BUY:
            position.buy_lots += int(event.open_change_lots)
        else:
            position.sell_lots += int(event.open_change_lots)
        return position

    def post_trade(
        self,
        journal: Journal,
        match: MatchCursor,
        buyer: Position,
        seller: Position,
        buyer_held_units: i64,
        seller_held_units: i64,
    ) -> None:
        """A liquidation pays its own fee in place of the taker's, so it funds no rebate."""
        market, taker_buys = buyer.contract.market, match.taker_side == Side.BUY
        taker, maker = (buyer, seller) if taker_buys else (seller, buyer)
        notional_units = market.notional_units(match.price_ticks, match.quantity_lots)
        maker_ppm = self._fee_tiers.rate_ppm(market, maker.account, True)
        if match.flags & Flag.LIQUIDATION:
            maker_ppm = 0 if match.flags & Flag.DELEVERAGE else max(maker_ppm, 0)
        journal.open_entry(market.id, match.trade_id)
        taker_fee, taker_profit = self.fill_taker(
            journal, match, taker, buyer_held_units if taker_buys else seller_held_units
        )
        maker_fee, maker_profit = self._fill(
            journal,
            match,
            maker,
            not taker_buys,
            _fee_or_rebate(notional_units, maker_ppm),
            seller_held_units if taker_buys else buyer_held_units,
            False,
        )
        if taker_buys:
            journal.trade(match, taker_fee, maker_fee, taker_profit, maker_profit)
        else:
            journal.trade(match, maker_fee, taker_fee, maker_profit, taker_profit)

    def fill_taker(
        self, journal: Journal, match: MatchCursor, taker: Position, held_units: i64
    ) -> tuple[int, int]:
        contract, is_forced = taker.contract, match.flags & Flag.LIQUIDATION != 0
        rate_ppm = self._fee_tiers.rate_ppm(contract.market, taker.account, False)
        if is_forced:
            rate_ppm = contract.rules.liquidation_fee_ppm
        notional_units = contract.market.notional_units(match.price_ticks, match.quantity_lots)
        fee_units, buys = share_rounded_up(notional_units, rate_ppm), match.taker_side == Side.BUY
        return self._fill(journal, match, taker, buys, fee_units, held_units, is_forced)

    def pay_funding(self, journal: Journal, funding: SettleFunding) -> None:
        """Each payment rounds against its account, and insurance or the desk gets the rest."""
        contract = self._futures.contracts[funding.market]
        asset, rate_e8 = contract.market.quote_id, funding.rate_e8
        settlement = self._settlement(asset, funding.market)
        positions = self._futures.open_positions(funding.market)
        if not positions or rate_e8 == 0:
            return
        journal.open_entry(funding.market)
        surplus_units = 0
        for position in positions:
            units = divide_up(position.size_lots * contract.lot_value_units * rate_e8, E8)
            if units:
                purse = self._purse(position)
                journal.post(purse, settlement, units, Purpose.FUNDING)
                journal.publish(purse)
                surplus_units += units
        receiver = self._receiver(contract.market, House.INSURANCE, House.DESK_FUNDING)
        journal.move(settlement, receiver, surplus_units, Purpose.FUNDING)

    def _fill(
        self,
        journal: Journal,
        match: MatchCursor,
        position: Position,
        buys: bool,
        fee_units: int,
        held_units: int,
        is_forced: bool,
    ) -> tuple[int, int]:
        """Close, then open with what is left. Return the fee paid and the profit realised."""
        lots, price_ticks = int(match.quantity_lots), match.price_ticks
        closed_lots = min(lots, max(0, -position.size_lots if buys else position.size_lots))
        closing_fee_units = fee_units * closed_lots // lots
        opening_fee_units, profit_units = fee_units - closing_fee_units, 0
        if closed_lots:
            size_lots, margin_units = abs(position.size_lots), int(position.margin.available_units)
            kept_units = divide_up(margin_units * (size_lots - closed_lots), size_lots)
            profit_units = self.realise(journal, position, price_ticks, closed_lots)
            if position.is_isolated and held_units:
                # A race can take it past bankruptcy. The order then pays that from its hold.
                side = Side.BUY if buys else Side.SELL
                loss_units = position.contract.loss_units(side, price_ticks, closed_lots)
                missing_units = kept_units - margin_units - profit_units
                self._add_margin(journal, position, min(missing_units, loss_units, held_units))
            closing_fee_units = self._charge(journal, position, closing_fee_units, is_forced)
            if position.is_isolated and (closed_lots == size_lots or not is_forced):
                self._free_margin(journal, position, kept_units)
            if position.size_lots == 0 and (position.is_isolated or closed_lots == lots):
                self._cover_deficit(journal, position)
        if lots > closed_lots:
            opened_lots = lots - closed_lots
            self._open(
                journal,
                position,
                price_ticks,
                opened_lots if buys else -opened_lots,
                opening_fee_units,
            )
        journal.publish_position(position)
        return closing_fee_units + opening_fee_units, profit_units

    def realise(self, journal: Journal, position: Position, price_ticks: i64, lots: int) -> int:
        market, sign = position.contract.market, 1 if position.size_lots > 0 else -1
        cost_units = divide_up(position.cost_units * lots, abs(position.size_lots))
        profit_units = sign * int(market.notional_units(price_ticks, lots)) - cost_units
        position.resize(position.size_lots - sign * lots, position.cost_units - cost_units)
        journal.move(
            self._settlement(market.quote_id, market.id),
            self._purse(position),
            profit_units,
            Purpose.PROFIT,
        )
        return profit_units

    def _open(
        self, journal: Journal, position: Position, price_ticks: i64, lots: int, fee_units: int
    ) -> None:
        """An isolated position takes its margin, its loss against the mark and its fee."""
        cost_units = lots * int(position.contract.market.notional_units(price_ticks, 1))
        if position.is_isolated:
            loss_units = max(0, cost_units - lots * position.contract.lot_value_units)
            wanted_units = (
                divide_up(abs(cost_units), position.leverage) + loss_units + max(fee_units, 0)
            )
            self._add_margin(journal, position, wanted_units)
        position.resize(position.size_lots + lots, position.cost_units + cost_units)
        self._charge(journal, position, fee_units, False)

    def _charge(self, journal: Journal, position: Position, fee_units: int, is_forced: bool) -> int:
        """A liquidation fee takes only equity that is there."""
        purse = self._purse(position)
        if is_forced:
            equity_units = self._futures.portfolio_of(position).cover_of(position).equity_units
            fee_units = max(0, min(fee_units, equity_units))
            journal.move(
                purse, self._house(House.INSURANCE, purse.asset), fee_units, Purpose.LIQUIDATION_FEE
            )
        else:
            purpose = Purpose.FEE if fee_units > 0 else Purpose.REBATE
            fees = self._receiver(position.contract.market, House.FEES, House.DESK_FEES)
            journal.move(purse, fees, fee_units, purpose)
        return fee_units

    def _add_margin(self, journal: Journal, position: Position, wanted_units: int) -> None:
        """No more than the wallet really has: a loss may have come since admission."""
        if wanted_units > 0:
            cross = self._futures.portfolio_of(position).cross()
            spare_units = max(0, min(int(cross.purse.available_units), cross.equity_units))
            journal.move(
                cross.purse, position.margin, min(wanted_units, spare_units), Purpose.MARGIN
            )

    def _free_margin(self, journal: Journal, position: Position, kept_units: int) -> None:
        freed_units = max(0, int(position.margin.available_units) - max(kept_units, 0))
        journal.move(
            position.margin,
            self._futures.portfolio_of(position).wallet,
            freed_units,
            Purpose.MARGIN,
        )

    def _cover_deficit(self, journal: Journal, position: Position) -> None:
        """Once the last position behind a purse has closed, the purse cannot stay below zero."""
        purse = self._purse(position)
        if (
            purse.available_units >= 0
            or self._futures.portfolio_of(position).cover_of(position).positions
        ):
            return
        fund = self._house(House.INSURANCE, purse.asset)
        journal.move(
            fund, purse, min(-purse.available_units, fund.available_units), Purpose.INSURANCE
        )
        unpaid_units = -purse.available_units
        if unpaid_units:
            journal.move(
                self._house(House.BAD_DEBT, purse.asset), purse, unpaid_units, Purpose.BAD_DEBT
            )
            journal.report(BadDebt(purse.account, purse.asset, unpaid_units))

    def _purse(self, position: Position) -> Balance:
        return (
            position.margin if position.is_isolated else self._futures.portfolio_of(position).wallet
        )

    def _settlement(self, asset: i64, market: i64) -> Balance:
        return self._balances.open(House.SETTLEMENT, asset, Wallet.ISOLATED, market)

    def _receiver(self, market: Market, account: i64, desk_account: i64) -> Balance:
        if market.is_dealer:
            return self._balances.open(desk_account, market.quote_id, Wallet.ISOLATED, market.id)
        return self._house(account, market.quote_id)

    def _house(self, account: i64, asset: i64) -> Balance:
        return self._balances.open(account, asset, Wallet.FUTURES)


def _fee_or_rebate(notional_units: i64, rate_ppm: i64) -> i64:
    if rate_ppm < 0:
        return -share_rounded_down(notional_units, -rate_ppm)
    return share_rounded_up(notional_units, rate_ppm)
