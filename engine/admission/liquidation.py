"""Liquidation, one step at a time, each decided once the last is in view.

cancel orders -> lower the tier -> close part -> close all -> with insurance -> deleverage

Every step is a logged note, so a new sequencer carries on where the last one stopped.
"""

from collections import deque
from typing import Final, final

from msgspec.structs import replace

from engine.admission.dealing import Dealing
from engine.admission.deleveraging import Deleveraging, forced_order
from engine.admission.operations import Operations
from engine.admission.outbox import Outbox
from engine.admission.registry import Registry
from engine.admission.request import Request, operate
from engine.admission.trader import Traders
from engine.admission.view import View
from engine.risk.margin import MARGIN_CALL_PERCENT, Cover
from engine.risk.position import Position
from schemas.amounts import MILLION, divide_up
from schemas.codes import House, Phase, Reason, Step, Wallet
from schemas.notes import CancelAll
from schemas.perpetual_notes import Liquidate


@final
class Liquidations:
    def __init__(
        self,
        view: View,
        registry: Registry,
        traders: Traders,
        outbox: Outbox,
        operations: Operations,
        dealing: Dealing,
    ) -> None:
        self._view: Final = view
        self._registry: Final = registry
        self._traders: Final = traders
        self._outbox: Final = outbox
        self._operations: Final = operations
        self._dealing: Final = dealing
        self._deleveraging: Final = Deleveraging(view, outbox)
        # Accounts, each with the command that must be in view before its next step.
        self.under_way: Final = deque([(account, 0) for account in registry.liquidations])
        self.awaiting_fund: Final[deque[int]] = deque()
        self._promised_units: Final[dict[int, int]] = {}  # The sum of allowances, by asset.
        for note in registry.liquidations.values():
            self._promise(note.asset, note.allowance_units)

    def nominate(self, request: Request, account: int) -> None:
        trader = self._traders.get(account)
        cover = (
            None
            if trader is None or trader.account.is_liquidating
            else self._failing_cover(account)
        )
        if cover is None:
            self._outbox.refuse(request, Reason.NOT_AT_RISK)
            return
        self._log(Liquidate(account, cover.purse.asset, cover.purse.market), request)
        for market in self._markets_under(cover):
            self._operations.cancel_if_any(CancelAll(account, market, Reason.LIQUIDATING))
        self.under_way.append((account, self._outbox.draft.last_sequence))

    def advance(self) -> bool:
        """Take one step that is due, and say whether there was one."""
        if self.under_way and self.under_way[0][1] <= self._view.last_sequence:
            account = self.under_way.popleft()[0]
            if not self._take_step(self._registry.liquidations[account]):
                self.awaiting_fund.append(account)
            return True
        if self.awaiting_fund and self._take_step(
            self._registry.liquidations[self.awaiting_fund[0]]
        ):
            self.awaiting_fund.popleft()
            return True
        return False

    def _take_step(self, last: Liquidate) -> bool:
        """False if it must wait for other liquidations to let go of the insurance fund."""
        futures = self._view.futures
        portfolio = futures.portfolio(last.account, last.asset)
        cover = (
            portfolio.cover_of(futures.position(last.account, last.market))
            if last.market
            else portfolio.cross()
        )
        if not self._may_liquidate(cover):
            self._log(Liquidate(last.account, last.asset, last.market, Step.DONE))
            return True
        position, step, lots = _next_step(cover, last)
        is_dealt, allowance_units = position.contract.market.is_dealer, last.allowance_units
        step = min(step, Step.CLOSE_ALL) if is_dealt else step
        if step >= Step.INSURANCE:
            allowance_units = self._allowance_units(cover, last)
            if allowance_units < 0:
                return False
            step = step if allowance_units else Step.DELEVERAGE
        target_lots = abs(position.size_lots) - lots
        self._log(
            replace(
                last,
                step=step,
                closing_market=position.market,
                target_lots=target_lots,
                allowance_units=allowance_units,
            )
        )
        limit_ticks = cover.bankruptcy_ticks(
            position, allowance_units if step >= Step.INSURANCE else 0
        )
        if step == Step.DELEVERAGE:
            self._deleveraging.close(position, limit_ticks)
        else:
            self._outbox.write_new(forced := forced_order(position, lots, limit_ticks))
            if is_dealt:
                self._dealing.close(forced, position)
        self.under_way.append((last.account, self._outbox.draft.last_sequence))
        return True

    def _allowance_units(self, cover: Cover, last: Liquidate) -> int:
        """Enough to close at the edge of the band, or all that the fund has, or -1 to wait."""
        slippage_units = sum(
            p.notional_units() * int(p.contract.market.band_ppm) for p in cover.positions
        )
        wanted_units = max(0, divide_up(slippage_units, MILLION) - cover.equity_units)
        others_units = self._promised_units.get(last.asset, 0) - last.allowance_units
        fund = self._view.balances.open(House.INSURANCE, last.asset, Wallet.FUTURES)
        tick_units = min(
            abs(p.size_lots) * int(p.contract.market.tick_lot_units) for p in cover.positions
        )
        if int(fund.available_units) < tick_units:
            return 0  # What rounding leaves cannot move a price, so nobody queues for it.
        free_units = max(0, int(fund.available_units) - others_units)
        # One that has an allowance never waits, so those that do are always let through in the end.
        if wanted_units > free_units and others_units and not last.allowance_units:
            return -1
        return min(wanted_units, free_units)

    def _failing_cover(self, account: int) -> Cover | None:
        for asset in self._view.futures.settlement_assets():
            for cover in self._view.futures.portfolio(account, asset).covers():
                if self._may_liquidate(cover):
                    return cover
        return None

    def _may_liquidate(self, cover: Cover) -> bool:
        """Nobody is liquidated on a stale index, or while they could not trade their way out."""
        now_us, markets = self._outbox.draft.time_us, self._registry.catalog.markets
        return cover.is_failing and all(
            p.contract.is_fresh(now_us) and markets[p.market].phase == Phase.TRADING
            for p in cover.positions
        )

    def _markets_under(self, cover: Cover) -> list[int]:
        if cover.purse.market:
            return [cover.purse.market]
        futures, markets = self._view.futures, []
        for market in self._registry.catalog.markets.values():
            if market.is_perpetual and market.quote_id == cover.purse.asset:
                position = futures.find(cover.purse.account, market.id)
                if position is None or not position.is_isolated:
                    markets.append(int(market.id))
        return markets

    def _log(self, note: Liquidate, request: Request | None = None) -> None:
        last = self._registry.liquidations.get(note.account)
        self._promise(note.asset, note.allowance_units - (last.allowance_units if last else 0))
        self._registry.apply(note)
        self._outbox.write_note(request or operate(note), note)

    def _promise(self, asset: int, units: int) -> None:
        self._promised_units[asset] = self._promised_units.get(asset, 0) + units


