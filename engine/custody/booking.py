"""From what a scan saw on a chain to what the ledger must do."""

import re
from typing import Final

from engine.custody.state import Custody
from engine.custody.vault import Vault, units_of
from schemas.amounts import MAX_UNITS
from schemas.codes import Reason, Wallet
from schemas.custody_notes import Booking, ChainTransaction, CoinChange, Credit, ScanChain
from schemas.markets import Catalog

_ATOMS: Final = re.compile(r"-?[0-9]{1,78}")
# Of an asset on one chain, so that all chains together stay below 2^62.
_MAX_CHAIN_UNITS: Final = MAX_UNITS // 16


def is_sound(change: CoinChange, vault: Vault) -> bool:
    is_ours = vault.wallet_of(change.address) != 0 and vault.token(change.asset) is not None
    return is_ours and _ATOMS.fullmatch(change.atoms) is not None


def objection_to_scan(scan: ScanChain, vault: Vault, catalog: Catalog) -> int:
    if vault.scans and scan.first_height != vault.scans[-1].height + 1:
        return Reason.ALREADY_EXISTS
    heights = [scan.first_height, *[each.height for each in scan.transactions], scan.height]
    if scan.first_height < 0 or heights != sorted(heights):
        return Reason.BAD_TERMS
    coins_atoms: dict[str, int] = {}
    gains_units = _held_units(vault, catalog)
    for transaction in scan.transactions:
        if not _ATOMS.fullmatch(transaction.fee_atoms):
            return Reason.BAD_TERMS
        if not 0 <= _units(vault, catalog, 0, int(transaction.fee_atoms)) < _MAX_CHAIN_UNITS:
            return Reason.BAD_QUANTITY
        for change in transaction.changes:
            if not is_sound(change, vault):
                return Reason.BAD_TERMS
            held, atoms = vault.coins.get(change.coin), int(change.atoms)
            before_atoms = coins_atoms.get(change.coin, 0 if held is None else int(held.atoms))
            coins_atoms[change.coin] = before_atoms + atoms
            gained_units = _units(vault, catalog, change.asset, max(0, atoms))
            gains_units[change.asset] = gains_units.get(change.asset, 0) + gained_units
        if any(coins_atoms[change.coin] < 0 for change in transaction.changes):
            return Reason.BAD_QUANTITY
    is_too_much = any(units >= _MAX_CHAIN_UNITS for units in gains_units.values())
    return Reason.SUPPLY_TOO_LARGE if is_too_much else Reason.NONE


def spends_ours(transaction: ChainTransaction) -> bool:
    return bool(transaction.claims) or any(int(each.atoms) < 0 for each in transaction.changes)


def booking_of(
    transaction: ChainTransaction, vault: Vault, custody: Custody, catalog: Catalog
) -> Booking:
    """A ledger wallet is its exact total, rounded down, so no rounding ever adds up."""
    gains_atoms: dict[tuple[int, int], int] = {}
    for change in transaction.changes:
        key = vault.wallet_of(change.address), change.asset
        gains_atoms[key] = gains_atoms.get(key, 0) + int(change.atoms)
    wallets: list[tuple[int, int, int]] = []
    for (wallet, asset), atoms in gains_atoms.items():
        before_atoms = vault.totals_atoms.get((wallet, asset), 0)
        after_units = _units(vault, catalog, asset, before_atoms + atoms)
        wallets.append((wallet, asset, after_units - _units(vault, catalog, asset, before_atoms)))
    payments = vault.rivals(transaction.claims)
    ids = {each: None for payment in payments for each in payment.withdrawals}
    return Booking(
        vault.chain.name,
        transaction,
        tuple(wallets),
        # What comes from our own wallets, such as gas for a sweep, is no deposit.
        () if spends_ours(transaction) else _credits(transaction, vault, custody, catalog),
        vault.chain.tokens[0].asset,
        -_units(vault, catalog, 0, -int(transaction.fee_atoms)),
        tuple(payments),
        tuple(custody.withdrawals.open[each] for each in ids),
    )


def _credits(
    transaction: ChainTransaction, vault: Vault, custody: Custody, catalog: Catalog
) -> tuple[Credit, ...]:
    credits: list[Credit] = []
    owed_units: dict[tuple[int, int], int] = {}
    for change in transaction.changes:
        if vault.wallet_of(change.address) == Wallet.DEPOSITS:
            key = vault.accounts[change.address], change.asset
            units = _units(vault, catalog, change.asset, int(change.atoms))
            debt_units = owed_units.get(key, custody.debts_units.get(key, 0))
            owed_units[key] = max(0, debt_units - units)
            credits.append(Credit(key[0], units, min(units, debt_units), change))
    return tuple(credits)


def _held_units(vault: Vault, catalog: Catalog) -> dict[int, int]:
    held: dict[int, int] = {}
    for (_, asset), atoms in vault.totals_atoms.items():
        held[asset] = held.get(asset, 0) + _units(vault, catalog, asset, atoms)
    return held


def _units(vault: Vault, catalog: Catalog, asset: int, atoms: int) -> int:
    """Asset 0 is the chain's own coin."""
    token = vault.token(asset) or vault.chain.tokens[0]
    return units_of(atoms, token, catalog.assets[token.asset].scale)
