"""Moving money once for each `Idempotency-Key`, however often the call is sent."""

from typing import Annotated

from fastapi import Header
from msgspec.structs import replace
from starlette.exceptions import HTTPException

from api.admin.guard import Operator
from api.service import RefusedError
from engine.admission.request import change_collateral, operate
from schemas.codes import Reason
from schemas.notes import MoveFunds
from schemas.perpetual_notes import FundInsurance

IdempotencyKey = Annotated[str | None, Header(pattern="^[!-~]{1,64}$")]


def earlier_move(operator: Operator, key: str | None, step: int = 0) -> MoveFunds | None:
    return operator.view.registry.moves.get(_logged_key(key, step))


async def move_once(operator: Operator, note: MoveFunds, key: str | None, step: int = 0) -> None:
    """A call that takes several steps numbers them, so that a repeat finishes what is left."""
    note = replace(note, operator=operator.name, idempotency_key=_logged_key(key, step))
    request = change_collateral(note) if isinstance(note, FundInsurance) else operate(note)
    try:
        await operator.admin.service.execute(request)
    except RefusedError as error:
        first = earlier_move(operator, key, step)
        if error.reason != Reason.ALREADY_EXISTS or first is None:
            raise
        if replace(first, operator=operator.name) != note:
            raise HTTPException(409, "that idempotency key was used with other terms") from None


def _logged_key(key: str | None, step: int) -> str:
    return f"{key} {step}" if key else ""
