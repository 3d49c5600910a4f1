"""Deposit addresses, from an extended public key alone."""

from functools import lru_cache

from embit.base import EmbitError
from embit.bip32 import HARDENED_INDEX, HDKey

from connectors.chains.chain import Scheme


def deposit_address(scheme: Scheme, deposit_key: str, account: int) -> str:
    """Raises `ValueError`."""
    return scheme.address_of(child_of(read_deposit_key(deposit_key), account).sec())


def child_of(parent: HDKey, account: int) -> HDKey:
    if not 0 <= account < HARDENED_INDEX:
        raise ValueError(f"account {account} can have no deposit address")
    return parent.child(account)


@lru_cache(maxsize=64)
def read_deposit_key(deposit_key: str) -> HDKey:
    """Raises `ValueError`, which does not repeat the key, in case it is a private one."""
    try:
        key = HDKey.from_base58(deposit_key)
    except (EmbitError, ValueError, IndexError):
        raise ValueError("the deposit key is not an extended public key") from None
    if key.is_private:
        raise ValueError("the deposit key is private: give its extended public key")
    return key
