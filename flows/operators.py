"""Runs one of the engine's state machines as a Bytewax operator, or a function as a sink."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import bytewax.operators as op
from bytewax.operators import KeyedStream, StatefulBatchLogic
from bytewax.outputs import DynamicSink, StatelessSinkPartition

In = TypeVar("In")
In_contra = TypeVar("In_contra", contravariant=True)
Out = TypeVar("Out")


class Machine(Protocol[In_contra, Out]):
    def process(self, item: In_contra, /) -> list[Out]: ...

    def snapshot(self) -> bytes: ...


class _Logic(StatefulBatchLogic[In, Out, bytes]):
    def __init__(self, machine: Machine[In, Out], snapshots: bool) -> None:
        self._machine = machine
        self._snapshots = snapshots

    def on_batch(self, values: list[In]) -> tuple[list[Out], bool]:
        return [out for value in values for out in self._machine.process(value)], self.RETAIN

    def snapshot(self) -> bytes:
        # Bytewax asks even when it has nowhere to keep the answer.
        return self._machine.snapshot() if self._snapshots else b""


def stateful(
    step_id: str,
    up: KeyedStream[In],
    resume: Callable[[bytes | None], Machine[In, Out]],
    *,
    snapshots: bool,
) -> KeyedStream[Out]:
    """One machine for each key, made by `resume` from its snapshot or from nothing."""
    return op.stateful_batch(step_id, up, lambda state: _Logic(resume(state), snapshots))


@dataclass
class Calling(DynamicSink[In], StatelessSinkPartition[In]):
    """A sink that hands each batch of items to a function. No snapshot passes before it returns."""

    write: Callable[[list[In]], None]

    def build(self, step_id: str, worker_index: int, worker_count: int) -> Self:
        return self

    def write_batch(self, items: list[In]) -> None:
        self.write(items)