def _next_step(cover: Cover, last: Liquidate) -> tuple[Position, int, int]:
    """The position to close, the step, and how many lots. Each step shrinks it or goes further."""
    position = max(
        cover.positions,
        key=lambda p: (p.market == last.closing_market, p.maintenance_units(), -p.market),
    )
    size_lots = abs(position.size_lots)
    last_step = last.step if position.market == last.closing_market else Step.CANCEL_ORDERS
    if last_step >= Step.CLOSE_ALL:
        return position, min(last_step + 1, Step.DELEVERAGE), size_lots
    fell_short = last_step > Step.CANCEL_ORDERS and size_lots > last.target_lots
    if fell_short or last_step == Step.CLOSE_PART or cover.equity_units <= 0:
        return position, Step.CLOSE_ALL, size_lots
    contract = position.contract
    floor_units, rate_ppm = contract.tier_of(position.notional_units())
    if floor_units >= contract.lot_value_units:
        return position, Step.LOWER_TIER, size_lots - floor_units // contract.lot_value_units
    # Enough to get out of margin call, if it closes at the mark and pays the fee.
    relief_ppm = rate_ppm * 100 // MARGIN_CALL_PERCENT - contract.rules.liquidation_fee_ppm
    lots = divide_up(
        (cover.call_level_units - cover.equity_units) * MILLION,
        contract.lot_value_units * relief_ppm,
    )
    return (
        (position, Step.CLOSE_PART, lots)
        if lots < size_lots
        else (position, Step.CLOSE_ALL, size_lots)
    )
