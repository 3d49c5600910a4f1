"""Addresses on a chain. The work is on a thread, as loading its libraries would stall orders."""

import asyncio

from api.service import RefusedError, Service
from connectors.chains.factory import scheme_of
from engine.admission.request import operate
from engine.custody.vault import Vault
from schemas.custody_notes import AssignAddress, Chain


async def canonical(chain: Chain, address: str) -> str:
    """Raises `ValueError`, naming the cause."""
    return await asyncio.to_thread(lambda: scheme_of(chain).canonical(address))


async def address_of(service: Service, vault: Vault, account: int) -> str:
    """Where an account deposits. It is logged, and so scanned for, before anyone is told it."""
    if account not in vault.addresses:
        address = await asyncio.to_thread(_derive, vault.chain, account)
        try:
            await service.execute(operate(AssignAddress(vault.chain.name, account, address)))
        except RefusedError:
            if account not in vault.addresses:  # Or else another call came first.
                raise
    return vault.addresses[account]


def _derive(chain: Chain, account: int) -> str:
    from connectors.signer.addresses import deposit_address

    return deposit_address(scheme_of(chain), chain.deposit_key, account)
