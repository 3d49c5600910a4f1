"""Our own `Signer`. It believes nothing that a caller says, and reads each body for itself."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping

from connectors.chains.chain import Signed, Unsigned
from connectors.signer.keyring import Keyring
from connectors.signer.keystore import Seed
from connectors.signer.policy import Limit, Policy
from connectors.signer.profile import Reading
from connectors.signer.signer import Refused, Wallets
from connectors.signer.tally import Tally

MAX_ADDRESSES = 2_000  # Of one request's sources, and of its outputs.
_FEES = "fees"  # A budget. The others are named for their assets, in capitals.

logger = logging.getLogger(__name__)


class LocalSigner:
    def __init__(
        self,
        seed: Seed,
        policies: Mapping[str, Policy],
        colds: Mapping[str, str],
        tally: Tally,
        clock_s: Callable[[], float] = time.time,
    ) -> None:
        """`colds` has each chain's cold address. Raises `ValueError`."""
        self._policies, self._tally, self._clock_s = policies, tally, clock_s
        self._keyrings = {name: Keyring(seed, policy.profile) for name, policy in policies.items()}
        self._wallets = {name: keys.wallets(colds[name]) for name, keys in self._keyrings.items()}

    def wallets(self, chain: str) -> Wallets:
        if chain not in self._wallets:
            raise Refused(f"the signer has no chain {chain!r}")
        return self._wallets[chain]

    def sign(self, unsigned: Unsigned, accounts: Mapping[str, int]) -> Signed:
        self.wallets(chain := unsigned.chain)
        try:
            reading = self._policies[chain].profile.read(unsigned)
        except ValueError as error:
            raise Refused(f"the signer cannot accept the transaction: {error}") from None
        if max(len(unsigned.sources), len(reading.payouts)) > MAX_ADDRESSES:
            raise Refused(f"the signer takes at most {MAX_ADDRESSES} sources or outputs")
        keys = {s.address: self._key_of(chain, s.address, accounts) for s in unsigned.sources}
        spent = self._spent(chain, set(keys), reading, accounts)
        claim, now_s = unsigned.claims[0], self._clock_s()
        self._check_day(chain, claim, spent, now_s)
        signed = reading.scheme.sign(unsigned, keys.__getitem__)
        self._tally.record(chain, claim, spent, now_s)
        logger.info("signed %s on %s", signed.hash, chain)
        return signed

    def _key_of(self, chain: str, address: str, accounts: Mapping[str, int]) -> bytes:
        if (key := self._keyrings[chain].private_key(address, accounts.get(address))) is None:
            raise Refused(f"the signer has no key for {address!r}")
        return key

    def _spent(
        self, chain: str, sources: set[str], reading: Reading, accounts: Mapping[str, int]
    ) -> Counter[str]:
        """Atoms by budget, once they are within the limits of one transaction."""
        policy, wallets = self._policies[chain], self._wallets[chain]
        _check(policy.max_fee, reading.max_fee_atoms)
        spent, gas_atoms = Counter({_FEES: reading.max_fee_atoms}), 0
        for address, asset, atoms in reading.payouts:
            if address in (wallets.hot, wallets.warm, wallets.cold) or sources == {address}:
                continue
            if atoms is None:
                raise Refused("the signer pays a stranger only a stated amount")
            is_deposit = self._keyrings[chain].private_key(address, accounts.get(address))
            is_gas = bool(is_deposit) and asset == policy.profile.own_asset
            if is_gas and policy.max_gas.allows(gas_atoms + atoms):
                gas_atoms += atoms
            elif sources == {wallets.hot}:  # A customer may withdraw to another's address.
                spent[asset] += atoms
                _check(policy.per_transaction[asset], spent[asset])
            elif is_gas:
                _check(policy.max_gas, gas_atoms + atoms)
            else:
                raise Refused("the signer lets deposit and warm keys pay only our own wallets")
        spent[_FEES] += gas_atoms
        return spent

    def _check_day(self, chain: str, claim: str, spent: Counter[str], now_s: float) -> None:
        policy = self._policies[chain]
        for budget, atoms in spent.items():
            limit = policy.fees_per_day if budget == _FEES else policy.per_day[budget]
            if limit.atoms is not None:
                by_claim = self._tally.by_claim(chain, budget, now_s)
                if atoms > by_claim.pop(claim, 0):
                    _check(limit, sum(by_claim.values()) + atoms)


def _check(limit: Limit, atoms: int) -> None:
    if not limit.allows(atoms):
        raise Refused(f"over the signer's {limit.name} limit")
