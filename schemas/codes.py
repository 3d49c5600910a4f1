"""The small numbers in rows. They are stored in logs, so a number never changes its meaning.

These are plain constants, as an `Enum` look-up costs more than matching an order.
"""

from typing import Final


class Action:
    PLACE: Final = 1
    CANCEL: Final = 2
    REDUCE: Final = 3  # By `quantity_lots`, keeping the order's place in the queue.
    NOTE: Final = 4  # The command is its note.
    AMEND: Final = 5  # Down to a total of `quantity_lots`, keeping the order's place.
    MOVE: Final = 6  # A perpetual order takes a new price and total, and goes to the back.
    RELEASE: Final = 7  # A parked stop has been given its margin, and may trade.


class Side:
    BUY: Final = 0
    SELL: Final = 1


class OrderType:
    LIMIT: Final = 0
    POST_ONLY: Final = 1
    IOC: Final = 2
    FOK: Final = 3
    MARKET: Final = 4


class SelfTrade:
    """What ends when an incoming order meets a resting order of its own trade group."""

    EXPIRE_MAKER: Final = 0
    EXPIRE_TAKER: Final = 1
    EXPIRE_BOTH: Final = 2


class Trigger:
    """What kind of stop an order is. A stop waits outside the book until a trade sets it off."""

    NONE: Final = 0
    STOP_LOSS: Final = 1  # A buy waits for the price to rise to its stop, a sell for it to fall.
    TAKE_PROFIT: Final = 2  # The other way about.


class Flag:
    """Bits of a row's `flags`."""

    UNTRIGGERED: Final = 1  # On an order: a stop that is still waiting.
    ONLY_IF_NEW: Final = 2  # On a cancel.
    ONLY_IF_PARTLY_FILLED: Final = 4  # On a cancel.
    PERPETUAL: Final = 8  # On every order of a perpetual market, as are those below.
    REDUCE_ONLY: Final = 16
    CLOSE_POSITION: Final = 32  # A reduce-only stop for whatever the position is when it fires.
    PARKED: Final = 64  # A stop that has fired, and waits for admission to check its margin.
    LIQUIDATION: Final = 128
    DELEVERAGE: Final = 256  # On both orders of a trade outside the book, and on the trade.
    DEALER: Final = 512  # On every order and trade of a dealer market.


class Phase:
    """What a market takes. Orders that time out, or that an operator cancels, end in any phase."""

    TRADING: Final = 0
    AUCTION: Final = 1  # Limit orders and stops gather, and cross at one price when trading opens.
    CANCEL_ONLY: Final = 2
    HALTED: Final = 3


class Change:
    """What an order event reports."""

    PLACED: Final = 0
    FILLED: Final = 1
    REDUCED: Final = 2
    CANCELED: Final = 3
    EXPIRED: Final = 4
    REJECTED: Final = 5  # The order's only event: it never entered the book.
    UNCHANGED: Final = 6  # A request about the order failed. Only ids and the reason are set.
    TRIGGERED: Final = 7
    MOVED: Final = 8
    RELEASED: Final = 9


class Status:
    """An order is open while its status is below FILLED."""

    NEW: Final = 0
    PARTIALLY_FILLED: Final = 1
    FILLED: Final = 2
    CANCELED: Final = 3
    EXPIRED: Final = 4
    REJECTED: Final = 5


class Purpose:
    """Why a journal line moves money."""

    DEPOSIT: Final = 0
    TRADE: Final = 1
    FEE: Final = 2
    REBATE: Final = 3
    TRANSFER: Final = 4
    MARGIN: Final = 5  # Between a futures wallet and an isolated position.
    PROFIT: Final = 6  # Realised, and paid through the market's settlement account.
    FUNDING: Final = 7
    LIQUIDATION_FEE: Final = 8
    INSURANCE: Final = 9  # The fund makes good a deficit.
    BAD_DEBT: Final = 10  # The part of a deficit that the fund could not.
    SPREAD: Final = 11
    RESERVE: Final = 12  # The reserve's share of the house's profit.
    CUSTODY: Final = 13  # One of the exchange's wallets on a chain gains or loses.
    NETWORK_FEE: Final = 14
    WITHDRAWAL: Final = 15
    REVERSAL: Final = 16  # A chain took back what had been confirmed.
    DEBT: Final = 17  # Collected after that.


