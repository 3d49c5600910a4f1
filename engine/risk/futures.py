"""Every perpetual contract and position. The ledger changes its copy, and followers load theirs."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from engine.ledger.balances import Balances, balance_key
from engine.risk.contract import Contract
from engine.risk.margin import Portfolio
from engine.risk.marking import after_funding
from engine.risk.position import Position
from engine.table import Table
from schemas.codes import Wallet
from schemas.markets import Catalog
from schemas.notes import ConfigureMarket, ListMarket, Note
from schemas.perpetual_notes import SetMark, SettleFunding
from schemas.rows import PositionUpdateCursor


@final
class Futures:
    def __init__(self, catalog: Catalog, balances: Balances) -> None:
        self.contracts: Final[dict[int, Contract]] = {}  # By market.
        self._catalog: Final = catalog
        self._balances: Final = balances
        self._positions: Final[Table[Position]] = Table()
        self._portfolios: Final[Table[Portfolio]] = Table()
        self._by_market: Final[dict[int, list[Position]]] = {}

    def apply(self, note: Note) -> None:
        """Follow a note that the catalog has already followed."""
        if type(note) is SetMark:
            self.contracts[note.market].set_mark(note)
        elif type(note) is SettleFunding:
            contract = self.contracts[note.market]
            contract.set_mark(after_funding(contract.mark, note))
        elif type(note) is ListMarket and note.market.rules.perpetual is not None:
            self.contracts[note.market.id] = Contract(self._catalog.markets[note.market.id])
            self._by_market[note.market.id] = []
        elif type(note) is ConfigureMarket and note.market in self.contracts:
            self.contracts[note.market].configure(self._catalog.markets[note.market])

    def find(self, account: i64, market: i64) -> Position | None:
        return self._positions.get(balance_key(account, market, Wallet.ISOLATED))

    def position(self, account: i64, market: i64) -> Position:
        """The position, which starts flat and cross if it is new."""
        position = self.find(account, market)
        if position is None:
            contract = self.contracts[market]
            asset = contract.market.quote_id
            position = Position(
                contract, self._balances.open(account, asset, Wallet.ISOLATED, market)
            )
            self._positions.add(position)
            self._by_market[market].append(position)
            self.portfolio(account, asset).positions.append(position)
        return position

    def portfolio(self, account: i64, asset: i64) -> Portfolio:
        portfolio = self._portfolios.get(balance_key(account, asset, Wallet.FUTURES))
        if portfolio is None:
            portfolio = Portfolio(self._balances.open(account, asset, Wallet.FUTURES))
            self._portfolios.add(portfolio)
        return portfolio

    def portfolio_of(self, position: Position) -> Portfolio:
        return self.portfolio(position.account, position.margin.asset)

    def settlement_assets(self) -> list[int]:
        return sorted({contract.market.quote_id for contract in self.contracts.values()})

    def open_positions(self, market: i64) -> list[Position]:
        """Customers', in the order of their accounts."""
        positions = [p for p in self._by_market[market] if p.size_lots and p.account > 0]
        return sorted(positions, key=lambda position: position.account)

    def most_open_interest_lots(self, market: i64) -> int:
        """With every buy filled, those in flight too. Against the house, sells count as well."""
        if self.contracts[market].market.is_dealer:
            return sum(p.worst_lots() for p in self._by_market[market] if p.account > 0)
        return sum(
            max(0, position.size_lots + position.buy_lots + position.sent_buy_lots)
            for position in self._by_market[market]
        )

    def forget_in_flight(self) -> None:
        for position in self._positions.values():
            position.sent_buy_lots = position.sent_sell_lots = position.sent_units = 0

    def marks(self) -> list[SetMark]:
        return [contract.mark for contract in self.contracts.values() if contract.mark_ticks]

    def load(self, rows: bytes) -> None:
        row = PositionUpdateCursor(rows)
        while row.advance():
            self.position(row.account, row.market).load(row)

    def save(self) -> bytes:
        out = BytesWriter()
        for positions in self._by_market.values():
            for position in positions:
                position.write(out, 0, 0)
        return out.getvalue()
