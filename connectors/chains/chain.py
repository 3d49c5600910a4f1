"""All that custody needs of a chain: a `Node` that talks to it, and a `Scheme` that does not."""

# ruff: noqa: N818 (the errors are named for what happened)

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from engine.custody.vault import Vault
from schemas.custody_notes import ChainTransaction, CoinChange, Payment


class NodeUnavailable(OSError):
    """The node gave no usable answer. If it was sent a transaction, it may have it."""


class CannotPay(Exception):
    """Not now, for the reason given, which a waiting customer may be shown."""


class NeedsGas(CannotPay):
    def __init__(self, address: str, atoms: int) -> None:
        super().__init__("waiting for gas")
        self.address = address
        self.atoms = atoms  # Of the chain's own coin, beyond what the address has.


class NodeLimits(Struct, frozen=True):
    """A fee rate is in atoms for a unit of gas, or for a virtual byte."""

    timeout_s: float = 10
    min_fee_rate: int = 1  # On an EVM chain, of the tip.
    max_fee_rate: int | None = None  # Unless given, 500 gwei or 500 satoshis.
    # The rest are for EVM chains.
    max_gas: int = 250_000
    data_fee_atoms: int = 0  # Kept back from each payment, for a rollup that charges beyond gas.
    use_traces: bool = True  # Without them, the chain's coin is found late if a contract sends it.


class Network(Struct, frozen=True):
    name: str  # As in `Chain.network`.
    is_public: bool  # Unless it is known to be a development chain.


class Blocks(Struct, frozen=True):
    """Consecutive blocks of one branch."""

    parent_hash: str
    last_hash: str
    transactions: tuple[ChainTransaction, ...]  # Those that touch the vault, in the chain's order.


class Output(Struct, frozen=True):
    address: str
    asset: int
    atoms: int | None  # None is all that the sources have, less any fee in the same asset.


class Unsigned(Struct, frozen=True):
    """All that a signer needs, so it can be carried to one that is offline."""

    chain: str
    body: bytes  # In the chain's own form.
    sources: tuple[CoinChange, ...]  # The most that it takes from each coin.
    claims: tuple[str, ...]


class Effect(Struct, frozen=True):
    """What a body really does, read from the body alone."""

    outputs: tuple[Output, ...]  # Change included.
    max_fee_atoms: int


class Signed(Struct, frozen=True):
    hash: str
    raw: bytes


class Scheme(Protocol):
    """Addresses and signatures. It opens no connection."""

    def address_of(self, public_key: bytes) -> str:
        """From a compressed secp256k1 key."""

    def canonical(self, address: str) -> str:
        """Raises `ValueError`, naming the cause, unless this chain can pay to it."""

    def effect(self, unsigned: Unsigned) -> Effect:
        """Raises `ValueError` for anything but plain transfers of the chain's listed tokens."""

    def sign(self, unsigned: Unsigned, private_key_of: Callable[[str], bytes]) -> Signed:
        """`private_key_of` is given each source's address."""

    def is_signed_form(self, unsigned: Unsigned, signed: Signed) -> bool:
        """Whether it is that body, under its right hash. A node is left to check the signatures."""


class Node(Protocol):
    """Each call blocks for a bounded time, and may raise `NodeUnavailable`."""

    max_outputs: int  # Of one payment.

    def network(self) -> Network: ...

    def head_height(self) -> int: ...

    def block_hash(self, height: int) -> str | None:
        """None above the head."""

    def scan(self, vault: Vault, first_height: int, last_height: int) -> Blocks:
        """Its cost follows the size of the blocks, and not the number of addresses.

        It starts no later than just after the vault's last scan, or it may miss what we spent.
        """

    def holdings(self, vault: Vault, addresses: Sequence[str], height: int) -> list[CoinChange]:
        """What the chain itself says that these addresses had at that height."""

    def draft(self, vault: Vault, sources: Sequence[str], outputs: Sequence[Output]) -> Unsigned:
        """Pay from these addresses, with what no open payment spends. Raises `CannotPay`.

        It may use only the first source, if the chain's transactions have one sender.
        """

    def replace(self, vault: Vault, stuck: Payment) -> Unsigned:
        """The same outputs and first claim, at a higher fee. Raises `CannotPay` at the ceiling.

        `stuck` is the latest attempt. A move between our wallets may shrink by the extra fee.
        """

    def is_mined(self, payment: Payment) -> bool:
        """Whether it or a rival is in a block, however shallow."""

    def broadcast(self, raw: bytes) -> None:
        """Returns if the node has it, or had it. Raises `CannotPay` if the node turns it down."""