class Wallet:
    SPOT: Final = 0
    FUTURES: Final = 1  # One for each asset, behind all cross positions that settle in it.
    ISOLATED: Final = 2  # One for each market.
    DEBT: Final = 3  # Minus what a reversal left the account owing.
    # Those of `House.CUSTODY`, whose spot wallet is the other side of a sandbox's made-up money.
    DEPOSITS: Final = 4  # Customers' addresses, until they are swept.
    HOT: Final = 5
    WARM: Final = 6
    COLD: Final = 7


class Stage:
    """The steps of a withdrawal. Its funds are held until it is confirmed or refunded."""

    RESERVED: Final = 0
    APPROVED: Final = 1  # By one more operator.
    QUEUED: Final = 2
    REJECTED: Final = 3
    SIGNED: Final = 4
    BROADCAST: Final = 5
    UNKNOWN: Final = 6  # The node did not answer.
    CONFIRMED: Final = 7
    FAILED: Final = 8
    REFUNDED: Final = 9
    UNPAID: Final = 10  # A reorganisation took back its confirmation.
    RECALLED: Final = 11  # The same, after it had failed and been refunded.


class Step:
    """The rungs of a liquidation, in order."""

    CANCEL_ORDERS: Final = 0
    LOWER_TIER: Final = 1
    CLOSE_PART: Final = 2
    CLOSE_ALL: Final = 3
    INSURANCE: Final = 4
    DELEVERAGE: Final = 5
    DONE: Final = 6


class House:
    """The exchange's own accounts. Customers count up from 1."""

    CUSTODY: Final = -1  # The other side of every deposit: minus all that the exchange keeps.
    FEES: Final = -2
    SETTLEMENT: Final = -3  # The other side of profit and funding, with a wallet for each market.
    INSURANCE: Final = -4
    BAD_DEBT: Final = -5  # Minus the deficits that nobody has paid.

    # The dealer desk's. These three have positions, and they and the next five a wallet a market.
    DESK: Final = -6  # Faces internal positions.
    ROUTED: Final = (
        -7
    )  # Faces routed positions, and takes the trading account's fills at the venue.
    HEDGE: Final = -8
    TRADING_VENUE: Final = -9  # The venue, as the other side of each of those two accounts.
    HEDGE_VENUE: Final = -10
    SPREAD: Final = -11
    DESK_FUNDING: Final = -12
    DESK_FEES: Final = -13  # Users' fees, less the venue's.
    RESERVE: Final = -14
    DESK_PROFIT: Final = -15  # Minus the profit that has been set aside in the reserve.

    ON_CHAIN: Final = -16  # The house's own share of its wallets, before network fees.
    NETWORK_FEES: Final = -17  # Minus all that it has paid.


VENUE_OF: Final = {House.ROUTED: House.TRADING_VENUE, House.HEDGE: House.HEDGE_VENUE}


