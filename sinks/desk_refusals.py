"""The desk's refusals, with the codes that every dialect and topic gives them."""

from typing import NamedTuple

from schemas.codes import Reason


class DeskRefusal(NamedTuple):
    code: str
    explanation: str

    @property
    def message(self) -> str:
        return f"{self.code}: {self.explanation}"


_NOT_ROUTED = "and this order cannot go to the venue."

DESK_REFUSALS = {
    Reason.STALE_QUOTE: DeskRefusal("QUOTE_STALE", "The market has no fresh price from the venue."),
    Reason.AT_VENUE: DeskRefusal(
        "ORDER_AT_VENUE",
        "An order is at the venue, and may still fill. A cancel takes effect on what the venue "
        "leaves of it. Nothing else can change it, or follow it below the venue's minimum.",
    ),
    Reason.VENUE_FAILED: DeskRefusal("VENUE_FAILED", "The venue did not take the order."),
    Reason.VENUE_BUSY: DeskRefusal("VENUE_BUSY", "Too many orders are at the venue. Try again."),
    Reason.VENUE_MARGIN_LOW: DeskRefusal(
        "HL_ACCOUNT_MARGIN_LOW", "The venue takes only orders that reduce a position."
    ),
    Reason.VENUE_ONLY: DeskRefusal(
        "ROUTING_MODE_HL_ONLY", "All orders go to the venue, and this one is below its minimum."
    ),
    Reason.LARGE_ORDER: DeskRefusal(
        "ORDER_TOO_LARGE", f"The house takes only smaller orders, {_NOT_ROUTED}"
    ),
    Reason.EXPOSURE_LIMIT: DeskRefusal(
        "RISK_EXPOSURE_EXCEED", f"The house is at its exposure limit, {_NOT_ROUTED}"
    ),
    Reason.HOURLY_LIMIT: DeskRefusal(
        "HOURLY_LIMIT_EXCEED", f"The house is at its limit for the hour, {_NOT_ROUTED}"
    ),
    Reason.DAILY_LIMIT: DeskRefusal(
        "DAILY_LIMIT_EXCEED", f"The house is at its limit for the day, {_NOT_ROUTED}"
    ),
    Reason.LOSS_LIMIT: DeskRefusal(
        "CIRCUIT_BREAKER_OPEN", f"The house takes no new risk for now, {_NOT_ROUTED}"
    ),
    Reason.RESERVE_LOW: DeskRefusal(
        "RISK_RESERVE_LOW", f"The house's reserve is too low for new risk, {_NOT_ROUTED}"
    ),
}
