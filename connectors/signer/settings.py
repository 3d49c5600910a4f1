"""The `[signer]` table: where the keys are, and what they may sign."""

from typing import Annotated

from msgspec import Meta, Struct

_Amount = Annotated[str, Meta(pattern=r"^[0-9]{1,30}(\.[0-9]{1,30})?\Z")]  # In whole coins.


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """Of one asset on one chain. The last two are for the chain's own coin."""

    per_transaction: _Amount | None = None
    per_day: _Amount | None = None
    max_fee: _Amount | None = None
    max_gas: _Amount | None = None


class SignerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Each file is in the data folder's `signer` directory, unless it is named here."""

    keystore: str = ""
    passphrase_file: str = ""
    secret_file: str = ""  # Shared with the wallet worker, and nobody else.
    address: str = ""  # As `host:port`, in place of a Unix socket.
    # By chain, then asset.
    limits: dict[str, dict[str, Limits]] = {}  # noqa: RUF012 (msgspec copies it)
