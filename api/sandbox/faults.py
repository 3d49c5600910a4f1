"""The faults in force, and which of them strikes a call. They last until the gateway stops."""

from random import Random
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from api.admin.fields import Terms
from api.keys import key_id_of
from engine.admission.registry import Registry

MAX_FAULTS = 100
MAX_DELAY_MS = 60_000

Transport = Literal["rest", "websocket"]


class Fault(Terms):
    kind: Literal["delay", "lose", "disconnect"] = Field(
        description="The call is carried out late, or with no answer, or not at all"
    )
    delay_ms: Annotated[int, Field(ge=1, le=MAX_DELAY_MS)] | None = None
    probability: Annotated[float, Field(gt=0, le=1)] = 1
    calls: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="How many more it strikes; if left out, there is no end"
    )
    transport: Transport | None = None
    account: int | None = None
    orders_only: bool = Field(default=False, description="Just calls that place, change or cancel")

    @model_validator(mode="after")
    def _check_delay(self) -> Self:
        if (self.kind == "delay") != (self.delay_ms is not None):
            raise ValueError("a delay needs delay_ms, and no other fault takes it")
        return self


class Faults:
    def __init__(self, registry: Registry) -> None:
        self.in_force: list[Fault] = []
        self._registry = registry
        self._random = Random()

    def strike(self, transport: Transport, api_key: str, *, is_order: bool) -> Fault | None:
        """The oldest fault that covers this call and comes up, which is then counted."""
        key = self._registry.keys.get(key_id_of(api_key))
        for at, fault in enumerate(self.in_force):
            if (
                fault.transport in (None, transport)
                and fault.account in (None, key and key.account)
                and (is_order or not fault.orders_only)
                and self._random.random() < fault.probability
            ):
                if fault.calls == 1:
                    del self.in_force[at]
                elif fault.calls:
                    self.in_force[at] = fault.model_copy(update={"calls": fault.calls - 1})
                return fault
        return None
