"""The notes of custody. Amounts on a chain are atoms, as text, since wei do not fit 64 bits."""

from typing import Literal

from msgspec import Struct

from schemas.notes import Note, Operation
from schemas.specs import DAY_US


class _Part(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Token(_Part, frozen=True):
    """One asset on one chain, and the rules for withdrawing it."""

    asset: int
    decimals: int
    contract: str  # Empty for the chain's own coin.
    fee_units: int  # Taken out of each withdrawal.
    min_units: int
    daily_units: tuple[int, ...]  # By account level. The last also serves all higher levels.
    # Once an account's withdrawals of the day reach these, one operator must approve, then two.
    review_units: int
    second_review_units: int


class Chain(_Part, frozen=True):
    """Addresses are in their one canonical spelling, here and in every other note."""

    name: str
    kind: Literal["evm", "utxo"]
    network: str  # What the node calls itself: a chain id, or a genesis hash.
    is_public: bool
    confirmations: int
    deposit_key: str  # An extended public key. An account's address is its child of that number.
    hot: str
    warm: str
    cold: str
    tokens: tuple[Token, ...]  # The first is the chain's own coin.
    new_address_wait_us: int = DAY_US


class ConfigureChain(Operation, frozen=True):
    """Lists a chain or, later, changes its rules and adds tokens."""

    chain: Chain


class AssignAddress(Note, frozen=True):
    chain: str
    account: int
    address: str


class BlockAddress(Operation, frozen=True):
    address: str
    is_blocked: bool
    reason: str = ""


class SetTotp(Operation, frozen=True):
    """The secret derives from the master key and this. Empty turns the second factor off."""

    account: int
    nonce: str


class CoinChange(_Part, frozen=True):
    """A gain or a loss of one of our coins: an unspent output, or an address's balance."""

    coin: str
    address: str
    asset: int
    atoms: str
    index: int = 0  # Of the output or the log entry.


class ChainTransaction(_Part, frozen=True):
    hash: str
    height: int
    changes: tuple[CoinChange, ...]  # Its fee is in these too, if we paid it.
    claims: tuple[str, ...] = ()  # What of ours it used up: outputs, or an address's nonce.
    fee_atoms: str = "0"  # What we paid.
    succeeded: bool = True


class ScanChain(Note, frozen=True):
    """All that touched us in confirmed blocks, from just after the last scan.

    That makes a height the key of everything in its block. It is logged without its
    transactions, as each has its own `Booking` just before.
    """

    chain: str
    first_height: int
    height: int
    block_hash: str
    transactions: tuple[ChainTransaction, ...] = ()
    parts: tuple[str, ...] = ()  # The names of `ScanPart`s, whose transactions come first.


class ScanPart(Note, frozen=True):
    """Some of a scan that is too large for one request. It is logged without its transactions.

    Admission only holds them for the scan that names them, so a block is booked whole or not at
    all. A transaction may go on in the next part, under the same hash.
    """

    chain: str
    name: str  # A hash of what it holds, so that two workers' parts never mix.
    transactions: tuple[ChainTransaction, ...] = ()


class RewindChain(Note, frozen=True):
    """The chain left the scans after this one, so their bookings are reversed, latest first."""

    chain: str
    height: int
    from_hash: str  # Of the last scan, so that this cannot be done twice.


class SeePending(Note, frozen=True):
    """What has been mined for customers and is not yet confirmed. It replaces the last."""

    chain: str
    transactions: tuple[ChainTransaction, ...]
    head_height: int
    time_us: int = 0  # Given at admission.


class Withdraw(Note, frozen=True):
    """A customer's request, which admission logs as a `Withdrawal`."""

    account: int
    chain: str
    asset: int
    amount_units: int  # The fee included.
    address: str
    client_id: str = ""
    totp_step: int = 0  # The period of the code that the gateway checked. Each serves once.


class Withdrawal(Operation, frozen=True):
    """Only admission writes this: a step of the saga, with all of the state after it."""

    id: int  # The sequence number of its first step.
    terms: Withdraw
    fee_units: int
    requested_us: int
    not_before_us: int
    approvals_needed: int
    stage: int = 0
    approvers: tuple[str, ...] = ()
    transaction: str = ""  # The latest attempt's hash or, at the end, the one that was mined.
    remark: str = ""  # Why it waits, or why it failed.
    time_us: int = 0


class ReviewWithdrawal(Operation, frozen=True):
    withdrawal: int
    approves: bool
    remark: str = ""


class CancelWithdrawal(Note, frozen=True):
    account: int
    withdrawal: int


class DelayWithdrawal(Note, frozen=True):
    """The wallet worker says why it cannot pay yet."""

    withdrawal: int
    remark: str


class Payment(Operation, frozen=True):
    """A signed transaction, logged before it is sent. Only what is logged is ever sent.

    A replacement has the same first claim and withdrawals, so at most one of them can be mined.
    """

    chain: str
    hash: str
    raw: bytes
    purpose: Literal["withdrawal", "sweep", "gas", "rebalance", "refill"]
    claims: tuple[str, ...]
    spends: tuple[CoinChange, ...]  # The most that it can take from our coins, above zero.
    withdrawals: tuple[int, ...] = ()
    time_us: int = 0  # Given at admission.


class ReportBroadcast(Note, frozen=True):
    chain: str
    hash: str
    is_known: bool  # False after a timeout: the node may have it or not.


class Credit(_Part, frozen=True):
    account: int
    amount_units: int  # Rounded down. The house keeps the rest.
    repaid_units: int  # The part that goes to the account's debt.
    change: CoinChange


class Booking(Note, frozen=True):
    """Only admission writes this: what one transaction does to the ledger, or the reverse."""

    chain: str
    transaction: ChainTransaction
    wallets: tuple[tuple[int, int, int], ...]  # A wallet, an asset, and the units that it gains.
    credits: tuple[Credit, ...]
    fee_asset: int
    fee_units: int
    # The payments that it ended, and the withdrawals that have none left, as each was before.
    payments: tuple[Payment, ...] = ()
    withdrawals: tuple[Withdrawal, ...] = ()
    is_reversal: bool = False


class CollectDebt(Note, frozen=True):
    """Only admission writes this. From an account's spot wallet to its debt."""

    account: int
    asset: int
    amount_units: int


class SavedCustody(Note, frozen=True):
    """Never logged. In a snapshot, it holds what the notes above have left."""

    notes: tuple[
        ConfigureChain | AssignAddress | BlockAddress | SetTotp | ScanChain | SeePending | Payment,
        ...,
    ]
    coins: dict[str, tuple[CoinChange, ...]]
    bookings: tuple[Booking, ...]
    withdrawals: tuple[Withdrawal, ...]
    client_ids: tuple[tuple[int, str, int], ...]
    paid_addresses: tuple[tuple[int, str], ...]
    used_units: tuple[tuple[int, int, int, int], ...]
    debts_units: tuple[tuple[int, int, int], ...]
    totp_steps: dict[int, int]
    issued_units: dict[int, int]
    frozen: tuple[int, ...]


CustodyNote = (
    ConfigureChain
    | AssignAddress
    | BlockAddress
    | SetTotp
    | ScanChain
    | ScanPart
    | RewindChain
    | SeePending
    | Withdraw
    | Withdrawal
    | ReviewWithdrawal
    | CancelWithdrawal
    | DelayWithdrawal
    | Payment
    | ReportBroadcast
    | Booking
    | CollectDebt
    | SavedCustody
)