class Reason:
    """Why a request was refused or an order ended early. Each protocol maps these to its own."""

    NONE: Final = 0

    # From the matcher.
    UNKNOWN_ORDER: Final = 1
    WOULD_TAKE: Final = 2
    NO_LIQUIDITY: Final = 3
    BUDGET_SPENT: Final = 4
    SELF_TRADE: Final = 5
    PRICE_BAND: Final = 6
    WOULD_TRIGGER: Final = 7
    OTHER_LEG: Final = 8  # The other order of its pair filled, triggered or was rejected.
    IN_AUCTION: Final = 9
    CANCEL_RESTRICTED: Final = 10
    NOT_A_REDUCTION: Final = 11
    NOTHING_TO_REDUCE: Final = 12

    # On cancels that the order's owner did not send.
    TIME_UP: Final = 15
    CANCEL_TIMER: Final = 16
    BY_OPERATOR: Final = 17
    LIQUIDATING: Final = 18  # Also why that account's requests are refused meanwhile.

    # From admission.
    UNKNOWN_ACCOUNT: Final = 20
    UNKNOWN_MARKET: Final = 21
    UNKNOWN_ASSET: Final = 22
    BAD_PRICE: Final = 23
    BAD_QUANTITY: Final = 24
    BAD_CLIENT_ID: Final = 25
    NOTIONAL_TOO_SMALL: Final = 26
    NOTIONAL_TOO_LARGE: Final = 27
    INSUFFICIENT_FUNDS: Final = 28
    DUPLICATE_CLIENT_ID: Final = 29
    TOO_MANY_WAITING: Final = 30
    ALREADY_EXISTS: Final = 31
    ASSET_SCALE_DIFFERS: Final = 32
    SUPPLY_TOO_LARGE: Final = 33
    TOO_MANY_MARKETS: Final = 34
    NOT_ALLOWED: Final = 35
    BAD_TERMS: Final = 36  # An unknown code, or options that do not go together.
    BAD_STOP_PRICE: Final = 37
    BAD_TRAILING_DELTA: Final = 38
    BAD_DISPLAY_QUANTITY: Final = 39
    BAD_EXPIRY: Final = 40
    BAD_PAIR: Final = 41  # The two orders do not make a one-cancels-the-other pair.
    NO_REFERENCE_PRICE: Final = 42
    TOO_MANY_ORDERS: Final = 43
    ACCOUNT_FROZEN: Final = 44
    MARKET_CLOSED: Final = 45
    UNKNOWN_KEY: Final = 46
    REPEAT: Final = 47  # Only in the log: the client was given the first order's answer.
    NONCE_USED: Final = 48
    NONCE_OUT_OF_RANGE: Final = 49  # Too far from now, or below all that are kept.
    TOO_LATE: Final = 50  # The request's own deadline has passed.
    TOO_MANY_AGENTS: Final = 51

    # From admission or the ledger, about perpetuals.
    INSUFFICIENT_MARGIN: Final = 60
    POSITION_LIMIT: Final = 61
    PAST_BANKRUPTCY: Final = 62  # Closing at that price would lose more than the margin.
    STALE_INDEX: Final = 63
    RISK_BEHIND: Final = 64
    BAD_LEVERAGE: Final = 65
    HAS_POSITION: Final = 66
    HAS_ORDERS: Final = 67
    NOT_ISOLATED: Final = 68
    NO_POSITION: Final = 69
    NOT_AT_RISK: Final = 70
    UNBACKED: Final = 71  # Bad debt has left the futures wallets with less than this in all.

    # From the dealer desk. Some say why an order was routed, and refuse it only if it cannot be.
    STALE_QUOTE: Final = 80
    AT_VENUE: Final = 81  # The order is there, or its position is.
    VENUE_FAILED: Final = 82
    VENUE_BUSY: Final = 83
    VENUE_MARGIN_LOW: Final = 84
    VENUE_ONLY: Final = 85
    LARGE_ORDER: Final = 86
    EXPOSURE_LIMIT: Final = 87  # From here on, the house's own limits.
    HOURLY_LIMIT: Final = 88
    DAILY_LIMIT: Final = 89
    LOSS_LIMIT: Final = 90
    RESERVE_LOW: Final = 91

    # From admission, about custody.
    UNKNOWN_CHAIN: Final = 100  # Or the asset is not on it.
    BAD_ADDRESS: Final = 101
    ADDRESS_BLOCKED: Final = 102
    BAD_SECOND_FACTOR: Final = 103
    WITHDRAWALS_PAUSED: Final = 104
    IN_DEBT: Final = 105
    UNKNOWN_WITHDRAWAL: Final = 106
    ALREADY_SIGNED: Final = 107
    SAME_OPERATOR: Final = 108
    MADE_UP_MONEY: Final = 109  # It and a public network never meet in one exchange.

    # From the sequencer. These are the only answers that are not in the log.
    NOT_READY: Final = 250
    OVERLOADED: Final = 251
    OUTCOME_UNKNOWN: Final = 252


def names(codes: type) -> dict[int, str]:
    """Each of a class's codes with its name in lower case: `names(Side)[0] == "buy"`."""
    return {code: name.lower() for name, code in vars(codes).items() if name.isupper()}
