"""From what a scan saw on a chain to what the ledger must do."""

import re
from typing import Final

from msgspec.structs import replace

from engine.custody.state import Custody
from engine.custody.vault import Vault, units_of
from schemas.amounts import MAX_UNITS
from schemas.codes import Reason, Wallet
from schemas.custody_notes import Booking, ChainTransaction, CoinChange, Credit, Payment, ScanChain
from schemas.markets import Catalog

_HASH: Final = re.compile(r"[!-~]{1,100}")
_ATOMS: Final = re.compile(r"-?[0-9]{1,78}")
# Of an asset on one chain, so that all chains together stay below 2^62.
_MAX_CHAIN_UNITS: Final = MAX_UNITS // 16
_MAX_ISSUED_UNITS: Final = MAX_UNITS // 2


def is_sound(change: CoinChange, vault: Vault) -> bool:
    is_ours = vault.wallet_of(change.address) != 0 and vault.token(change.asset) is not None
    return is_ours and _ATOMS.fullmatch(change.atoms) is not None


def objection_to_scan(scan: ScanChain, vault: Vault, custody: Custody, catalog: Catalog) -> int:
    if vault.scans and scan.first_height != vault.scans[-1].height + 1:
        return Reason.ALREADY_EXISTS
    transactions = scan.transactions
    heights = [0, scan.first_height, *[each.height for each in transactions], scan.height]
    is_well_formed = (
        heights == sorted(heights)
        and scan.height < MAX_UNITS
        and _HASH.fullmatch(scan.block_hash) is not None
        and all(_is_well_formed(each, vault) for each in transactions)
    )
    if not is_well_formed:
        return Reason.BAD_TERMS
    hashes = {each.hash for each in transactions}
    if len(hashes) < len(transactions) or not vault.booked.isdisjoint(hashes):
        return Reason.BAD_TERMS
    return _objection_to_coins(scan, vault) or _objection_to_totals(scan, vault, custody, catalog)


def _is_well_formed(transaction: ChainTransaction, vault: Vault) -> bool:
    return (
        _HASH.fullmatch(transaction.hash) is not None
        and _ATOMS.fullmatch(transaction.fee_atoms) is not None
        and int(transaction.fee_atoms) >= 0
        and all(is_sound(change, vault) for change in transaction.changes)
    )


def _objection_to_coins(scan: ScanChain, vault: Vault) -> int:
    """A coin has one address and one asset, and never holds less than nothing."""
    coins: dict[str, CoinChange] = {}
    for transaction in scan.transactions:
        for change in transaction.changes:
            held = coins.get(change.coin) or vault.coins.get(change.coin)
            if held is not None and (held.address, held.asset) != (change.address, change.asset):
                return Reason.BAD_TERMS
            atoms = int(change.atoms) + (0 if held is None else int(held.atoms))
            coins[change.coin] = replace(change, atoms=str(atoms))
        if any(int(coins[change.coin].atoms) < 0 for change in transaction.changes):
            return Reason.BAD_QUANTITY
    return Reason.NONE


def _objection_to_totals(scan: ScanChain, vault: Vault, custody: Custody, catalog: Catalog) -> int:
    held_atoms: dict[int, int] = {}
    for (_, asset), atoms in vault.totals_atoms.items():
        held_atoms[asset] = held_atoms.get(asset, 0) + atoms
    issued_units, coin = dict(custody.issued_units), vault.chain.tokens[0].asset
    for transaction in scan.transactions:
        issued_units[coin] = issued_units.get(coin, 0) + _fee_units(transaction, vault, catalog)
        is_deposit = not spends_ours(transaction)
        for change in transaction.changes:
            asset, atoms = change.asset, int(change.atoms)
            held_atoms[asset] = held_atoms.get(asset, 0) + atoms
            if is_deposit:
                units = _units(vault, catalog, asset, atoms)
                issued_units[asset] = issued_units.get(asset, 0) + units
        held_units = [_units(vault, catalog, asset, held_atoms[asset]) for asset in held_atoms]
        if max(held_units, default=0) >= _MAX_CHAIN_UNITS:
            return Reason.SUPPLY_TOO_LARGE
    is_too_much = max(issued_units.values(), default=0) >= _MAX_ISSUED_UNITS
    return Reason.SUPPLY_TOO_LARGE if is_too_much else Reason.NONE


def paid_by(booking: Booking) -> tuple[int, ...] | None:
    """The withdrawals that its transaction carried, or None if it is no payment of ours."""
    for payment in booking.payments:
        if payment.hash == booking.transaction.hash:
            return payment.withdrawals
    return None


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
    own = vault.payments.get(transaction.hash)
    payments = vault.rivals(transaction.claims + (() if own is None else own.claims))
    # Gas for a sweep is no deposit, but a withdrawal is if a contract passes it on to a customer.
    is_deposit = not spends_ours(transaction) or (own is not None and len(own.withdrawals) > 0)
    return Booking(
        vault.chain.name,
        transaction,
        tuple(wallets),
        _credits(transaction, vault, custody, catalog) if is_deposit else (),
        vault.chain.tokens[0].asset,
        _fee_units(transaction, vault, catalog),
        tuple(payments),
        tuple(custody.withdrawals.open[each] for each in _left_without(payments, vault)),
    )


def _left_without(ended: list[Payment], vault: Vault) -> list[int]:
    """The withdrawals that have no other attempt, which could still be mined."""
    ids = {each: None for payment in ended for each in payment.withdrawals}
    hashes = {payment.hash for payment in ended}
    if ids:
        for payment in vault.payments.values():
            if payment.hash not in hashes:
                for each in payment.withdrawals:
                    ids.pop(each, None)
    return list(ids)


def _credits(
    transaction: ChainTransaction, vault: Vault, custody: Custody, catalog: Catalog
) -> tuple[Credit, ...]:
    credits: list[Credit] = []
    owed_units: dict[tuple[int, int], int] = {}
    for change in transaction.changes:
        if vault.wallet_of(change.address) == Wallet.DEPOSITS and int(change.atoms) >= 0:
            key = vault.accounts[change.address], change.asset
            units = _units(vault, catalog, change.asset, int(change.atoms))
            debt_units = owed_units.get(key, custody.debts_units.get(key, 0))
            owed_units[key] = max(0, debt_units - units)
            credits.append(Credit(key[0], units, min(units, debt_units), change))
    return tuple(credits)


def _fee_units(transaction: ChainTransaction, vault: Vault, catalog: Catalog) -> int:
    """Rounded up."""
    return -_units(vault, catalog, vault.chain.tokens[0].asset, -int(transaction.fee_atoms))


def _units(vault: Vault, catalog: Catalog, asset: int, atoms: int) -> int:
    token = vault.token(asset)
    assert token is not None
    return units_of(atoms, token, catalog.assets[asset].scale)
