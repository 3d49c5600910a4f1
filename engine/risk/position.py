"""One account's position in one market. Every figure is at the mark, in Python's exact `int`."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr

from engine.ledger.balances import Balance
from engine.risk.contract import Contract
from engine.table import Entry
from schemas.amounts import divide_up
from schemas.codes import Side
from schemas.rows import PositionUpdateCursor, write_position_update


@final
@mypyc_attr(acyclic=True)
class Position(Entry):
    def __init__(self, contract: Contract, margin: Balance) -> None:
        super().__init__(margin.key)
        self.contract: Final = contract
        self.margin: Final = margin  # Its isolated wallet, which is empty for a cross position.
        self.own_leverage = 0  # Until it is first published, it follows its market's default.
        self.is_isolated = margin.account < 0  # The house keeps each market's money apart.
        self.size_lots = 0
        self.cost_units = 0
        self.routed_lots = 0
        # Open orders that are not reduce-only.
        self.buy_lots = 0
        self.sell_lots = 0
        self.reserved_units = 0
        # The same for those in flight. Only admission sets these, and they are never saved.
        self.sent_buy_lots = 0
        self.sent_sell_lots = 0
        self.sent_units = 0

    @property
    def account(self) -> i64:
        return self.margin.account

    @property
    def market(self) -> i64:
        return self.margin.market

    @property
    def leverage(self) -> int:
        return self.own_leverage or self.contract.default_leverage()

    @property
    def closing_side(self) -> i64:
        return Side.SELL if self.size_lots > 0 else Side.BUY

    def notional_units(self) -> int:
        return abs(self.size_lots) * self.contract.lot_value_units

    def profit_units(self) -> int:
        return self.size_lots * self.contract.lot_value_units - self.cost_units

    def maintenance_units(self) -> int:
        return self.contract.maintenance_units(self.notional_units())

    def worst_lots(self) -> int:
        """The largest that it could become: with all its buys filled, or with all its sells."""
        longest_lots = self.size_lots + self.buy_lots + self.sent_buy_lots
        return max(longest_lots, self.sell_lots + self.sent_sell_lots - self.size_lots)

    def most_closable_lots(self) -> int:
        """Its size once every order that adds to it has filled."""
        if self.size_lots > 0:
            return self.size_lots + self.buy_lots + self.sent_buy_lots
        return self.sell_lots + self.sent_sell_lots - self.size_lots

    def initial_units(self, lots: int) -> int:
        return divide_up(lots * self.contract.lot_value_units, self.leverage)

    def claim_units(self) -> int:
        """What it and its orders need of the futures wallet. An isolated position has its own."""
        lots = self.worst_lots() - (abs(self.size_lots) if self.is_isolated else 0)
        return self.initial_units(lots) + self.reserved_units + self.sent_units

    def removable_units(self) -> int:
        """What may be taken from its isolated margin, which is never unrealised profit."""
        needed_units = max(self.initial_units(abs(self.size_lots)), self.maintenance_units())
        needed_units += self.reserved_units
        return max(0, int(self.margin.available_units) + min(self.profit_units(), 0) - needed_units)

    def send(self, side: i64, lots: int, units: int) -> None:
        """Count an order as in flight or, with negative amounts, stop counting it."""
        self.sent_units += units
        if side == Side.BUY:
            self.sent_buy_lots += lots
        else:
            self.sent_sell_lots += lots

    def resize(self, size_lots: int, cost_units: int) -> None:
        """In a dealer market each customer's position is a contract of its own, with the house."""
        if not self.contract.market.is_dealer:
            self.contract.open_interest_lots += max(size_lots, 0) - max(self.size_lots, 0)
        elif self.account > 0:
            self.contract.open_interest_lots += abs(size_lots) - abs(self.size_lots)
        self.size_lots, self.cost_units = size_lots, cost_units

    def load(self, row: PositionUpdateCursor) -> None:
        self.resize(row.size_lots, row.cost_units)
        self.buy_lots, self.sell_lots = row.buy_lots, row.sell_lots
        self.reserved_units, self.routed_lots = row.reserved_units, row.routed_lots
        self.own_leverage, self.is_isolated = row.leverage, row.is_isolated != 0

    def write(self, out: BytesWriter, sequence: i64, time_us: i64) -> None:
        write_position_update(
            out,
            sequence=sequence,
            time_us=time_us,
            size_lots=self.size_lots,
            cost_units=self.cost_units,
            buy_lots=self.buy_lots,
            sell_lots=self.sell_lots,
            reserved_units=self.reserved_units,
            routed_lots=self.routed_lots,
            account=self.account,
            market=self.market,
            leverage=self.own_leverage,
            is_isolated=self.is_isolated,
        )
