"""Runs one of the engine's state machines as a Bytewax operator, or a function as a sink."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import bytewax.operators as op
from bytewax.operators import KeyedStream, StatefulBatchLogic
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from zlib_ng import zlib_ng

In = TypeVar("In")
In_contra = TypeVar("In_contra", contravariant=True)
Out = TypeVar("Out")

# Bytewax keeps a snapshot as one SQLite value, of at most 1 GB. A large one is deflated to fit.
_DEFLATED_FROM_BYTES = 128 << 20
_DEFLATE_LEVEL = 2
_Saved = bytes | tuple[bytes]  # In a tuple if deflated.


class Machine(Protocol[In_contra, Out]):
    def process(self, item: In_contra, /) -> list[Out]: ...

    def snapshot(self) -> bytes: ...


class _Logic(StatefulBatchLogic[In, Out, _Saved]):
    def __init__(self, machine: Machine[In, Out], snapshots: bool) -> None:
        self._machine = machine
        self._snapshots = snapshots

    def on_batch(self, values: list[In]) -> tuple[list[Out], bool]:
        return [out for value in values for out in self._machine.process(value)], self.RETAIN

    def snapshot(self) -> _Saved:
        # Bytewax asks even when it has nowhere to keep the answer.
        state = self._machine.snapshot() if self._snapshots else b""
        if len(state) < _DEFLATED_FROM_BYTES:
            return state
        return (zlib_ng.compress(state, _DEFLATE_LEVEL),)


def stateful(
    step_id: str,
    up: KeyedStream[In],
    resume: Callable[[bytes | None], Machine[In, Out]],
    *,
    snapshots: bool,
) -> KeyedStream[Out]:
    """One machine for each key, made by `resume` from its snapshot or from nothing."""

    def build(saved: _Saved | None) -> _Logic[In, Out]:
        state = zlib_ng.decompress(saved[0]) if isinstance(saved, tuple) else saved
        return _Logic(resume(state), snapshots)

    return op.stateful_batch(step_id, up, build)


@dataclass
class Calling(DynamicSink[In], StatelessSinkPartition[In]):
    """A sink that hands each batch of items to a function. No snapshot passes before it returns."""

    write: Callable[[list[In]], None]

    def build(self, step_id: str, worker_index: int, worker_count: int) -> Self:
        return self

    def write_batch(self, items: list[In]) -> None:
        self.write(items)
