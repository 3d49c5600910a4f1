"""The exchange's reasons in FIX's codes, and in words."""

from schemas.codes import Reason, names

# The others, such as those of custody, never concern an order. Their names serve as their texts.
_EXPLANATIONS = {
    Reason.UNKNOWN_ORDER: "no open order has that id",
    Reason.WOULD_TAKE: "a post-only order would have traded at once",
    Reason.NO_LIQUIDITY: "there was not enough to trade with at that price",
    Reason.BUDGET_SPENT: "the funds held for the market order ran out",
    Reason.SELF_TRADE: "it met an order of its own trade group",
    Reason.PRICE_BAND: "the price is outside the market's band",
    Reason.WOULD_TRIGGER: "the market has already reached the stop price",
    Reason.OTHER_LEG: "the other order of its pair traded or ended",
    Reason.IN_AUCTION: "an auction takes only limit orders and stops",
    Reason.CANCEL_RESTRICTED: "the order is not in the state that the cancel asked for",
    Reason.NOT_A_REDUCTION: "the new quantity must be above what has filled, and below the old",
    Reason.NOTHING_TO_REDUCE: "there is no position for a reduce-only order to reduce",
    Reason.TIME_UP: "its ExpireTime has come",
    Reason.CANCEL_TIMER: "the account's cancel timer ran out",
    Reason.BY_OPERATOR: "an operator cancelled it",
    Reason.LIQUIDATING: "the account is being liquidated",
    Reason.UNKNOWN_MARKET: "no market has that Symbol",
    Reason.BAD_PRICE: "the price must be a multiple of the tick, above 0 and in range",
    Reason.BAD_QUANTITY: "the quantity must be a multiple of the lot, above 0 and in range",
    Reason.BAD_CLIENT_ID: "a ClOrdID is 1 to 36 printable ASCII characters",
    Reason.NOTIONAL_TOO_SMALL: "the order's value is below the market's minimum",
    Reason.NOTIONAL_TOO_LARGE: "the order's value is above the market's maximum",
    Reason.INSUFFICIENT_FUNDS: "the account has too little available",
    Reason.DUPLICATE_CLIENT_ID: "another order has that ClOrdID",
    Reason.TOO_MANY_WAITING: "too many of the account's requests are waiting",
    Reason.BAD_TERMS: "these terms do not go together, or this market does not take them",
    Reason.BAD_STOP_PRICE: "StopPx must be a multiple of the tick, above 0 and in range",
    Reason.BAD_DISPLAY_QUANTITY: "MaxFloor must be whole lots, 1% to 100% of an order that rests",
    Reason.BAD_EXPIRY: "ExpireTime must be in the future, on an order that can wait",
    Reason.NO_REFERENCE_PRICE: "the market has no price yet to value the order by",
    Reason.TOO_MANY_ORDERS: "the account has as many open orders as this market allows",
    Reason.ACCOUNT_FROZEN: "the account is frozen",
    Reason.MARKET_CLOSED: "the market does not take this request in its present phase",
    Reason.INSUFFICIENT_MARGIN: "the futures wallet has too little margin",
    Reason.POSITION_LIMIT: "the position would be too large for its leverage",
    Reason.PAST_BANKRUPTCY: "closing at that price would lose more than the margin",
    Reason.STALE_INDEX: "the index price is stale, so positions can only be reduced",
    Reason.RISK_BEHIND: "risk checks are behind, so positions can only be reduced",
    Reason.STALE_QUOTE: "the dealer has no fresh price",
    Reason.AT_VENUE: "the order or its position is at the venue",
    Reason.VENUE_FAILED: "the venue did not take the order",
    Reason.NOT_READY: "the exchange is not taking requests, and nothing was done",
    Reason.OVERLOADED: "the exchange is overloaded, and nothing was done",
    Reason.OUTCOME_UNKNOWN: "it may have been carried out, and if so its report will follow",
} | dict.fromkeys(
    range(Reason.VENUE_BUSY, Reason.RESERVE_LOW + 1), "the dealer cannot take this order now"
)
# The house's own limits are not for its customers to map.
_PRIVATE = range(Reason.VENUE_BUSY, Reason.RESERVE_LOW + 1)

TEXTS = {
    reason: f"{'dealer_unavailable' if reason in _PRIVATE else name}: "
    + _EXPLANATIONS.get(reason, name.replace("_", " "))
    for reason, name in names(Reason).items()
}

OTHER = 99
ORD_REJ_REASONS = {
    Reason.UNKNOWN_MARKET: 1,
    Reason.MARKET_CLOSED: 2,
    Reason.INSUFFICIENT_FUNDS: 3,
    Reason.INSUFFICIENT_MARGIN: 3,
    Reason.POSITION_LIMIT: 3,
    Reason.NOTIONAL_TOO_LARGE: 3,
    Reason.TOO_MANY_ORDERS: 3,
    Reason.UNKNOWN_ORDER: 5,
    Reason.DUPLICATE_CLIENT_ID: 6,
    Reason.BAD_TERMS: 11,
    Reason.BAD_QUANTITY: 13,
    Reason.NOTIONAL_TOO_SMALL: 13,
}
TOO_LATE_TO_CANCEL = 0
CXL_REJ_REASONS = {Reason.UNKNOWN_ORDER: 1, Reason.DUPLICATE_CLIENT_ID: 6}
