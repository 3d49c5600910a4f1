"""The house's side of the dealer markets: what it holds, should hold, and has made."""

from typing import Final, final

from engine.desk.state import Desk
from engine.ledger.balances import Balances
from engine.risk.futures import Futures
from schemas.amounts import MILLION
from schemas.codes import VENUE_OF, House, Wallet

# Each source of profit, with the house accounts that hold it.
SOURCES: Final = {
    "spread": [House.SPREAD],
    "position": [House.DESK, House.ROUTED],
    "hedge": [House.HEDGE],
    "funding": [House.DESK_FUNDING],
    "fees": [House.DESK_FEES],
}


@final
class Exposure:
    """Reading it stores nothing."""

    def __init__(self, desk: Desk, futures: Futures, balances: Balances) -> None:
        self.desk: Final = desk
        self._futures: Final = futures
        self._balances: Final = balances

    def held_lots(self, house: int, market: int) -> int:
        position = self._futures.find(house, market)
        return 0 if position is None else position.size_lots

    def users_net_lots(self, market: int) -> int:
        """Of internal positions alone: the routed ones are back to back."""
        return -self.held_lots(House.DESK, market)

    def value_units(self, market: int, lots: int) -> int:
        """A market whose listing is not yet in view has no contract, and no lots."""
        return abs(lots) * self._futures.contracts[market].lot_value_units if lots else 0

    def gross_units(self, market: int) -> int:
        """A bound on every number that the venue's fills and funding add to."""
        units = 0
        for house in [*VENUE_OF, *VENUE_OF.values(), House.DESK_FUNDING, House.DESK_FEES]:
            purse = self._balances.find(house, market, Wallet.ISOLATED)
            position = self._futures.find(house, market)
            units += 0 if purse is None else abs(int(purse.available_units))
            units += 0 if position is None else abs(position.cost_units) + abs(position.size_lots)
        return units

    def largest_units(self) -> int:
        return max(self.value_units(m, self.users_net_lots(m)) for m in self.desk.markets)

    def source_units(self, source: str, market: int) -> int:
        """Realised and not."""
        units = 0
        for house in SOURCES[source]:
            purse = self._balances.find(house, market, Wallet.ISOLATED)
            position = self._futures.find(house, market)
            units += 0 if purse is None else int(purse.available_units)
            units += 0 if position is None else position.profit_units()
        return units

    def profit_units(self) -> int:
        return sum(self.source_units(s, market) for s in SOURCES for market in self.desk.markets)

    def reserve_units(self, profit_units: int) -> int:
        """The reserve, less the losses that the rest of the house's profit does not cover."""
        rest_units = profit_units + self._fund_units(House.DESK_PROFIT)
        return self._fund_units(House.RESERVE) + min(0, rest_units)

    def hedge_ratio_ppm(self, exposure_units: int) -> int:
        desk, settings = self.desk, self.desk.settings
        if exposure_units >= desk.units(settings.top_hedge_from):
            return settings.top_hedge_ratio_ppm
        return settings.hedge_ratio_ppm if exposure_units >= desk.units(settings.hedge_from) else 0

    def hedge_room_units(self, market: int, now_us: int) -> int:
        """How large a hedge the hedge account can carry here, beside those that others need."""
        balance = self.desk.fresh_balance(House.HEDGE, now_us)
        if balance is None or not self.desk.has_margin(House.HEDGE, now_us):
            return 0
        units = balance.equity_units * self.desk.settings.hedge_leverage
        for other in self.desk.markets:
            if other != market:
                exposure_units = self.value_units(other, self.users_net_lots(other))
                units -= max(
                    exposure_units * self.hedge_ratio_ppm(exposure_units) // MILLION,
                    self.value_units(other, self.held_lots(House.HEDGE, other)),
                )
        return max(0, units)

    def wanted_lots(self, house: int, market: int, now_us: int) -> int:
        """What the house should buy at the venue now, or below zero sell."""
        contract = self._futures.contracts[market]
        is_priced = contract.mark_ticks > 0 and self.desk.fresh_quote(market, now_us) is not None
        if not is_priced or self.desk.sent_by(house, market):
            return 0
        held_lots, least_units = self.held_lots(house, market), contract.market.venue_min_units
        # The trading account is brought back to what users' routed positions add up to.
        target_lots = self._hedge_lots(market, now_us) if house == House.HEDGE else 0
        if target_lots:
            least_units = max(least_units, self.desk.units(self.desk.settings.min_hedge_trade))
        lots = target_lots - held_lots
        return lots if self.value_units(market, lots) >= least_units else 0

    def _hedge_lots(self, market: int, now_us: int) -> int:
        """Just under a tier, any hedge between the two ratios is left as it is."""
        net_lots = self.users_net_lots(market)
        sign, units = 1 if net_lots > 0 else -1, self.value_units(market, net_lots)
        stretched_units = units * MILLION // (MILLION - self.desk.settings.hysteresis_ppm)
        least_lots = abs(net_lots) * self.hedge_ratio_ppm(units) // MILLION
        most_lots = abs(net_lots) * self.hedge_ratio_ppm(stretched_units) // MILLION
        room_lots = self.hedge_room_units(market, now_us) // self.value_units(market, 1)
        held_lots = sign * self.held_lots(House.HEDGE, market)
        return sign * max(min(least_lots, room_lots), min(held_lots, most_lots))

    def _fund_units(self, house: int) -> int:
        asset = self.desk.asset
        assert asset is not None
        fund = self._balances.find(house, asset.id, Wallet.FUTURES)
        return 0 if fund is None else int(fund.available_units)
