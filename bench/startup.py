"""The CPU time of each command on an exchange with no history, which is all start-up."""

import asyncio
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.measure import report
from bench.served import serving
from bench.settings import ROUNDS
from sinks.history import History
from tapeline.compiled import ROOT
from tapeline.folder import DataFolder

_RESTART_TARGET_S = 3
_COMMAND_TARGET_S = 1


def run() -> None:
    with TemporaryDirectory() as scratch:
        folder = DataFolder(Path(scratch) / "data")
        new_folders = (DataFolder(Path(scratch) / str(number)) for number in range(ROUNDS))
        _report("serve, new folder", lambda: _serve(next(new_folders)), _RESTART_TARGET_S)
        _serve(folder)
        _report("serve again", partial(_serve, folder), _RESTART_TARGET_S)
        data = "--data", str(folder.root)
        commands = {
            "--version": [],
            "account create": data,
            "status": data,
            "sql": [*data, "SELECT 1"],
            "audit": data,
            "replay": [str(folder.root)],
        }
        with serving(folder, "--sandbox"):
            _wait_for_history(folder)
            for name, arguments in commands.items():
                _report(name, partial(_tapeline, *name.split(), *arguments), _COMMAND_TARGET_S)


def _serve(folder: DataFolder) -> None:
    """All of its processes, until history answers and then to their end."""
    with serving(folder, "--sandbox"):
        _wait_for_history(folder)


def _wait_for_history(folder: DataFolder) -> None:
    history, batch = History(folder.clickhouse), folder.commands.last_number()
    asyncio.run(history.rows(tuple[int], "SELECT 1", {}, batch))


def _tapeline(*arguments: str) -> None:
    command = [sys.executable, "-m", "tapeline", *arguments]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def _report(name: str, work: Callable[[], None], target_s: int) -> None:
    cpu_s = median(_cpu_s(work) for _ in range(ROUNDS))
    report("Start-up CPU", name, f"{cpu_s:.2f} s", "", "", f"under {target_s} s", cpu_s < target_s)


def _cpu_s(work: Callable[[], None]) -> float:
    """Of the processes that end in it."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
