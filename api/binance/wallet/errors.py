"""The wallet's errors. The codes are Binance's, and the texts name the cause."""

from api.binance.errors import BY_REASON, Failure
from engine.custody.checks import MAX_OPEN_WITHDRAWALS
from schemas.codes import Reason

UNKNOWN_COIN = Failure(-4018, "There is no such coin.")
NO_NETWORK = Failure(-4019, "{} is not on that network. Its networks are: {}.")
BAD_ADDRESS = Failure(-4007, "The address is not valid on {}: {}.")
NOT_ENROLLED = Failure(-4013, "Two-factor authentication (TOTP) is not enrolled.")

# Reasons that an order has too, where they read otherwise. The blanks are the token's terms.
OF_WITHDRAWAL = {
    Reason.INSUFFICIENT_FUNDS: BY_REASON[Reason.INSUFFICIENT_FUNDS]._replace(code=-4026),
    Reason.NOTIONAL_TOO_SMALL: Failure(-4022, "The least that can be withdrawn is {0}."),
    Reason.BAD_QUANTITY: Failure(-4021, "The amount is too large, or is no multiple of {1}."),
    Reason.DAILY_LIMIT: Failure(-4023, "That would pass this account's limit of {2} a UTC day."),
    Reason.TOO_MANY_ORDERS: Failure(
        -4015, f"An account may have {MAX_OPEN_WITHDRAWALS} withdrawals under way."
    ),
    Reason.ACCOUNT_FROZEN: Failure(-4015, "This account is frozen."),
    Reason.LIQUIDATING: Failure(-4015, "This account is being liquidated."),
    Reason.DUPLICATE_CLIENT_ID: Failure(-4000, "That withdrawOrderId was used for other terms."),
}
