"""Refusals, in Hyperliquid's words wherever it has any. Clients match on them."""

from engine.admission.signers import KEPT_NONCES, MAX_AGENTS
from schemas.codes import Reason, names
from sinks.desk_refusals import DESK_REFUSALS

MAINNET = "Mainnet signatures are not accepted. Sign as for the testnet."

_NAMES = names(Reason)
_WORDS = {
    Reason.UNKNOWN_ORDER: "Order was never placed, already canceled, or filled.",
    Reason.WOULD_TAKE: "Post only order would have immediately matched, bbo was {bbo}.",
    Reason.NO_LIQUIDITY: "Order could not immediately match against any resting orders.",
    Reason.PRICE_BAND: "Order price too far from oracle",
    Reason.WOULD_TRIGGER: "Invalid TP/SL price.",
    Reason.BAD_STOP_PRICE: "Invalid TP/SL price.",
    Reason.NOTHING_TO_REDUCE: "Reduce only order would increase position.",
    Reason.UNKNOWN_MARKET: "Invalid asset.",
    Reason.BAD_PRICE: "Order has invalid price.",
    Reason.BAD_QUANTITY: "Order has invalid size.",
    Reason.NOTIONAL_TOO_SMALL: "Order must have minimum value of ${minimum}.",
    Reason.NOTIONAL_TOO_LARGE: "Order value too large.",
    Reason.DUPLICATE_CLIENT_ID: "Another order has had this cloid.",
    Reason.TOO_MANY_ORDERS: "Too many open orders.",
    Reason.ACCOUNT_FROZEN: "The account is frozen.",
    Reason.MARKET_CLOSED: "Trading is halted.",
    Reason.INSUFFICIENT_MARGIN: "Insufficient margin to place order.",
    Reason.POSITION_LIMIT: (
        "Order would cause position to exceed margin tier limit at current leverage"
    ),
    Reason.BAD_LEVERAGE: "Invalid leverage value",
    Reason.HAS_POSITION: "Cannot switch leverage type with open position.",
    Reason.HAS_ORDERS: "Cannot switch leverage type with open orders.",
    Reason.UNKNOWN_KEY: "User or API Wallet {address} does not exist.",
    Reason.ALREADY_EXISTS: "Cannot use existing user address as agent.",
    Reason.TOO_MANY_AGENTS: f"Too many extra agents. The limit is {MAX_AGENTS}.",
    Reason.NONCE_USED: "Invalid nonce: duplicate nonce",
    Reason.NONCE_OUT_OF_RANGE: (
        "Invalid nonce: it must be from 2 days ago to 1 day ahead, "
        f"and above the lowest of the signer's {KEPT_NONCES} highest"
    ),
    Reason.TOO_LATE: "Action already expired",
    Reason.OUTCOME_UNKNOWN: "The outcome is unknown. Ask before sending the action anew.",
    **{reason: refusal.message for reason, refusal in DESK_REFUSALS.items()},
}


class ActionError(Exception):
    """A refusal that the dialect makes itself. Its text is the answer."""


def words_for(reason: int, **details: str) -> str:
    if reason in _WORDS:
        return _WORDS[reason].format(**details)
    return f"Refused: {_NAMES[reason].replace('_', ' ')}."
