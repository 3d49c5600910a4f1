"""What may be posted to `/exchange`. Fields are in the order in which a signature covers them."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct, field

from api.hyperliquid.vocabulary import Address, Cloid

MAX_BATCH = 200

Whole = Annotated[int, Meta(ge=0, lt=1 << 62)]
Milliseconds = Annotated[int, Meta(ge=0, lt=1 << 52)]
Text = Annotated[str, Meta(max_length=100)]
Hex = Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{1,64}\Z")]
_BATCH = Meta(min_length=1, max_length=MAX_BATCH)


class Part(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    pass


class Limit(Part, frozen=True):
    tif: Literal["Gtc", "Ioc", "Alo"]


class Stop(Part, frozen=True):
    is_market: bool
    trigger_px: Text
    tpsl: Literal["tp", "sl"]


class Kind(Part, frozen=True):
    limit: Limit | None = None
    trigger: Stop | None = None

    def __post_init__(self) -> None:
        if (self.limit is None) == (self.trigger is None):
            raise ValueError("An order is either `limit` or `trigger`")


class NewOrder(Part, frozen=True):
    asset: Whole = field(name="a")
    is_buy: bool = field(name="b")
    price: Text = field(name="p")
    size: Text = field(name="s")
    reduce_only: bool = field(name="r")
    kind: Kind = field(name="t")
    cloid: Cloid | None = field(name="c", default=None)


class Builder(Part, frozen=True):
    address: Address = field(name="b")
    fee: Whole = field(name="f")


class Priority(Part, frozen=True):
    fee: Whole = field(name="p")


class ByOid(Part, frozen=True):
    asset: Whole = field(name="a")
    oid: Whole = field(name="o")


class ByCloid(Part, frozen=True):
    asset: Whole
    cloid: Cloid


class Change(Part, frozen=True):
    oid: Whole | Cloid
    order: NewOrder


class Action(Part, frozen=True, tag=lambda name: name[0].lower() + name[1:]):
    """Signed by its hash, which an agent may do."""


class Order(Action, frozen=True):
    orders: Annotated[list[NewOrder], _BATCH]
    grouping: Literal["na", "normalTpsl", "positionTpsl"] | Priority
    builder: Builder | None = None


class Cancel(Action, frozen=True):
    cancels: Annotated[list[ByOid], _BATCH]
    is_fast: bool = field(name="f", default=False)


class CancelByCloid(Action, frozen=True):
    cancels: Annotated[list[ByCloid], _BATCH]
    is_fast: bool = field(name="f", default=False)


class Modify(Action, frozen=True):
    oid: Whole | Cloid
    order: NewOrder


class BatchModify(Action, frozen=True):
    modifies: Annotated[list[Change], _BATCH]


class ScheduleCancel(Action, frozen=True):
    time: Milliseconds | None = None


class UpdateLeverage(Action, frozen=True):
    asset: Whole
    is_cross: bool
    leverage: Whole


class UpdateIsolatedMargin(Action, frozen=True):
    asset: Whole
    is_buy: bool
    ntli: Annotated[int, Meta(gt=-(1 << 62), lt=1 << 62)]  # In millionths.


class Noop(Action, frozen=True):
    pass


class SetReferrer(Action, frozen=True):
    code: Text


class AgentSetAbstraction(Action, frozen=True):
    abstraction: Text


class WalletAction(Action, frozen=True):
    """Signed field by field, and only by the account's own wallet."""

    signed_fields: ClassVar[str]  # In EIP-712's notation, between the chain and the nonce.

    signature_chain_id: Hex
    hyperliquid_chain: Literal["Mainnet", "Testnet"]
    nonce: Milliseconds


class UsdClassTransfer(WalletAction, frozen=True):
    signed_fields = "string amount,bool toPerp"

    amount: Text
    to_perp: bool


class ApproveAgent(WalletAction, frozen=True, omit_defaults=False):
    signed_fields = "address agentAddress,string agentName"

    agent_address: Address
    agent_name: Text | None = None


class ApproveBuilderFee(WalletAction, frozen=True):
    signed_fields = "string maxFeeRate,address builder"

    max_fee_rate: Text
    builder: Address


class UserSetAbstraction(WalletAction, frozen=True):
    signed_fields = "address user,string abstraction"

    user: Address
    abstraction: Text


class Signature(Part, frozen=True):
    r: Hex
    s: Hex
    v: Literal[27, 28]


class Envelope(Part, frozen=True):
    action: (
        Order
        | Cancel
        | CancelByCloid
        | Modify
        | BatchModify
        | ScheduleCancel
        | UpdateLeverage
        | UpdateIsolatedMargin
        | Noop
        | SetReferrer
        | AgentSetAbstraction
        | UsdClassTransfer
        | ApproveAgent
        | ApproveBuilderFee
        | UserSetAbstraction
    )
    nonce: Milliseconds
    signature: Signature
    vault_address: Address | None = None
    expires_after: Milliseconds | None = None
