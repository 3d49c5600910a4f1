"""What a chain's own node says that we held at the last scan, against the vault's coins."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from connectors.chains.factory import node_of
from connectors.chains.settings import ChainSettings
from engine.custody.vault import Vault
from schemas.custody_notes import CoinChange


class Gap(NamedTuple):
    """In one asset, and one way."""

    asset: int
    atoms: int  # What the node has beyond the vault. Below zero, a shortfall.
    coins: int
    largest_coin: str


class Testimony(NamedTuple):
    gaps: list[Gap]
    obstacle: str = ""  # Why the node's word could not be had.

    @property
    def verdict(self) -> str:
        if self.obstacle:
            return "unchecked"
        if any(gap.atoms < 0 for gap in self.gaps):
            return "shortfall"
        return "surplus" if self.gaps else "agrees"


def ask_node(vault: Vault, settings: ChainSettings | None, deposits: Iterable[str]) -> Testimony:
    """About the house's three wallets, and these deposit addresses."""
    if settings is None:
        return Testimony([], "this data folder has not been run with its [chains] settings")
    if not vault.scans:
        return Testimony([], "it has not been scanned yet")
    chain, scan = vault.chain, vault.scans[-1]
    addresses = dict.fromkeys([chain.hot, chain.warm, chain.cold, *deposits])
    try:
        node = node_of(chain.kind, settings.read_url(), settings.node_limits)
        if (network := node.network().name) != chain.network:
            return Testimony([], f"its node is on network {network:.80}, not {chain.network}")
        # Before and after, since the answer between may be about another branch.
        is_on_branch = node.block_hash(scan.height) == scan.block_hash
        held = node.holdings(vault, list(addresses), scan.height) if is_on_branch else []
        if not is_on_branch or node.block_hash(scan.height) != scan.block_hash:
            cause = "the node is behind, or a reorganisation has overtaken the scan"
            return Testimony([], f"its node has not the block scanned at {scan.height}: {cause}")
    except (OSError, ValueError) as error:  # The second is for a URL that cannot be used.
        return Testimony([], f"its node gave no answer: {error}")
    return Testimony(_gaps(held, [c for c in vault.coins.values() if c.address in addresses]))


def funded_addresses(vault: Vault) -> list[str]:
    return sorted({coin.address for coin in vault.coins.values() if coin.address in vault.accounts})


def describe(vault: Vault, testimony: Testimony | None) -> dict[str, str]:
    """Enough for anyone to look the house's wallets up. All but `node` follows from the log."""
    chain, scan = vault.chain, vault.scans[-1] if vault.scans else None
    return {
        "network": chain.network,
        "height": str(scan.height) if scan else "",
        "block_hash": scan.block_hash if scan else "",
        "hot": chain.hot,
        "warm": chain.warm,
        "cold": chain.cold,
        "open_payments": str(len(vault.payments)),
    } | ({"node": testimony.verdict} if testimony else {})


def _gaps(held: list[CoinChange], booked: list[CoinChange]) -> list[Gap]:
    """Coin by coin, so that too much in one never hides too little in another."""
    by_coin: dict[tuple[int, str], int] = defaultdict(int)
    for coins, sign in (held, 1), (booked, -1):
        for coin in coins:
            by_coin[coin.asset, coin.coin] += sign * int(coin.atoms)
    ways: dict[tuple[int, bool], dict[str, int]] = defaultdict(dict)
    for (asset, name), atoms in by_coin.items():
        if atoms:
            ways[asset, atoms > 0][name] = atoms
    return [
        Gap(asset, sum(gaps.values()), len(gaps), max(gaps, key=lambda name: abs(gaps[name])))
        for (asset, _), gaps in sorted(ways.items())
    ]
