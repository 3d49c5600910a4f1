"""A perpetual's built-in traders: the maker and the taker on margin, and a few gamblers."""

from collections.abc import Iterator, Sequence
from random import Random

from api.sandbox.index import SPOT
from engine.admission.request import Request, change_collateral, operate, place
from engine.admission.view import View
from engine.risk.position import Position
from schemas.codes import Flag, House, OrderType, Side, Wallet
from schemas.markets import Market
from schemas.notes import Deposit
from schemas.perpetual_notes import ConfigurePosition, FundInsurance, SetMark
from tapeline.demo.accounts import allow_largest_position, top_up_margin
from tapeline.demo.path import PricePath
from tapeline.demo.traders import DIRECTIONS, RESERVE_QUOTE, MarketTraders

GAMBLERS = 3
_TAKER_POSITION_QUOTE = 500_000  # Past this, the taker only trades back toward flat.
_INSURANCE_QUOTE = 1_000_000
_BET_QUOTE = 5000
_GAMBLER_WALLET_QUOTE = 10_000
_BET_EVERY_S = 20  # While a gambler is flat.
_WINNING_MOVE = 0.005


class PerpetualTraders(MarketTraders):
    """The maker's and the taker's wallets are far larger than their positions can get.

    A gambler bets on isolated margin at the highest leverage, until it wins or is liquidated.
    """

    def __init__(
        self,
        view: View,
        market: Market,
        path: PricePath,
        maker: int,
        taker: int,
        random: Random,
        *,
        gamblers: Sequence[int],
    ) -> None:
        super().__init__(view, market, path, maker, taker, random)
        self._contract = view.futures.contracts[market.id]
        self._gamblers = [view.futures.position(account, market.id) for account in gamblers]
        self._taker_position = view.futures.position(taker, market.id)
        self._taker_lots = self._taker_position.size_lots  # If all that it has sent has filled.

    def step(self, elapsed_s: float) -> list[Request]:
        if not (self._contract.is_fresh(self._view.time_us) and self._may_trade()):
            return []
        self._taker_lots = self._taker_position.size_lots
        bets = [request for gambler in self._gamblers for request in self._bet(gambler, elapsed_s)]
        return [*super().step(elapsed_s), *bets]

    def trade_past(self, prices: Sequence[float], length_s: int) -> list[Request]:
        return [self.set_index(), *super().trade_past(prices, length_s)]

    def set_index(self) -> Request:
        index_ticks = max(1, round(self._path.price / self.market.spec.tick_units))
        return operate(SetMark(self.market.id, index_ticks, operator=SPOT))

    def stand_down(self) -> list[Request]:
        """With no book to close in, a gambler's liquidation would deleverage someone."""
        closings = [_close(gambler) for gambler in self._gamblers if gambler.size_lots]
        return [*closings, *super().stand_down()]

    def top_up(self) -> Iterator[Request]:
        view, asset = self._view, self.market.quote_id
        for account in (self._maker, self._taker):
            yield from top_up_margin(view, account, asset, self._quote_units(RESERVE_QUOTE))
            yield from allow_largest_position(view, account, self.market)

    def insure(self) -> Iterator[Request]:
        asset, units = self.market.quote_id, self._quote_units(_INSURANCE_QUOTE)
        fund = self._view.balances.find(House.INSURANCE, asset, Wallet.FUTURES)
        if fund is None or fund.available_units < units:
            yield operate(Deposit(self._maker, asset, units))
            yield change_collateral(FundInsurance(self._maker, asset, units))

    def _bet(self, gambler: Position, elapsed_s: float) -> Iterator[Request]:
        account, market = gambler.account, self.market
        if (state := self._view.registry.accounts[account]).frozen or state.is_liquidating:
            return
        if gambler.size_lots:
            if gambler.profit_units() > _WINNING_MOVE * gambler.notional_units():
                yield _close(gambler)
        elif self._random.random() < elapsed_s / _BET_EVERY_S:
            wallet_units = self._quote_units(_GAMBLER_WALLET_QUOTE)
            yield from top_up_margin(self._view, account, market.quote_id, wallet_units)
            leverage = self._contract.rules.tiers[0].max_leverage
            yield change_collateral(ConfigurePosition(account, market.id, leverage, True))
            lots = self._some_lots(self._contract.mark_ticks, _BET_QUOTE, 4 * _BET_QUOTE)
            side = self._random.choice(list(DIRECTIONS))
            yield place(account, market.id, side, OrderType.MARKET, 0, lots)

    def _fair_ticks(self) -> float:
        return self._contract.mark.index_ticks * (1 + self._path.basis)

    def _ticks(self, price: float) -> float:
        return super()._ticks(price) * (1 + self._path.basis)

    def _room_quote(self) -> float:
        """The position limit is for each side, and the taker's sides are nearly even."""
        limit_units = 1.5 * self._contract.rules.tiers[-1].max_notional_units
        return min(RESERVE_QUOTE, limit_units / 10.0**self.market.spec.quote.scale)

    def _taker_side(self, wanted_side: int, lots: int) -> int:
        held_units = abs(self._taker_lots) * self._contract.lot_value_units
        is_too_large = held_units > self._quote_units(_TAKER_POSITION_QUOTE)
        closing_side = Side.SELL if self._taker_lots > 0 else Side.BUY
        side = closing_side if is_too_large else wanted_side
        self._taker_lots += DIRECTIONS[side] * lots
        return side


def _close(position: Position) -> Request:
    account, side, lots = position.account, position.closing_side, abs(position.size_lots)
    return place(account, position.market, side, OrderType.MARKET, 0, lots, flags=Flag.REDUCE_ONLY)
