"""What each account has of each asset."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr

from engine.table import Entry, Table
from schemas.codes import Wallet
from schemas.rows import BalanceUpdateCursor, write_balance_update


@final
@mypyc_attr(acyclic=True)
class Balance(Entry):
    def __init__(
        self, account: i64, asset: i64, wallet: i64 = Wallet.SPOT, market: i64 = 0
    ) -> None:
        super().__init__(balance_key(account, market or asset, wallet))
        self.available_units: i64 = 0
        self.held_units: i64 = 0
        self.in_flight_units: i64 = 0  # Admission's holds that are in the log but not yet in view.
        self.account = account
        self.asset = asset
        self.wallet = wallet
        self.market = market

    @property
    def spendable_units(self) -> i64:
        """Never too high, as all else in flight can only add to what is available."""
        return self.available_units - self.in_flight_units

    def write(self, out: BytesWriter, sequence: i64, time_us: i64) -> None:
        write_balance_update(
            out,
            sequence=sequence,
            time_us=time_us,
            available_units=self.available_units,
            held_units=self.held_units,
            account=self.account,
            asset=self.asset,
            market=self.market,
            wallet=self.wallet,
        )


@final
class Balances:
    def __init__(self) -> None:
        self._by_key: Final[Table[Balance]] = Table()
        # Also their order in memory, so a walk misses the cache far less than the table's would.
        self._oldest_first: Final[list[Balance]] = []

    def find(self, account: i64, asset: i64, wallet: i64 = Wallet.SPOT) -> Balance | None:
        return self._by_key.get(balance_key(account, asset, wallet))

    def open(self, account: i64, asset: i64, wallet: i64 = Wallet.SPOT, market: i64 = 0) -> Balance:
        """The balance, which starts at zero if it is new. An isolated wallet names its market."""
        balance = self._by_key.get(balance_key(account, market or asset, wallet))
        if balance is None:
            balance = Balance(account, asset, wallet, market)
            self._by_key.add(balance)
            self._oldest_first.append(balance)
        return balance

    def forget_in_flight(self) -> None:
        for balance in self._oldest_first:
            balance.in_flight_units = 0

    def load(self, rows: bytes) -> None:
        row = BalanceUpdateCursor(rows)
        while row.advance():
            self.load_row(row)

    def load_row(self, row: BalanceUpdateCursor) -> None:
        balance = self.open(row.account, row.asset, row.wallet, row.market)
        balance.available_units = row.available_units
        balance.held_units = row.held_units

    def save(self) -> bytes:
        out = BytesWriter()
        for balance in self._oldest_first:
            balance.write(out, 0, 0)
        return out.getvalue()


def balance_key(account: i64, asset_or_market: i64, wallet: i64 = Wallet.SPOT) -> i64:
    # An irregular multiplier, so that accounts and assets do not line up in the same buckets.
    return account * 0x9E37_79B1 + wallet * 0x1_9E37 + asset_or_market
