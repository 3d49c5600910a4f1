"""Notes: the rare commands, which are MessagePack where orders are rows.

A new kind of command is a new note, or a new field with a default, and no row changes. The core
copies each note into the events, so followers need only one log.
"""

from typing import Final, Literal

from msgspec import Struct

from schemas.specs import MarketRules, MarketSpec

Permission = Literal["read", "trade", "withdraw"]
Role = Literal["viewer", "auditor", "markets", "accounts", "owner"]

MAX_ALERT_LENGTH: Final = 500  # Of each of an alert's texts.


class Note(Struct, frozen=True, tag=True, omit_defaults=True, forbid_unknown_fields=True):
    """Tagged with its class name. A reader stops at a name or a field that it does not know."""


class Conditions(Note, frozen=True):
    """The terms that most orders do not have. This note belongs to a PLACE command."""

    quote_units: int = 0  # A market order for this much quote, in place of a quantity.
    display_lots: int = 0  # An iceberg shows at most this much.
    expires_us: int = 0
    trigger: int = 0
    stop_ticks: int = 0  # A trailing stop starts to trail here, or at the next trade if this is 0.
    trailing_bps: int = 0
    other_leg_id: int = 0  # Given at admission. A pair's commands are adjacent, in one batch.
    pair_client_id: str = ""
    on_mark: bool = False  # The stop follows the mark price, not trades.


class CancelAll(Note, frozen=True):
    """Followed in its batch by a cancel for each open order that it covers."""

    account: int
    market: int = 0  # 0 is every market.
    reason: int = 0
    operator: str = ""


class SetCancelTimer(Note, frozen=True):
    """Cancel all of an account's orders in a market, unless this is sent again in time."""

    account: int
    market: int  # 0 is every market.
    countdown_us: int  # 0 stops the timer.
    deadline_us: int = 0  # Given at admission.


class Operation(Note, frozen=True, kw_only=True):
    """A command from someone who runs the exchange."""

    operator: str = ""


class ListMarket(Operation, frozen=True):
    market: MarketSpec


class ConfigureMarket(Operation, frozen=True):
    """None leaves a setting as it is."""

    market: int
    rules: MarketRules | None = None
    phase: int | None = None


class OpenAccount(Operation, frozen=True):
    market_maker: bool = False  # Raises rate limits only.
    account: int = 0  # Given at admission.


class ConfigureAccount(Operation, frozen=True):
    """None leaves a setting as it is. Freezing, or a new trade group, cancels the open orders."""

    account: int
    frozen: bool | None = None
    market_maker: bool | None = None
    fee_tier: int | None = None
    trade_group: int | None = None  # An account's id. Each account starts in the group of its own.
    level: int | None = None  # Sets its daily withdrawal limits.


class IssueKey(Operation, frozen=True):
    """The rest of the API key, and its secret, derive from a master key and are never logged."""

    key_id: str
    account: int
    permissions: tuple[Permission, ...] = ("read", "trade")
    allowed_networks: tuple[str, ...] = ()  # In CIDR form. With none, any address may use it.


class IssueOperatorKey(Operation, frozen=True):
    key_id: str
    holder: str  # The name that goes in the log with each command sent under this key.
    roles: tuple[Role, ...]


class RevokeKey(Operation, frozen=True):
    """Ends a key of either kind, or a login, for good."""

    key_id: str


class SetListenKey(Note, frozen=True):
    """Starts, renews or ends an API key's listen key, which derives from the master key."""

    key_id: str
    lasts_us: int  # 0 ends it.
    nonce: str = ""  # For a new one. Admission keeps that of one which has not expired.
    expires_us: int = 0  # Given at admission.


class AddSigner(Operation, frozen=True):
    """An account's one wallet, whose address names it, or an agent, which can only trade.

    An agent takes the place of the account's agent of the same name.
    """

    address: str  # `0x` and 40 hexadecimal digits, in lower case.
    account: int
    is_agent: bool = False
    name: str = ""
    expires_us: int = 0  # 0 is never.
    key_id: str = ""  # Of a private key that derives from the master key. Empty for a user's own.
    nonces_ms: tuple[int, ...] = ()  # Only in a snapshot.


class RevokeSigner(Operation, frozen=True):
    """Ends a wallet or an agent, for good."""

    address: str


class UseNonce(Note, frozen=True):
    """Comes before all that a signed action does, so that the action is never taken twice."""

    address: str
    nonce_ms: int


class MoveFunds(Operation, frozen=True):
    """Money that an operator moves. One with the key of a recent one is refused."""

    account: int
    asset: int
    amount_units: int
    idempotency_key: str = ""


class Deposit(MoveFunds, frozen=True):
    """Made-up money, to the account's spot wallet."""

    call_digest: str = ""  # Of all the amounts, if one idempotency key covers several.


class VoidBatches(Operation, frozen=True):
    """Alone in its batch. Takes back every batch from `first_batch` to the one before its own."""

    first_batch: int
    previous_void: int  # The batch of the last such note, or 0.
    reason: str
    forced: bool  # The operator insisted, and the batch was not seen to fail.


class Voided(Note, frozen=True):
    """Never logged. The core is given this in place of each command that was voided."""


class PublishLiabilities(Operation, frozen=True):
    """The root of a sum tree over what customers were owed at the end of an earlier batch."""

    batch: int
    sequence: int  # The last command that it counts.
    time_ms: int
    accounts: int  # It has those from 1 to this.
    root: str
    totals: dict[str, str]  # By asset name, as the decimal text that the root covers.
    debts: dict[str, str]
    # The other side of the sheet, by asset and by chain. The root does not cover these.
    assets: dict[str, dict[str, str]] = {}
    chains: dict[str, dict[str, str]] = {}


class Alert(Note, frozen=True):
    """A finding for operators. One with the kind and key of a recent alert is refused."""

    kind: str
    key: str  # Names the finding, so that whoever finds it again gives the same.
    message: str
    account: int = 0
    market: int = 0
    pauses_withdrawals: bool = False
    time_us: int = 0  # Given at admission.


class SwitchWithdrawals(Operation, frozen=True):
    """An alert can pause withdrawals too, but only this resumes them."""

    paused: bool
    reason: str = ""


class FundAsNeeded(Note, frozen=True):
    """From here on the ledger deposits whatever a hold lacks. Only order files start with this."""


class Refusal(Note, frozen=True):
    """A request that admission turned down."""

    reason: int
    action: int
    account: int = 0
    market: int = 0
    order_id: int = 0
    client_id: str = ""
    side: int = 0
    order_type: int = 0
    price_ticks: int = 0
    quantity_lots: int = 0
    operator: str = ""


CoreNote = (
    Conditions
    | CancelAll
    | SetCancelTimer
    | ListMarket
    | ConfigureMarket
    | OpenAccount
    | ConfigureAccount
    | IssueKey
    | IssueOperatorKey
    | RevokeKey
    | SetListenKey
    | AddSigner
    | RevokeSigner
    | UseNonce
    | Deposit
    | VoidBatches
    | Voided
    | PublishLiabilities
    | FundAsNeeded
    | Refusal
    | Alert
    | SwitchWithdrawals
)
