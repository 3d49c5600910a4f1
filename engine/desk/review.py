"""The desk's own rules: circuit breakers, the reserve's share of profit, and when to stand back."""

from engine.desk.exposure import Exposure
from engine.desk.state import Desk
from schemas.amounts import MILLION
from schemas.codes import Reason
from schemas.desk_notes import ReviewDesk
from schemas.specs import DAY_US, HOUR_US


def next_review(given: ReviewDesk, exposure: Exposure, now_us: int) -> ReviewDesk:
    desk, profit_units = exposure.desk, given.profit_units
    last, settings = desk.review, desk.settings
    is_new_hour = now_us // HOUR_US != last.time_us // HOUR_US
    hour_start_units = last.profit_units if is_new_hour else last.hour_start_units
    is_new_day = now_us // DAY_US != last.time_us // DAY_US
    day_start_units = last.profit_units if is_new_day else last.day_start_units
    until_us = last.tripped_until_us
    if hour_start_units - profit_units > desk.units(settings.hourly_loss):
        until_us = max(until_us, (now_us // HOUR_US + 1) * HOUR_US)
    if day_start_units - profit_units > desk.units(settings.daily_loss):
        until_us = (now_us // DAY_US + 1) * DAY_US
    gained_units = max(0, profit_units - last.rewarded_units) if is_new_hour else 0
    reason = Reason.NONE
    if now_us < until_us:
        reason = Reason.LOSS_LIMIT
    elif exposure.reserve_units(profit_units) < desk.units(settings.min_reserve):
        reason = Reason.RESERVE_LOW
    elif _is_overexposed(desk, given.exposure_units):
        reason = Reason.EXPOSURE_LIMIT
    return ReviewDesk(
        profit_units,
        given.exposure_units,
        time_us=now_us,
        hour_start_units=hour_start_units,
        day_start_units=day_start_units,
        tripped_until_us=until_us,
        rewarded_units=last.rewarded_units + gained_units,
        fed_units=gained_units * settings.reserve_share_ppm // MILLION,
        reason=reason,
        old_mode=desk.mode,
        mode="HL_MODE" if reason else settings.mode,
    )


def _is_overexposed(desk: Desk, exposure_units: int) -> bool:
    """No order can take it past the limit, but a price or another user's close can."""
    was_over = desk.review.reason == Reason.EXPOSURE_LIMIT
    share_ppm = MILLION - (desk.settings.hysteresis_ppm if was_over else 0)
    return exposure_units * MILLION > desk.units(desk.settings.max_exposure) * share_ppm
