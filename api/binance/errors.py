"""Binance's error codes. Bots match on the texts too, so those are Binance's where it has one."""

from typing import NamedTuple

from schemas.codes import Reason


class Failure(NamedTuple):
    code: int
    message: str
    status: int = 400
    retry_after_s: int = 0
    data: object = None

    def about(self, *subjects: object) -> "Failure":
        """With the blanks in the message filled in."""
        return self._replace(message=self.message.format(*subjects))

    def as_json(self) -> dict[str, object]:
        error: dict[str, object] = {"code": self.code, "msg": self.message}
        return error if self.data is None else error | {"data": self.data}


class BinanceError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


BAD_INTERVAL = Failure(-1120, "Invalid interval.")
OTHER_STATUS = Failure(-1220, "The symbol's status does not match the requested symbolStatus.")
HISTORY_UNAVAILABLE = Failure(-1001, "History is not available just now. Please try again.", 503)
UNSUPPORTED_CALL = Failure(-1020, "This operation is not supported.", 404)
UNSUPPORTED_PARAMETER = Failure(-1020, "Parameter '{}' is not supported.")
TOO_MUCH_WEIGHT = Failure(
    -1003,
    "Too much request weight used; current limit is {} request weight per 1 MINUTE. "
    "Please use WebSocket Streams for live updates to avoid polling the API.",
    429,
)
TOO_MANY_ORDERS = Failure(
    -1015, "Too many new orders; current limit is {} orders per 10 SECOND.", 429
)
TOO_MANY_GUESSES = Failure(-4005, "Too many wrong TOTP codes; the limit is {} per 15 MINUTE.", 429)
TOO_LATE = Failure(-1021, "Timestamp for this request is outside of the recvWindow.")
TOO_EARLY = Failure(-1021, "Timestamp for this request was 1000ms ahead of the server's time.")
BAD_SIGNATURE = Failure(-1022, "Signature for this request is not valid.")
ILLEGAL_CHARACTERS = Failure(
    -1100, "Illegal characters found in parameter '{}'; legal range is '{}'."
)
DUPLICATE_PARAMETER = Failure(-1101, "Duplicate values for a parameter detected.")
TOO_LARGE = Failure(-1101, "{}", 413)
MISSING = Failure(-1102, "Mandatory parameter '{}' was not sent, was empty/null, or malformed.")
MISSING_BOTH = Failure(-1102, "Param '{}' or '{}' must be sent, but both were empty/null!")
ABOVE_LIMIT = Failure(-1102, "'{}' contains unexpected value. Cannot be greater than {}.")
NOT_REQUIRED = Failure(-1106, "Parameter '{}' sent when not required.")
TOO_PRECISE = Failure(-1111, "Parameter '{}' has too much precision.")
BAD_TIME_IN_FORCE = Failure(-1115, "Invalid timeInForce.")
BAD_ORDER_TYPE = Failure(-1116, "Invalid orderType.")
BAD_SIDE = Failure(-1117, "Invalid side.")
BAD_COMBINATION = Failure(-1128, "Combination of optional parameters invalid.")
BAD_VALUE = Failure(-1130, "Data sent for parameter '{}' is not valid.")
BAD_RESTRICTION = Failure(-1145, "Invalid cancelRestrictions")
BUY_LIMIT_ABOVE = Failure(-1165, "A limit order in a buy OCO must be below.")
SELL_LIMIT_BELOW = Failure(-1166, "A limit order in a sell OCO must be above.")
BOTH_LEGS_LIMIT = Failure(-1168, "At least one OCO order must be contingent.")
CANCEL_UNKNOWN_LIST = Failure(-2011, "Unknown order list sent.")
NO_SUCH_LIST = Failure(-2013, "Order list does not exist.")
NO_SUCH_ORDER = Failure(-2013, "Order does not exist.")
BAD_KEY_FORMAT = Failure(-2014, "API-key format invalid.", 401)
BAD_KEY = Failure(-2015, "Invalid API-key, IP, or permissions for action.", 401)
REPLACE_PARTLY_FAILED = Failure(-2021, "Order cancel-replace partially failed.", 409)
REPLACE_FAILED = Failure(-2022, "Order cancel-replace failed.")
AMEND_UNKNOWN = Failure(-2038, "Unknown order sent.")
AMEND_INCREASE = Failure(-2038, "Order amend (quantity increase) is not supported.")
AMEND_NO_CHANGE = Failure(-2038, "The requested action would change no state; rejecting")
WRONG_CLIENT_ID = Failure(-2039, "Client order ID is not correct for this order ID.")

