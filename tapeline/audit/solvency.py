"""The chains against the vaults, the vaults against the ledger, and assets against what is owed."""

from collections.abc import Iterator
from itertools import islice

import polars as pl
from msgspec import msgpack

from engine.custody.state import Custody
from engine.custody.vault import Vault
from engine.ledger.ledger import Ledger
from schemas.amounts import format_units
from schemas.codes import House, Stage, Wallet, names
from schemas.custody_notes import SavedCustody
from tapeline.audit.check import CannotCheckError, Check, Scope, Stretch
from tapeline.audit.report import Difference, Figures
from tapeline.custody.chains import recall_chains
from tapeline.solvency.sheet import as_text, kept_units, sheet, wallets_units
from tapeline.solvency.witness import Gap, ask_node, describe, funded_addresses

ADDRESSES_IN_TURN = 100  # Of those with coins, and as many again of all.
_MAX_LISTED = 50  # Of each kind.
_WALLETS = Wallet.DEPOSITS, Wallet.HOT, Wallet.WARM, Wallet.COLD


class Solvency(Check):
    """No one command makes these differences, so they have the sequence that last passed."""

    name = "solvency"

    def __init__(self, scope: Scope, ledger: Ledger, after_sequence: int) -> None:
        super().__init__(scope)
        self._ledger, self._after_sequence = ledger, after_sequence
        self._custody, self._turn = Custody(), 0
        if (saved := scope.memory.get(self.name)) is not None:
            self._turn, state = saved.row(0)
            self._custody.apply(msgpack.decode(state, type=SavedCustody))

    def follow(self, stretch: Stretch) -> list[Difference]:
        for _, note in stretch.notes:
            self._custody.apply(note)
        return []

    def finish(self) -> Iterator[Difference]:
        custody, catalog = self._custody, self._ledger.catalog
        if not custody.vaults:
            return
        [state] = map(msgpack.encode, custody.as_notes())
        self.scope.memory[self.name] = pl.DataFrame({"turn": [self._turn + 1], "state": [state]})
        lines = sheet(custody, catalog, self._ledger)
        self.figures = Figures(as_text(lines, catalog), {}, self._in_flight())
        held_units = wallets_units(custody, catalog)
        for asset, line in lines.items():
            for wallet in _WALLETS:
                held, kept = held_units[wallet, asset], kept_units(self._ledger, asset, wallet)
                if held != kept:
                    place = f"{names(Wallet)[wallet]} wallet of {catalog.assets[asset].name}"
                    sums = self._amount(held, asset), self._amount(kept, asset)
                    detail = "its coins come to {}, and the ledger has {}".format(*sums)
                    yield Difference(self._after_sequence, place, detail)
            if line.surplus < 0:
                yield from self._fall_short(-line.surplus, asset)
        yield from self._compare_nodes(self.figures)

    def _fall_short(self, units: int, asset: int) -> Iterator[Difference]:
        """Anyone can cost the house fees by depositing, so those must not stop anything."""
        name = self._ledger.catalog.assets[asset].name
        detail = f"a shortfall: {self._amount(units, asset)} less than is owed"
        fees = self._ledger.balances.find(House.NETWORK_FEES, asset)
        fees_units = 0 if fees is None else -fees.available_units
        chains = [
            v.chain for v in self._custody.vaults.values() if v.chain.tokens[0].asset == asset
        ]
        rounded_units = len(_WALLETS) * len(chains)  # Each wallet's sum is rounded down.
        if fees_units and units <= fees_units + rounded_units:
            remedy = f"Network fees took it: send the house's own coins to {chains[0].hot}"
            self.notices.append(Difference(0, f"network fees in {name}", f"{detail}. {remedy}"))
        else:
            yield Difference(self._after_sequence, f"assets in {name}", detail)

    def _compare_nodes(self, figures: Figures) -> Iterator[Difference]:
        """Anyone can make a surplus by a gift that no scan sees, so it must not stop anything."""
        settings, obstacles = recall_chains(self.scope.folder), []
        for name, vault in self._custody.vaults.items():
            testimony = ask_node(vault, settings.get(name), self._deposit_addresses(vault))
            figures.chains[name] = describe(vault, testimony)
            if testimony.obstacle:
                obstacles.append(f"{name}: {testimony.obstacle}")
            for gap in testimony.gaps:
                place = f"{self._ledger.catalog.assets[gap.asset].name} on {name}"
                if gap.atoms < 0:
                    yield Difference(self._after_sequence, place, _explain(gap, vault))
                else:
                    self.notices.append(Difference(0, place, _explain(gap, vault)))
        if obstacles:
            raise CannotCheckError("; ".join(obstacles))

    def _deposit_addresses(self, vault: Vault) -> list[str]:
        if not self.scope.is_scheduled:
            return list(vault.accounts)
        return [
            addresses[(self._turn * ADDRESSES_IN_TURN + at) % len(addresses)]
            for addresses in (funded_addresses(vault), list(vault.accounts))
            for at in range(min(ADDRESSES_IN_TURN, len(addresses)))
        ]

    def _in_flight(self) -> list[str]:
        custody, stages = self._custody, names(Stage)
        withdrawals = (
            f"withdrawal {each.id} of {self._amount(each.terms.amount_units, each.terms.asset)}"
            f" on {each.terms.chain}: {stages[each.stage]}"
            for each in custody.withdrawals.open.values()
        )
        payments = (
            f"payment {payment.hash} on {name}: {payment.purpose}"
            for name, vault in custody.vaults.items()
            for payment in vault.payments.values()
        )
        deposits = (
            f"deposit {transaction.hash} on {name}: in block {transaction.height}"
            for name, vault in custody.vaults.items()
            for transaction in vault.pending.transactions
        )
        debts = (
            f"debt of account {account}: {self._amount(units, asset)}"
            for (account, asset), units in custody.debts_units.items()
        )
        listed: list[str] = []
        for kind in withdrawals, payments, deposits, debts:
            listed += islice(kind, _MAX_LISTED)
            if more := sum(1 for _ in kind):
                listed.append(f"and {more} more")
        return listed

    def _amount(self, units: int, asset_id: int) -> str:
        asset = self._ledger.catalog.assets[asset_id]
        return f"{format_units(units, asset.scale)} {asset.name}"


def _explain(gap: Gap, vault: Vault) -> str:
    kind, way = ("shortfall", "fewer") if gap.atoms < 0 else ("surplus", "more")
    return (
        f"a {kind}: at height {vault.scans[-1].height} the node has {abs(gap.atoms)} atoms {way} "
        f"than the log, in {gap.coins} of our coins, and most in {gap.largest_coin}"
    )
