"""Reads blocks for what touches a vault.

A coinbase cannot be spent for 100 blocks and never survives its block, so it is reported in the
block where it matures. Every coin that a vault has is thus one that it can spend.
"""

from collections.abc import Mapping, Sequence
from typing import Final

from msgspec.structs import replace

from connectors.chains.chain import Blocks
from connectors.chains.rpc import Reorganised
from connectors.chains.utxo.networks import coin_of, network_of
from connectors.chains.utxo.rpc import Block, Outline, Rpc, Search, Transaction, atoms_of
from engine.custody.vault import Vault
from schemas.custody_notes import ChainTransaction, CoinChange

_MATURITY: Final = 100
_SEARCH_TIMEOUT_S: Final = 900  # It reads every unspent output that there is.


class Scanner:
    def __init__(self, rpc: Rpc) -> None:
        self._rpc = rpc

    def scan(self, vault: Vault, first_height: int, last_height: int) -> Blocks:
        return self._scan(vault, vault.coins, first_height, last_height)

    def holdings(self, vault: Vault, addresses: Sequence[str], height: int) -> list[CoinChange]:
        """The node knows only what is unspent now, so the blocks since then are undone.

        They prove that a coin was there to spend. Its amount is the vault's.
        """
        network, asset = network_of(vault.chain.network), vault.chain.tokens[0].asset
        wanted = {network.script_of(address).hex(): address for address in addresses}
        descriptors = [f"raw({script})" for script in wanted]
        now = self._rpc.call(
            Search, "scantxoutset", "start", descriptors, timeout_s=_SEARCH_TIMEOUT_S
        )
        if not now.success or now.height < height:
            raise Reorganised
        recent = {each.height for each in now.unspents if 0 <= height - each.height < _MATURITY}
        immature = {self._coinbase(each)[0] for each in recent}
        held = [
            CoinChange(coin_of(e.txid, e.vout), wanted[e.script], asset, str(atoms_of(e.amount)))
            for e in now.unspents
            if e.height <= height and e.amount and e.txid not in immature
        ]
        if now.height > height:
            ours = set(addresses)
            held += [each for each in self._spent_since(vault, height, now) if each.address in ours]
        return held

    def _spent_since(self, vault: Vault, height: int, now: Search) -> list[CoinChange]:
        booked = [change for each in list(vault.bookings) for change in each.transaction.changes]
        known = {each.coin: _negated(each) for each in booked if int(each.atoms) < 0}
        blocks = self._scan(vault, known | vault.coins, height + 1, now.height)
        if blocks.last_hash != now.bestblock:
            raise Reorganised
        changes = [change for each in blocks.transactions for change in each.changes]
        newer = {each.coin for each in changes if int(each.atoms) > 0}
        return [_negated(each) for each in changes if each.coin not in newer]

    def _scan(
        self, vault: Vault, held: Mapping[str, CoinChange], first_height: int, last_height: int
    ) -> Blocks:
        gained: dict[str, CoinChange] = {}
        hashes: list[str] = []
        found: list[ChainTransaction] = []
        for height in range(first_height, last_height + 1):
            block = self._rpc.call(Block, "getblock", self._hash(height), 2)
            hashes = hashes or [block.previousblockhash]
            if block.previousblockhash != hashes[-1]:
                raise Reorganised
            hashes.append(block.hash)
            for transaction in [*self._matured(height), *block.tx[1:]]:
                coins = (coin_of(each.txid, each.vout) for each in transaction.vin)
                spent = [coin for each in coins if (coin := gained.get(each) or held.get(each))]
                gains = _gains(vault, transaction)
                gained.update({gain.coin: gain for gain in gains})
                if spent or gains:
                    found.append(_summary(transaction, height, spent, gains))
        return Blocks(hashes[0], hashes[-1], tuple(found))

    def _matured(self, height: int) -> list[Transaction]:
        if height <= _MATURITY:  # The genesis block's can never be spent.
            return []
        return [self._rpc.transaction(*self._coinbase(height - _MATURITY))]

    def _coinbase(self, height: int) -> tuple[str, str]:
        """Its id, and its block's."""
        block_hash = self._hash(height)
        return self._rpc.call(Outline, "getblock", block_hash, 1).tx[0], block_hash

    def _hash(self, height: int) -> str:
        if block_hash := self._rpc.block_hash(height):
            return block_hash
        raise Reorganised


def _gains(vault: Vault, transaction: Transaction) -> list[CoinChange]:
    network, asset = network_of(vault.chain.network), vault.chain.tokens[0].asset
    gains = []
    for index, paid in enumerate(transaction.vout):
        address = network.address_of(bytes.fromhex(paid.script.hex))
        if paid.value and vault.wallet_of(address):
            coin = coin_of(transaction.txid, index)
            gains.append(CoinChange(coin, address, asset, str(atoms_of(paid.value)), index))
    return gains


def _summary(
    transaction: Transaction, height: int, spent: list[CoinChange], gains: list[CoinChange]
) -> ChainTransaction:
    """Its fee is known, and is ours, only if all of its inputs are."""
    fee_atoms = 0
    if len(spent) == len(transaction.vin):
        paid_atoms = sum(atoms_of(each.value) for each in transaction.vout)
        fee_atoms = sum(int(each.atoms) for each in spent) - paid_atoms
    changes, claims = (*map(_negated, spent), *gains), tuple(each.coin for each in spent)
    return ChainTransaction(transaction.txid, height, changes, claims, str(fee_atoms))


def _negated(change: CoinChange) -> CoinChange:
    return replace(change, atoms=str(-int(change.atoms)), index=0)
