"""The notes of perpetuals: marks, funding, collateral and liquidation."""

from schemas.notes import MoveFunds, Note, Operation


class SetMark(Operation, frozen=True):
    """A feed gives the index. Admission works out the rest, from the book and the last of these."""

    market: int
    index_ticks: int
    mark_ticks: int = 0
    time_us: int = 0
    basis_e8: int = 0  # The clamped moving average of (mid - index) / index, in 10^-8.
    premium_sum: int = 0  # Of each premium in 10^-8 times its milliseconds, since the last funding.
    premium_ms: int = 0
    next_funding_us: int = 0
    venue_rate_e8: int | None = None  # A dealer market's feed gives the venue's funding rate too.


class SettleFunding(Note, frozen=True):
    """Only admission writes this, once for each funding time. Longs pay a rate above zero."""

    market: int
    funding_us: int
    rate_e8: int
    next_funding_us: int
    premium_e8: int = 0  # The interval's average.


class Transfer(Note, frozen=True):
    """From an account's spot wallet to its futures wallet or, below zero, back."""

    account: int
    asset: int
    amount_units: int


class FundInsurance(MoveFunds, frozen=True):
    """From an account's spot wallet to the insurance fund."""


class ConfigurePosition(Note, frozen=True):
    """None leaves a setting as it is."""

    account: int
    market: int
    leverage: int | None = None
    is_isolated: bool | None = None


class AdjustMargin(Note, frozen=True):
    """Add to an isolated position's margin or, below zero, take from it."""

    account: int
    market: int
    amount_units: int


class MarginCall(Note, frozen=True):
    """The risk flow's notice that maintenance needs most of what backs some positions."""

    account: int
    asset: int
    market: int = 0  # Of an isolated position, or 0 for all cross positions in the asset.


class Liquidate(Note, frozen=True):
    """The risk flow sends the account. Admission logs one of these for each step that it takes.

    The account is locked from the first until the one that says DONE.
    """

    account: int
    asset: int = 0
    market: int = 0  # As in `MarginCall`.
    step: int = 0
    closing_market: int = 0
    target_lots: int = 0  # What is left of that position if this step fills.
    allowance_units: int = 0  # The part of the insurance fund that is kept for this account.


class Declined(Note, frozen=True):
    """An outcome: the ledger found, on its exact state, that the command could not be done."""

    reason: int


class BadDebt(Note, frozen=True):
    """An outcome: the insurance fund could not cover this much of a deficit."""

    account: int
    asset: int
    amount_units: int


PerpetualNote = (
    SetMark
    | SettleFunding
    | Transfer
    | FundInsurance
    | ConfigurePosition
    | AdjustMargin
    | MarginCall
    | Liquidate
    | Declined
    | BadDebt
)
