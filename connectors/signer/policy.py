"""One chain's limits in atoms, with their defaults."""

from typing import NamedTuple

from connectors.chains.settings import Amount
from connectors.signer.profile import Profile
from connectors.signer.settings import ChainLimits
from schemas.amounts import parse_units

_MAX_FEE = {"evm": "0.05", "utxo": "0.01"}
_MAX_GAS = {"evm": "0.05", "utxo": "0"}
_FEES_PER_DAY = {"evm": "5", "utxo": "0.25"}


class Limit(NamedTuple):
    name: str  # As in the settings. Its size is left out, as a customer may be shown a refusal.
    atoms: int | None

    def allows(self, atoms: int) -> bool:
        return self.atoms is None or atoms <= self.atoms


class Policy:
    """On a public network, no asset goes to strangers until it has a daily limit."""

    def __init__(self, profile: Profile, limits: ChainLimits) -> None:
        """Raises `ValueError`."""
        self.profile = profile
        if unknown := {*limits.per_day, *limits.per_transaction} - {*profile.assets}:
            raise ValueError(f"it has a limit for {min(unknown)!r}, which is not among its tokens")
        kind, is_public = profile.settings.kind, profile.is_public
        self.max_fee = self._of_own_coin("max_fee", limits.max_fee, _MAX_FEE[kind])
        self.max_gas = self._of_own_coin("max_gas", limits.max_gas, _MAX_GAS[kind])
        self.fees_per_day = self._of_own_coin(
            "fees_per_day", limits.fees_per_day, _FEES_PER_DAY[kind] if is_public else None
        )
        self.per_day = self._by_asset("per_day", limits.per_day, 0 if is_public else None)
        self.per_transaction = self._by_asset("per_transaction", limits.per_transaction, None)

    def _of_own_coin(self, name: str, stated: Amount | None, default: str | None) -> Limit:
        return self._limit(name, self.profile.own_asset, default if stated is None else stated)

    def _by_asset(
        self, name: str, stated: dict[str, Amount], default: int | None
    ) -> dict[str, Limit]:
        return {
            asset: self._limit(f"{name}.{asset}", asset, stated.get(asset, default))
            for asset in self.profile.assets
        }

    def _limit(self, name: str, asset: str, amount: Amount | None) -> Limit:
        decimals = self.profile.settings.decimals_of(asset)
        return Limit(name, None if amount is None else parse_units(str(amount), decimals))
