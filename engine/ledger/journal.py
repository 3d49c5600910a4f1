"""Where the ledger writes what it did. Money changes owner only through `Journal.post`."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from engine.ledger.balances import Balance
from engine.risk.position import Position
from schemas.codes import Wallet
from schemas.note_codec import write_note
from schemas.notes import Note
from schemas.rows import MatchCursor, write_journal_line, write_trade


class BrokenPromiseError(Exception):
    """The log asks for something that admission should have refused. The core must stop."""


class TotalTooLargeError(BrokenPromiseError):
    def __init__(self, sequence: int, asset: str) -> None:
        super().__init__(f"command {sequence} needs a total of 2^62 units of {asset} or more")
        self.sequence = sequence


@final
class Journal:
    """The ledger's tables of one batch."""

    def __init__(self, last_entry: i64) -> None:
        self.lines: Final = BytesWriter()
        self.balances: Final = BytesWriter()
        self.trades: Final = BytesWriter()
        self.positions: Final = BytesWriter()
        self.outcomes: Final = BytesWriter()
        self.entry = last_entry
        self.sequence: i64 = 0
        self.time_us: i64 = 0
        self._market: i64 = 0
        self._trade_id: i64 = 0

    def open_entry(self, market: i64 = 0, trade_id: i64 = 0) -> None:
        self.entry += 1
        self._market = market
        self._trade_id = trade_id

    def post(self, source: Balance, target: Balance, units: i64, purpose: i64) -> None:
        """Move available funds, as two lines that cancel out."""
        assert source.asset == target.asset
        self._line(source, -units, purpose)
        self._line(target, units, purpose)

    def publish(self, balance: Balance) -> None:
        """Report a balance once a change to it is complete."""
        is_overdrawn = balance.available_units < 0 or balance.held_units < 0
        if is_overdrawn and balance.account > 0 and balance.wallet == Wallet.SPOT:
            raise BrokenPromiseError(
                f"command {self.sequence} takes account {balance.account} "
                f"below zero in asset {balance.asset}"
            )
        balance.write(self.balances, self.sequence, self.time_us)

    def publish_position(self, position: Position) -> None:
        position.own_leverage = position.leverage
        position.write(self.positions, self.sequence, self.time_us)

    def move(self, source: Balance, target: Balance, units: i64, purpose: i64) -> None:
        """Post and publish, unless there is nothing to move."""
        if units:
            self.post(source, target, units, purpose)
            self.publish(source)
            self.publish(target)

    def report(self, outcome: Note) -> None:
        write_note(self.outcomes, self.sequence, outcome)

    def trade(
        self,
        match: MatchCursor,
        buyer_fee_units: i64,
        seller_fee_units: i64,
        buyer_profit_units: i64,
        seller_profit_units: i64,
    ) -> None:
        write_trade(
            self.trades,
            sequence=match.sequence,
            time_us=match.time_us,
            trade_id=match.trade_id,
            price_ticks=match.price_ticks,
            quantity_lots=match.quantity_lots,
            buy_order_id=match.buy_order_id,
            sell_order_id=match.sell_order_id,
            buyer=match.buyer,
            seller=match.seller,
            market=match.market,
            taker_side=match.taker_side,
            flags=match.flags,
            buyer_fee_units=buyer_fee_units,
            seller_fee_units=seller_fee_units,
            buyer_profit_units=buyer_profit_units,
            seller_profit_units=seller_profit_units,
        )

    def _line(self, balance: Balance, units: i64, purpose: i64) -> None:
        balance.available_units += units
        write_journal_line(
            self.lines,
            sequence=self.sequence,
            time_us=self.time_us,
            entry=self.entry,
            amount_units=units,
            trade_id=self._trade_id,
            account=balance.account,
            asset=balance.asset,
            market=self._market,
            wallet=balance.wallet,
            purpose=purpose,
        )
