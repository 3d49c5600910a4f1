"""The error codes of Binance's futures, where they are not spot's."""

from api.binance import errors
from api.binance.errors import Failure
from schemas.codes import Reason
from sinks.desk_refusals import DESK_REFUSALS

BAD_CALLBACK_RATE = Failure(-2007, "Invalid callBack rate.")
ISOLATED_BALANCE = Failure(-4051, "Isolated balance insufficient.")
CROSS_BALANCE = Failure(-4050, "Cross balance insufficient.")
SAME_MARGIN_TYPE = Failure(-4046, "No need to change margin type.")
SAME_POSITION_MODE = Failure(-4059, "No need to change position side.")
SAME_ASSET_MODE = Failure(-4171, "No need to change joint margin.")
NO_HEDGE_MODE = Failure(-1020, "Hedge mode is not supported: positions are one-way.")
NO_MULTI_ASSETS = Failure(-1020, "Multi-Assets mode is not supported.")
OTHER_POSITION_SIDE = Failure(-4061, "Order's position side does not match user's setting.")
BAD_BATCH_SIZE = Failure(-4082, "Invalid number of batch orders: there must be from 1 to {}.")
USE_ALGO_CALLS = Failure(
    -4120,
    "Order type not supported for this endpoint. Please use the Algo Order API endpoints instead.",
)
CANNOT_CLOSE_POSITION = Failure(
    -4136, "Target strategy invalid for orderType {},closePosition true"
)
SAME_ORDER = Failure(-5027, "No need to modify the order.")
TRANSFER_BALANCE = Failure(-5013, "Asset transfer failed: insufficient balance")

# ccxt goes by these two texts, as it takes its table of futures codes only for Binance's own hosts.
_NO_MARGIN = errors.BY_REASON[Reason.INSUFFICIENT_FUNDS]._replace(code=-2019)
_WOULD_TRIGGER = errors.BY_REASON[Reason.WOULD_TRIGGER]._replace(code=-2021)
_BAD_PRICE = Failure(-4014, "Price is out of range, or not increased by tick size.")
# The rest of the desk's are -4087, "only reducing orders". A cancel at the venue is not -2011,
# which clients take to mean that the order is gone.
_DESK_CODES = {
    Reason.STALE_QUOTE: -2020,
    Reason.AT_VENUE: -2010,
    Reason.VENUE_FAILED: -2020,
    Reason.VENUE_BUSY: -2020,
    Reason.VENUE_ONLY: -4164,
    Reason.LARGE_ORDER: -4005,
    Reason.EXPOSURE_LIMIT: -2027,
}

BY_REASON = errors.BY_REASON | {
    Reason.WOULD_TAKE: Failure(
        -5022,
        "Due to the order could not be executed as maker, the Post Only order will be rejected.",
    ),
    Reason.PRICE_BAND: Failure(-4131, "The price does not meet the PERCENT_PRICE filter limit."),
    Reason.WOULD_TRIGGER: _WOULD_TRIGGER,
    Reason.NOT_A_REDUCTION: Failure(-4004, "The new quantity must be above what has filled."),
    Reason.NOTHING_TO_REDUCE: Failure(-2022, "ReduceOnly Order is rejected."),
    Reason.LIQUIDATING: Failure(-2023, "User in liquidation mode now."),
    Reason.UNKNOWN_ASSET: errors.BAD_VALUE.about("asset"),
    Reason.BAD_PRICE: _BAD_PRICE,
    Reason.BAD_STOP_PRICE: _BAD_PRICE,
    Reason.BAD_QUANTITY: Failure(-4023, "Quantity is out of range, or not increased by step size."),
    Reason.NOTIONAL_TOO_SMALL: Failure(
        -4164,
        "Order's notional must be no smaller than MIN_NOTIONAL (unless you choose reduce only).",
    ),
    Reason.INSUFFICIENT_FUNDS: _NO_MARGIN,
    Reason.DUPLICATE_CLIENT_ID: Failure(-4116, "ClientOrderId is duplicated."),
    Reason.BAD_TRAILING_DELTA: BAD_CALLBACK_RATE,
    Reason.BAD_EXPIRY: Failure(-5040, "The goodTillDate timestamp must be in the future."),
    Reason.TOO_MANY_ORDERS: Failure(-2025, "Reach max open order limit."),
    Reason.INSUFFICIENT_MARGIN: _NO_MARGIN,
    Reason.POSITION_LIMIT: Failure(
        -2027, "Exceeded the maximum allowable position at current leverage."
    ),
    Reason.PAST_BANKRUPTCY: Failure(-2010, "The price is past the position's bankruptcy price."),
    Reason.STALE_INDEX: Failure(
        -4087, "The index price is stale: only orders that reduce a position are taken."
    ),
    Reason.RISK_BEHIND: Failure(
        -4087, "Risk checks are behind: only orders that reduce a position are taken."
    ),
    Reason.BAD_LEVERAGE: Failure(-4028, "Leverage is not valid."),
    Reason.HAS_ORDERS: Failure(-4047, "Margin type cannot be changed if there exists open orders."),
    Reason.HAS_POSITION: Failure(-4048, "Margin type cannot be changed if there exists position."),
    Reason.NOT_ISOLATED: Failure(-4049, "Add margin only support for isolated position."),
    Reason.NO_POSITION: Failure(-4054, "Cannot add position margin: position is 0."),
    Reason.UNBACKED: TRANSFER_BALANCE._replace(
        message="Asset transfer failed: unpaid deficits have drained the futures wallets."
    ),
    **{
        reason: Failure(_DESK_CODES.get(reason, -4087), refusal.message)
        for reason, refusal in DESK_REFUSALS.items()
    },
}
