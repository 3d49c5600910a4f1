"""The actions that change an account: its collateral, its agents and its cancel timer."""

import re
from typing import NoReturn

from api.hyperliquid import actions
from api.hyperliquid.errors import ActionError
from api.hyperliquid.signed import Signed
from api.service import RefusedError
from engine.admission.note_checks import MAX_COUNTDOWN_US
from engine.admission.request import change_collateral, operate, set_cancel_timer
from monitoring.clock import now_us
from schemas.amounts import MAX_UNITS, parse_units
from schemas.codes import Reason
from schemas.notes import AddSigner
from schemas.perpetual_notes import AdjustMargin, ConfigurePosition, Transfer
from schemas.specs import DAY_US, Asset

MAX_AGENT_NAME_LENGTH = 16
MAX_AGENT_DAYS = 180
_MIN_COUNTDOWN_US = 5_000_000
_AGENT_NAME = re.compile(r"(.*?)(?: ?valid_until (\d{1,16}))?", re.ASCII | re.DOTALL)


async def noop(signed: Signed, action: actions.Noop) -> None:
    await signed.use_nonce()


async def schedule_cancel(signed: Signed, action: actions.ScheduleCancel) -> None:
    countdown_us = 0
    if action.time is not None:
        countdown_us = action.time * 1000 - now_us()
        if countdown_us < _MIN_COUNTDOWN_US:
            raise ActionError(
                "Scheduled cancel time too early, must be at least 5 seconds from now."
            )
        if countdown_us > MAX_COUNTDOWN_US:
            raise ActionError("Scheduled cancel time too late, must be within 24 hours.")
    await signed.execute(set_cancel_timer(signed.account, 0, countdown_us))


async def update_leverage(signed: Signed, action: actions.UpdateLeverage) -> None:
    market = signed.market(action.asset)
    is_same = signed.service.position(signed.account, market).is_isolated != action.is_cross
    is_isolated = None if is_same else not action.is_cross
    note = ConfigurePosition(signed.account, market.id, action.leverage, is_isolated)
    await signed.execute(change_collateral(note))


async def update_isolated_margin(signed: Signed, action: actions.UpdateIsolatedMargin) -> None:
    market = signed.market(action.asset)
    units = _amount_units(f"{abs(action.ntli)}e-6", market.spec.quote)
    note = AdjustMargin(signed.account, market.id, units if action.ntli > 0 else -units)
    await _pay(signed, note, "Insufficient margin to update the position.")


async def transfer(signed: Signed, action: actions.UsdClassTransfer) -> None:
    asset = signed.market(0).spec.quote
    units = _amount_units(action.amount, asset)
    note = Transfer(signed.account, asset.id, units if action.to_perp else -units)
    await _pay(signed, note, "Insufficient balance for token transfer")


async def approve_agent(signed: Signed, action: actions.ApproveAgent) -> None:
    if not signed.context.sandbox:
        raise ActionError("Only keys that this exchange issued may sign. Ask it for an agent.")
    if signed.service.view.registry.accounts[signed.account].frozen:
        raise RefusedError(Reason.ACCOUNT_FROZEN)
    parts = _AGENT_NAME.fullmatch(action.agent_name or "")
    assert parts is not None
    name, time_us = parts[1], now_us()
    if len(name) > MAX_AGENT_NAME_LENGTH or not name.isprintable():
        raise ActionError(f"An agent's name is up to {MAX_AGENT_NAME_LENGTH} printable characters.")
    latest_us = time_us + MAX_AGENT_DAYS * DAY_US
    expires_us = int(parts[2]) * 1000 if parts[2] else latest_us
    if not time_us < expires_us <= latest_us:
        raise ActionError(f"valid_until must be within the next {MAX_AGENT_DAYS} days.")
    agent = AddSigner(action.agent_address.lower(), signed.account, True, name, expires_us)
    await signed.execute(operate(agent))


async def set_abstraction(
    signed: Signed, action: actions.UserSetAbstraction | actions.AgentSetAbstraction
) -> None:
    if action.abstraction not in ("disabled", "i"):
        raise ActionError("Only the standard account mode is supported.")
    await signed.use_nonce()


async def approve_builder_fee(signed: Signed, action: actions.ApproveBuilderFee) -> NoReturn:
    raise ActionError("Builder fees are not supported.")


async def set_referrer(signed: Signed, action: actions.SetReferrer) -> NoReturn:
    raise ActionError("Referral code not registered")


def _amount_units(text: str, asset: Asset) -> int:
    try:
        units = parse_units(text, asset.scale)
    except ValueError as error:
        raise ActionError(f"Invalid amount: {error}") from None
    if not 0 < units < MAX_UNITS:
        raise ActionError("Invalid amount: it is zero or too large")
    return units


async def _pay(signed: Signed, note: Transfer | AdjustMargin, if_short: str) -> None:
    try:
        await signed.execute(change_collateral(note))
    except RefusedError as error:
        if error.reason in (Reason.INSUFFICIENT_FUNDS, Reason.INSUFFICIENT_MARGIN):
            raise ActionError(if_short) from None
        raise
