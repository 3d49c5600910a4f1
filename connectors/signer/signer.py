"""All that custody asks of whatever holds its keys: our own signer, an HSM or an MPC service."""

# ruff: noqa: N818 (the errors are named for what happened)

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from connectors.chains.chain import CannotPay, Signed, Unsigned


class SignerUnavailable(OSError):
    """No usable answer came. Asking again is safe, and does not count twice against a limit."""


class Refused(CannotPay):
    """The message names the limit or the rule."""


class Wallets(Struct, frozen=True):
    """The fields of the same names in `Chain`."""

    deposit_key: str
    hot: str
    warm: str
    cold: str


class Signer(Protocol):
    """Each call blocks for a bounded time, and may raise `Refused` or `SignerUnavailable`."""

    def wallets(self, chain: str) -> Wallets: ...

    def sign(self, unsigned: Unsigned, accounts: Mapping[str, int]) -> Signed:
        """`accounts` says whose each deposit address is, among the sources and the outputs.

        It is only a hint, which the signer checks by deriving the address.
        """
