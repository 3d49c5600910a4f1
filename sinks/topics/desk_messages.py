"""The messages between the dealer desk's two domains, the ledger and risk."""

from typing import Annotated, Literal

from msgspec import Meta

from schemas.desk_notes import Mode
from sinks.topics.messages import Amount, Message, TypeName

Key = Annotated[str, Meta(description="The idempotency key. With `message`, it is never reused")]
Direction = Literal["LONG", "SHORT"]
VenueAccount = Literal["HEDGE", "TRADING"]


class DeskMessage(Message, tag_field="message"):
    """Sizes are in the base asset, and other amounts in the desk's."""


class OrderSubmitted(DeskMessage, tag="ORDER_SUBMITTED"):
    """A new order for a dealer market reached admission."""

    request_id: Key
    account: int
    order_id: Annotated[int | None, Meta(description="Null if admission refused it")]
    symbol: str
    side: Direction
    size: Amount
    order_type: TypeName | None
    limit_price: Amount | None


class OrderApproved(DeskMessage, tag="ORDER_APPROVED"):
    """The order was taken."""

    request_id: Key
    order_id: int
    routes: Annotated[
        list[Literal["INTERNAL", "HYPERLIQUID"]],
        Meta(description="Where it went at once. Empty if it waits, or found no price"),
    ]


class OrderRejected(DeskMessage, tag="ORDER_REJECTED"):
    """The order was refused."""

    request_id: Key
    error_code: str
    reason: str


class ExposureChanged(DeskMessage, tag="EXPOSURE_CHANGED"):
    """A user traded with the house. The last three are the market's sizes after that command."""

    event_id: Key
    event_type: Literal["ORDER_FILLED", "PARTIAL_FILLED", "POSITION_CLOSED", "LIQUIDATED"]
    account: int
    order_id: int
    symbol: str
    side: Direction
    delta_size: Amount
    delta_notional: Amount
    execution_price: Amount
    route: Literal["INTERNAL", "HYPERLIQUID"]
    net_internal: Annotated[Amount, Meta(description="Users' longs less their shorts")]
    net_hyperliquid: Annotated[Amount, Meta(description="The same, of routed positions")]
    hedge_held: Amount


class HedgeInstruction(DeskMessage, tag="HEDGE_INSTRUCTION"):
    """The house sent an order of its own: a hedge, or to close what no user has."""

    hedge_job_id: Key
    symbol: str
    direction: Direction
    size: Amount
    limit_price: Amount
    target_account: VenueAccount
    net_internal: Amount
    hedge_held: Amount
    expires_ms: int


class HedgeCompleted(DeskMessage, tag="HEDGE_COMPLETED"):
    """That order filled, in whole or in part. A rest that is still due gets a new job."""

    hedge_job_id: Key
    symbol: str
    direction: Direction
    size_executed: Amount
    notional: Amount
    fee: Amount
    hedge_held: Amount


class HedgeFailed(DeskMessage, tag="HEDGE_FAILED"):
    """It is known that none of that order filled."""

    hedge_job_id: Key
    symbol: str
    error_code: Literal["HEDGE_PRICE_TOO_VOLATILE", "VENUE_FAILED"]
    reason: str


class LiquidationCommand(DeskMessage, tag="LIQUIDATION_COMMAND"):
    """An account's liquidation began."""

    command_id: Key
    account: int
    asset: str
    isolated_symbol: Annotated[str | None, Meta(description="Null for its cross positions")]


class _LiquidationEnded(DeskMessage):
    command_id: Key
    account: int
    asset: str
    symbols: Annotated[list[str], Meta(description="Where it closed all or part of a position")]
    realised_profit: Annotated[Amount, Meta(description="The account's, before fees")]


class LiquidationExecuted(_LiquidationEnded, tag="LIQUIDATION_EXECUTED"):
    """It ended, with nothing unpaid."""


class LiquidationFailed(_LiquidationEnded, tag="LIQUIDATION_FAILED"):
    """It ended with a deficit that the insurance fund could not pay."""

    bad_debt: Amount


class RoutingModeChanged(DeskMessage, tag="ROUTING_MODE_CHANGED"):
    """The mode in force changed."""

    command_id: Key
    old_mode: Mode
    new_mode: Mode
    trigger_reason: Annotated[str, Meta(description="OPERATOR, RULE_CLEARED, or a rule's code")]
    operator: Annotated[str | None, Meta(description="Null for a rule")]


LedgerEvent = (
    OrderSubmitted
    | ExposureChanged
    | HedgeCompleted
    | HedgeFailed
    | LiquidationExecuted
    | LiquidationFailed
    | RoutingModeChanged
)
RiskCommand = OrderApproved | OrderRejected | HedgeInstruction | LiquidationCommand
DESK_TOPICS = {"ledger.events": LedgerEvent, "risk.commands": RiskCommand}