# Every reason that a trader's request can fail for.
BY_REASON = {
    Reason.UNKNOWN_ORDER: Failure(-2011, "Unknown order sent."),
    Reason.WOULD_TAKE: Failure(-2010, "Order would immediately match and take."),
    Reason.NO_LIQUIDITY: Failure(
        -2010, "Order book liquidity is less than symbol minimum quantity."
    ),
    Reason.PRICE_BAND: Failure(-1013, "Filter failure: PERCENT_PRICE_BY_SIDE"),
    Reason.WOULD_TRIGGER: Failure(-2010, "Order would trigger immediately."),
    Reason.IN_AUCTION: Failure(
        -2010, "The market is in an auction, and takes only LIMIT GTC orders and stops."
    ),
    Reason.CANCEL_RESTRICTED: Failure(-2011, "Order was not canceled due to cancel restrictions."),
    Reason.NOT_A_REDUCTION: Failure(-2038, "The new quantity must be above what has filled."),
    Reason.UNKNOWN_ACCOUNT: BAD_KEY,
    Reason.UNKNOWN_MARKET: Failure(-1121, "Invalid symbol."),
    Reason.BAD_PRICE: Failure(-1013, "Filter failure: PRICE_FILTER"),
    Reason.BAD_QUANTITY: Failure(-1013, "Filter failure: LOT_SIZE"),
    Reason.BAD_CLIENT_ID: BAD_VALUE.about("newClientOrderId"),
    Reason.NOTIONAL_TOO_SMALL: Failure(-1013, "Filter failure: NOTIONAL"),
    Reason.NOTIONAL_TOO_LARGE: Failure(-1013, "Filter failure: NOTIONAL"),
    Reason.INSUFFICIENT_FUNDS: Failure(
        -2010, "Account has insufficient balance for requested action."
    ),
    Reason.DUPLICATE_CLIENT_ID: Failure(-2010, "Duplicate order sent."),
    Reason.TOO_MANY_WAITING: Failure(-1003, "Too many requests queued.", 429, retry_after_s=1),
    Reason.NOT_ALLOWED: Failure(-2010, "This action is disabled on this account."),
    Reason.BAD_TERMS: Failure(-1014, "Unsupported order combination."),
    Reason.BAD_STOP_PRICE: Failure(-1013, "Filter failure: PRICE_FILTER"),
    Reason.BAD_TRAILING_DELTA: Failure(-1013, "Filter failure: TRAILING_DELTA"),
    Reason.BAD_DISPLAY_QUANTITY: Failure(-1013, "Filter failure: ICEBERG_PARTS"),
    Reason.BAD_EXPIRY: BAD_VALUE.about("goodTillDate"),
    Reason.BAD_PAIR: Failure(
        -2010, "The relationship of the prices for the orders is not correct."
    ),
    Reason.NO_REFERENCE_PRICE: Failure(
        -2010, "The market has no last price for this stop to trail."
    ),
    Reason.TOO_MANY_ORDERS: Failure(-1013, "Filter failure: MAX_NUM_ORDERS"),
    Reason.ACCOUNT_FROZEN: Failure(-2010, "This account may not place or cancel orders."),
    Reason.MARKET_CLOSED: Failure(-2010, "Market is closed."),
    Reason.UNKNOWN_CHAIN: Failure(-4019, "The coin is not on that network."),
    Reason.BAD_ADDRESS: Failure(
        -4033, "That address is the exchange's own, or a token's contract."
    ),
    Reason.ADDRESS_BLOCKED: Failure(-4034, "Withdrawals to that address are blocked."),
    Reason.BAD_SECOND_FACTOR: Failure(-4046, "The TOTP code is wrong, or has been used."),
    Reason.WITHDRAWALS_PAUSED: Failure(-4019, "Withdrawals are paused."),
    Reason.IN_DEBT: Failure(-4015, "This account is in debt, as a deposit was reversed."),
    Reason.UNKNOWN_WITHDRAWAL: Failure(-4029, "This account has no such withdrawal under way."),
    Reason.ALREADY_SIGNED: Failure(-4031, "The withdrawal is signed, so it cannot be cancelled."),
    Reason.NOT_READY: Failure(
        -1001, "Internal error; unable to process your request. Please try again.", 503
    ),
    Reason.OVERLOADED: Failure(
        -1008,
        "Server is currently overloaded with other requests. Please try again in a few minutes.",
        503,
    ),
    Reason.OUTCOME_UNKNOWN: Failure(
        -1007,
        "Timeout waiting for response from backend server. "
        "Send status unknown; execution status unknown.",
        504,
    ),
}
