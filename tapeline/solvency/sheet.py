"""Each asset that is on a chain, against what customers are owed of it."""

from collections import Counter
from typing import Protocol

import polars as pl
from msgspec import Struct
from msgspec.structs import asdict

from engine.custody.state import Custody
from engine.custody.vault import Vault, units_of
from engine.ledger.balances import Balances
from engine.risk.futures import Futures
from schemas.amounts import format_units
from schemas.codes import VENUE_OF, House, Wallet
from schemas.layouts import BalanceUpdate
from schemas.markets import Catalog
from sinks.columns import view


class Books(Protocol):
    """The ledger, or a view of it."""

    @property
    def balances(self) -> Balances: ...

    @property
    def futures(self) -> Futures: ...


class Line(Struct, frozen=True):
    """In units of one asset."""

    on_chain: int
    made_up: int
    at_venue: int
    owed: int
    withdrawing: int  # Both owed and on a chain, until a scan confirms it.
    pending_deposits: int  # Neither, until then.
    debts: int  # Left by reversed deposits, and not counted as an asset.

    @property
    def surplus(self) -> int:
        """Below zero, a shortfall."""
        return self.on_chain + self.made_up + self.at_venue - self.owed


def sheet(custody: Custody, catalog: Catalog, books: Books) -> dict[int, Line]:
    on_chain, withdrawing, pending, debts = (Counter[int]() for _ in range(4))
    for (_, asset), units in wallets_units(custody, catalog).items():
        on_chain[asset] += units
    for each in custody.withdrawals.open.values():
        withdrawing[each.terms.asset] += each.terms.amount_units
    for vault in custody.vaults.values():
        for transaction in vault.pending.transactions:
            for change in transaction.changes:
                if change.address in vault.accounts:
                    atoms = max(0, int(change.atoms))
                    pending[change.asset] += in_units(atoms, change.asset, vault, catalog)
    for (_, asset), units in custody.debts_units.items():
        debts[asset] += units
    owed, at_venue = _owed_units(books), _at_venue_units(books)
    return {
        asset: Line(
            on_chain[asset],
            kept_units(books, asset, Wallet.SPOT),
            max(0, at_venue[asset]),  # A loss there is of funds that the ledger never had.
            owed.get(asset, 0),
            withdrawing[asset],
            pending[asset],
            debts[asset],
        )
        for asset in {token.asset for v in custody.vaults.values() for token in v.chain.tokens}
    }


def as_text(lines: dict[int, Line], catalog: Catalog) -> dict[str, dict[str, str]]:
    return {
        asset.name: {
            figure: format_units(units, asset.scale)
            for figure, units in (asdict(line) | {"surplus": line.surplus}).items()
        }
        for id_, line in sorted(lines.items())
        for asset in [catalog.assets[id_]]
    }


def wallets_units(custody: Custody, catalog: Catalog) -> Counter[tuple[int, int]]:
    """By wallet and asset, summed afresh from the coins. Each chain's sum is rounded down."""
    units = Counter[tuple[int, int]]()
    for vault in custody.vaults.values():
        atoms = Counter[tuple[int, int]]()
        for coin in vault.coins.values():
            atoms[vault.wallet_of(coin.address), coin.asset] += int(coin.atoms)
        for (wallet, asset), total in atoms.items():
            units[wallet, asset] += in_units(total, asset, vault, catalog)
    return units


def kept_units(books: Books, asset: int, wallet: int) -> int:
    """What the ledger says that one of custody's wallets has."""
    balance = books.balances.find(House.CUSTODY, asset, wallet)
    return 0 if balance is None else -balance.available_units


def in_units(atoms: int, asset: int, vault: Vault, catalog: Catalog) -> int:
    token = vault.token(asset)
    assert token is not None
    return units_of(atoms, token, catalog.assets[asset].scale)


def _owed_units(books: Books) -> dict[int, int]:
    """The totals of a proof of liabilities, so no account below zero offsets another."""
    rows, futures = view(books.balances.save(), BalanceUpdate), books.futures
    types = pl.Schema({"account": pl.Int32, "asset": pl.UInt16, "units": pl.Int128})
    totals = rows["available_units"] + rows["held_units"]
    wallets = pl.DataFrame(
        [rows["account"].copy(), rows["asset"].copy(), totals], types, orient="col"
    )
    profits = [
        (position.account, position.margin.asset, position.profit_units())
        for market in futures.contracts
        for position in futures.open_positions(market)
    ]
    parts = pl.concat([wallets, pl.DataFrame(profits, types, orient="row")])
    each = parts.filter(pl.col("account") > 0).group_by("account", "asset").sum()
    return dict(each.filter(pl.col("units") > 0).group_by("asset").agg(pl.sum("units")).rows())


def _at_venue_units(books: Books) -> Counter[int]:
    """What the desk has gained there, which is what the venue's side of it has lost."""
    units = Counter[int]()
    for market, contract in books.futures.contracts.items():
        for house in VENUE_OF.values():
            purse = books.balances.find(house, market, Wallet.ISOLATED)
            position = books.futures.find(house, market)
            units[contract.market.quote_id] -= 0 if purse is None else purse.available_units
            units[contract.market.quote_id] -= 0 if position is None else position.profit_units()
    return units
