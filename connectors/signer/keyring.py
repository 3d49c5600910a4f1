"""One chain's keys from a seed, on BIP-44's paths for EVM chains and BIP-84's for UTXO chains.

A deposit key's private half, with the extended public key, gives away all of its siblings. So the
hot and warm wallets have hardened accounts of their own.
"""

from embit.bip32 import HDKey

from connectors.signer.addresses import child_of
from connectors.signer.keystore import Seed
from connectors.signer.profile import Profile
from connectors.signer.signer import Wallets

_DEPOSITS, _HOT, _WARM = "0h/0", "1h/0/0", "2h/0/0"
_COLD = "0h/0/0"  # Of the cold seed: the first address that any other wallet would show.


class Keyring:
    def __init__(self, seed: Seed, profile: Profile) -> None:
        if seed.is_sandbox and profile.is_public:
            raise ValueError("a sandbox's keystore can never sign for a public network")
        self._scheme = profile.scheme
        self._root = HDKey.from_seed(seed.secret).derive(profile.path)
        self._deposits = self._root.derive(_DEPOSITS)
        keys = map(self._root.derive, (_HOT, _WARM) if seed.kind == "hot" else (_COLD,))
        self._keys = {self._address(key): bytes(key.secret) for key in keys}
        self.addresses = tuple(self._keys)
        self.deposit_key: str = self._deposits.to_public().to_base58()

    @property
    def cold(self) -> str:
        """If this is the cold seed."""
        return self._address(self._root.derive(_COLD))

    def wallets(self, cold: str) -> Wallets:
        hot, warm = self.addresses
        if (cold := self._scheme.canonical(cold)) in (hot, warm, self.cold):
            raise ValueError("the cold address must be of another seed than the signer's")
        return Wallets(self.deposit_key, hot, warm, cold)

    def private_key(self, address: str, account: int | None = None) -> bytes | None:
        """None unless it is a wallet's address, or that account's."""
        if address in self._keys or account is None:
            return self._keys.get(address)
        child = child_of(self._deposits, account)
        return bytes(child.secret) if self._address(child) == address else None

    def _address(self, key: HDKey) -> str:
        return self._scheme.address_of(key.sec())
