"""What a signer knows of a chain by itself, with no node and no log."""

from collections.abc import Iterator
from typing import NamedTuple

from connectors.chains.chain import Scheme, Unsigned
from connectors.chains.evm import DEVELOPMENT_CHAINS
from connectors.chains.factory import scheme_for
from connectors.chains.settings import ChainSettings
from connectors.chains.utxo.networks import NETWORKS, network_of
from schemas.custody_notes import Token

_ANVIL = "31337"
_COIN_TYPES = {"Bitcoin": 0, "Litecoin": 2}  # SLIP-44's, where every test network is 1.


class Payout(NamedTuple):
    address: str
    asset: str
    atoms: int | None


class Reading(NamedTuple):
    """What a body does, and the scheme that will sign it."""

    scheme: Scheme
    payouts: list[Payout]
    max_fee_atoms: int


class Profile:
    def __init__(self, settings: ChainSettings, network: str) -> None:
        """With no network, it is the usual one for development. Raises `ValueError`."""
        self.settings = settings
        self.assets = sorted(settings.tokens, key=lambda name: bool(settings.tokens[name].contract))
        self.own_asset = self.assets[0]
        self.network = network or self._development_network()
        self.scheme = scheme_for(settings.kind, self.network)
        if settings.kind == "evm":
            self.is_public = int(self.network) not in DEVELOPMENT_CHAINS
            self.path = "m/44h/60h"
        else:
            self.is_public = (known := network_of(self.network)).is_public
            self.path = f"m/84h/{_COIN_TYPES.get(known.name, 1)}h"
        contracts = (settings.tokens[name].contract for name in self.assets)
        self._contracts = [each and self.scheme.canonical(each) for each in contracts]

    def _development_network(self) -> str:
        if self.settings.kind == "evm":
            return _ANVIL
        name = "Litecoin regtest" if self.own_asset == "LTC" else "Bitcoin regtest"
        return next(genesis for genesis, known in NETWORKS.items() if known.name == name)

    def read(self, unsigned: Unsigned) -> Reading:
        """Raises `ValueError` for anything but plain transfers of the chain's tokens."""
        if not unsigned.sources:
            raise ValueError("the transaction has no source")
        # The ledger's numbers for assets are only labels here, which a UTXO's source must match.
        first = unsigned.sources[0].asset
        scheme = scheme_for(self.settings.kind, self.network, list(self._tokens(first)))
        effect = scheme.effect(unsigned)
        payouts = [Payout(o.address, self.assets[o.asset - first], o.atoms) for o in effect.outputs]
        return Reading(scheme, payouts, effect.max_fee_atoms)

    def _tokens(self, first: int) -> Iterator[Token]:
        for index, (name, contract) in enumerate(zip(self.assets, self._contracts, strict=True)):
            yield Token(first + index, self.settings.decimals_of(name), contract, 0, 0, (), 0, 0)
