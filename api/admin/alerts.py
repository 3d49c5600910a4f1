"""Recent alerts, and the switch that pauses withdrawals."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, StrictBool

from api.admin.fields import Terms
from api.admin.guard import AccountsOperator, AccountsViewer, AnyOperator, Operator
from engine.admission.registry import KEPT_ALERTS
from schemas.notes import MAX_ALERT_LENGTH, SwitchWithdrawals

router = APIRouter()


class ShownAlert(BaseModel):
    time_ms: int
    kind: str
    account: int | None
    symbol: str | None
    message: str
    paused_withdrawals: bool


class Switch(Terms):
    paused: StrictBool
    reason: Annotated[str, Field(max_length=MAX_ALERT_LENGTH, pattern=r"^\P{C}*$")] = ""


class ShownSwitch(Switch):
    operator: str | None  # Null if an alert paused them, or nothing ever has.


@router.get("/alerts")
async def show_alerts(
    operator: AccountsViewer, limit: Annotated[int, Query(ge=1, le=KEPT_ALERTS)] = 100
) -> list[ShownAlert]:
    """The newest first."""
    registry = operator.view.registry
    return [
        ShownAlert(
            time_ms=alert.time_us // 1000,
            kind=alert.kind,
            account=alert.account or None,
            symbol=registry.catalog.markets[alert.market].symbol if alert.market else None,
            message=alert.message,
            paused_withdrawals=alert.pauses_withdrawals,
        )
        for alert in islice(reversed(registry.alerts.values()), limit)
    ]


@router.get("/withdrawals")
async def show_withdrawals(operator: AnyOperator) -> ShownSwitch:
    return _shown(operator)


@router.put("/withdrawals")
async def switch_withdrawals(operator: AccountsOperator, switch: Switch) -> ShownSwitch:
    if not switch.paused:
        operator.check_role(to="resume withdrawals")
    await operator.carry_out(SwitchWithdrawals(switch.paused, switch.reason))
    return _shown(operator)


def _shown(operator: Operator) -> ShownSwitch:
    last = operator.view.registry.withdrawals
    return ShownSwitch(paused=last.paused, reason=last.reason, operator=last.operator or None)
