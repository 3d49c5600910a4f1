"""Sequencers and cores as processes on a broker, to be killed and paused."""

import asyncio
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import uvloop

from flows.core import run_core
from flows.live import LiveExchange
from flows.running import ALONE, Cluster
from streams.broker import Broker
from streams.kafka_log import KafkaLog

_SPAWN = multiprocessing.get_context("spawn")
_DEADLINE_S = 60


def logs_on(broker: Broker) -> tuple[KafkaLog, KafkaLog]:
    return KafkaLog(broker, "commands", durable=True), KafkaLog(broker, "events", durable=False)


def wait_until(is_so: Callable[[], object]) -> float:
    """The seconds that it took."""
    start = time.monotonic()
    while not is_so():
        if time.monotonic() > start + _DEADLINE_S:
            raise TimeoutError(f"waited {_DEADLINE_S} s in vain")
        time.sleep(0.005)
    return time.monotonic() - start


class Flag:
    """Shared with a child. It has no lock, which a killed process might take with it."""

    def __init__(self) -> None:
        self._cell = _SPAWN.RawValue("b", 0)

    def set(self) -> None:
        self._cell.value = 1

    def is_set(self) -> bool:
        return bool(self._cell.value)


class Role:
    """`is_up` is set once it follows its log, and `is_ready` once a sequencer takes requests."""

    def __init__(self, target: Callable[..., None], *arguments: object) -> None:
        self.is_up, self.is_ready = Flag(), Flag()
        self.process = _SPAWN.Process(target=target, args=(self.is_up, self.is_ready, *arguments))
        self.process.start()

    def send(self, number: signal.Signals) -> None:
        os.kill(self.process.pid, number)


@contextmanager
def roles() -> Iterator[Callable[..., Role]]:
    """Gives a function that starts a `Role`. All are killed at the end."""
    started: list[Role] = []

    def start(target: Callable[..., None], *arguments: object) -> Role:
        started.append(Role(target, *arguments))
        return started[-1]

    try:
        yield start
    finally:
        for role in started:
            role.process.kill()
            role.process.join()


def core(is_up: Flag, _: Flag, broker: Broker, folder: Path, cluster: Cluster = ALONE) -> None:
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))

    def stop() -> bool:
        is_up.set()
        return bool(signals)

    run_core(*logs_on(broker), folder, stop=stop, standby=True, cluster=cluster)


def sequencer(is_up: Flag, is_ready: Flag, broker: Broker, checkpoint: Path) -> None:
    async def run() -> None:
        stop = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        exchange = LiveExchange(*logs_on(broker), checkpoint, standby=True)
        exchange.listen(lambda *_: (is_ready if exchange.is_ready else is_up).set())
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(exchange.run())
            await stop.wait()
            await exchange.hand_over()
            running.cancel()

    uvloop.run(run())
