"""The exposure and hedge operator. Like all risk it only nominates, and admission looks again."""

from typing import Final, final

from engine.desk.exposure import Exposure
from engine.desk.review import next_review
from schemas.codes import House, Reason
from schemas.desk_notes import Rehedge, ReviewDesk
from schemas.notes import Alert
from schemas.specs import HOUR_US

INTERVAL_US: Final = 1_000_000  # Between reviews, and between tries of one hedge.
_WARNINGS: Final = {
    Reason.LOSS_LIMIT: "the house has passed its hourly or daily loss limit",
    Reason.RESERVE_LOW: "the risk reserve is below its minimum",
    Reason.EXPOSURE_LIMIT: "exposure is past its limit",
}
_ACCOUNT_NAMES: Final = {House.ROUTED: "trading", House.HEDGE: "hedge"}


@final
class DeskWatch:
    """Whatever it sent that was lost is due again, so it has nothing to save."""

    def __init__(self, exposure: Exposure) -> None:
        self._exposure: Final = exposure
        self._reviewed_us = -INTERVAL_US
        self._tried_us: Final[dict[tuple[int, int], int]] = {}  # By house and market.
        self._alerted_hours: Final[dict[str, int]] = {}

    def nominations(self, now_us: int) -> list[Rehedge | ReviewDesk]:
        exposure = self._exposure
        notes: list[Rehedge | ReviewDesk] = []
        for market in exposure.desk.markets:
            for house in _ACCOUNT_NAMES:
                tried_us = self._tried_us.get((house, market), -INTERVAL_US)
                if now_us - tried_us >= INTERVAL_US and exposure.wanted_lots(house, market, now_us):
                    self._tried_us[house, market] = now_us
                    notes.append(Rehedge(house, market))
        if exposure.desk.markets and now_us - self._reviewed_us >= INTERVAL_US:
            self._reviewed_us = now_us
            review = ReviewDesk(exposure.profit_units(), exposure.largest_units())
            if self._is_news(review, now_us):
                notes.append(review)
        return notes

    def alerts(self, now_us: int) -> list[Alert]:
        """Each comes once an hour, for as long as its cause lasts."""
        desk, hour = self._exposure.desk, now_us // HOUR_US
        causes: dict[str, str] = {}
        if desk.review.reason:
            causes[f"rule {desk.review.reason}"] = (
                f"{_WARNINGS[desk.review.reason]}, so new risk goes to the venue"
            )
        for house, name in _ACCOUNT_NAMES.items():
            if house in desk.balances and not desk.has_margin(house, now_us):
                causes[name] = (
                    f"the {name} account's margin is low or unknown: it takes no new risk"
                )
        due = [key for key in causes if self._alerted_hours.get(key) != hour]
        for key in due:
            self._alerted_hours[key] = hour
        return [Alert("desk", f"{key}:{hour}", causes[key]) for key in due]

    def _is_news(self, given: ReviewDesk, now_us: int) -> bool:
        last, review = self._exposure.desk.review, next_review(given, self._exposure, now_us)
        return (
            now_us // HOUR_US != last.time_us // HOUR_US
            or review.reason != last.reason
            or review.profit_units != last.profit_units
        )
