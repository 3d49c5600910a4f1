"""How long a standby takes to carry on, over noida-db's Kafka server."""

import signal
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.measure import report
from bench.settings import ROUNDS
from bench.standbys import core, logs_on, roles, sequencer, wait_until
from tests.brokers import Noida, fresh

_TARGET_S = 3
_SETTLING_S = 1


def run() -> None:
    with TemporaryDirectory() as scratch, Noida(Path(scratch) / "broker") as server:
        trials = [_seconds(server.address, Path(scratch) / str(trial)) for trial in range(ROUNDS)]
    for case in trials[0]:
        seconds = median(trial[case] for trial in trials)
        report("Failover", case, f"{seconds:.2f} s", "", "", "under 3 s", seconds < _TARGET_S)


def _seconds(address: str, folder: Path) -> dict[str, float]:
    """From the signal until a sequencer takes requests, or until a later command has events."""
    broker, seconds = fresh(address), {}
    commands, events = logs_on(broker)
    with roles() as start:
        active_core = start(core, broker, folder / "core")
        active = start(sequencer, broker, folder / "sequencer")
        wait_until(active.is_ready.is_set)
        for case, how in [("killed", signal.SIGKILL), ("switched over", signal.SIGTERM)]:
            standby = start(sequencer, broker, folder / how.name)
            wait_until(standby.is_up.is_set)
            time.sleep(_SETTLING_S)
            active.send(how)
            seconds[f"sequencer {case}"] = wait_until(standby.is_ready.is_set)
            active = standby
        wait_until(start(core, broker, folder / "standby core").is_up.is_set)
        time.sleep(_SETTLING_S)
        number = commands.last_number()
        active_core.send(signal.SIGKILL)
        seconds["core killed"] = wait_until(lambda: events.last_number() > number + 1)
    return seconds
