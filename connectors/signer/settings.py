"""The `[signer]` table: where the keys are, and what they may sign. Amounts are of whole coins."""

from msgspec import Struct

from connectors.chains.settings import Amount
from streams.sockets import host_and_port


class ChainLimits(Struct, frozen=True, forbid_unknown_fields=True):
    network: str = ""  # A chain id, or a genesis hash. Only a sandbox may leave it out.
    # To strangers, by asset.
    per_transaction: dict[str, Amount] = {}
    per_day: dict[str, Amount] = {}
    # In the chain's own coin.
    max_fee: Amount | None = None
    max_gas: Amount | None = None
    fees_per_day: Amount | None = None


class SignerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    keystore: str = ""  # Only a sandbox may leave these two out.
    passphrase_file: str = ""
    address: str = ""  # As `host:port`, in place of a Unix socket in the data folder.
    secret_file: str = ""  # Shared with the wallet worker, and nobody else.
    chains: dict[str, ChainLimits] = {}

    def __post_init__(self) -> None:
        if bool(self.keystore) != bool(self.passphrase_file):
            raise ValueError("keystore and passphrase_file go together")
        if self.address and not self.address.startswith("/"):
            host_and_port(self.address)
