"""The CPU time of each command on an exchange with no history, which is all start-up.

The list is the command line's own. One that needs what is not here, such as a broker or a
withdrawal, is timed up to its refusal, which comes after its imports.
"""

import asyncio
import os
import re
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from typer.main import get_command

from bench.measure import report
from bench.served import serving
from bench.settings import ROUNDS
from sinks.history import History
from tapeline.cli import app
from tapeline.compiled import ROOT
from tapeline.folder import DataFolder

_RESTART_TARGET_S = 3
_COMMAND_TARGET_S = 1
_ADDRESS = "0x" + "12" * 20
# What each parameter is given. NEW is a path that nothing is at yet, and so is any other.
_WORDS = {
    "account": "1", "address": _ADDRESS, "amount": "1", "api_key": "none", "asset": "USDT",
    "base": "LTC", "batch": "1", "chain": "ETH", "client": "ccxt", "config": "EMPTY",
    "data": "DATA", "funds": "USDT=1", "key": "none", "kind": "lose", "name": "NORMAL_MODE",
    "pairs": "hedge_ratio=60%", "price": "100", "query": "SELECT(1)", "quote": "USDT",
    "reason": "none", "role": "viewer", "source": "DATA", "symbol": "BTCUSDT-PERP",
    "terms": "taker_fee=0.001", "withdrawal": "1",
}  # fmt: skip
_OWN_WORDS = {
    "account set": "1 --fee-tier 1 --data DATA",
    "market add": "LTC USDT tick=0.01 lot=0.01 --data DATA",
    "rebuild": "--data STOPPED",
    "restore": "BACKUP --data NEW",
    "run": "core --data NEW",
    "void": "1 --reason none --data STOPPED",
}
# The variables would name a real broker.
_ENVIRONMENT = {name: text for name, text in os.environ.items() if not name.startswith("TAPELINE_")}


def run() -> None:
    with TemporaryDirectory() as scratch:
        new_paths = (Path(scratch) / str(number) for number in count())
        places = {name: next(new_paths) for name in ("DATA", "STOPPED", "BACKUP", "EMPTY")}
        places["EMPTY"].touch()
        _report("serve, new folder", lambda: _serve(next(new_paths)), _RESTART_TARGET_S)
        _report("demo", lambda: _serve(next(new_paths), "demo --past-days 0"), _RESTART_TARGET_S)
        _serve(places["STOPPED"])
        _report("serve again", partial(_serve, places["STOPPED"]), _RESTART_TARGET_S)

        def tapeline(line: str) -> bool:
            words = [next(new_paths) if w == "NEW" else places.get(w, w) for w in line.split()]
            return _is_carried_out(words)

        assert tapeline("backup --data STOPPED BACKUP")
        with serving(folder := DataFolder(places["DATA"]), "--sandbox"):
            _wait_for_history(folder)
            assert tapeline("account create --fund USDT=1000 --data DATA")
            for name, words in [("--version", ""), *_commands(get_command(app))]:
                if name not in ("serve", "demo"):
                    _report(name, partial(tapeline, f"{name} {words}"), _COMMAND_TARGET_S)


def _commands(command: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each one's name, and words for the parameters that it needs."""
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from _commands(inner, f"{name} {word}".strip())
        return
    words = []
    for each in command.params:
        is_option = each.opts[0].startswith("--")
        if each.required or each.name == "data" or not is_option:
            words += [*each.opts[:is_option], _WORDS.get(each.name, "NEW")]
    yield name, _OWN_WORDS.get(name, " ".join(words))


def _serve(root: Path, command: str = "serve --sandbox") -> bool:
    """All of its processes, until history answers and then to their end."""
    name, *options = command.split()
    with serving(DataFolder(root), *options, command=name):
        _wait_for_history(DataFolder(root))
    return True


def _wait_for_history(folder: DataFolder) -> None:
    history, batch = History(folder.clickhouse), folder.commands.last_number()
    asyncio.run(history.rows(tuple[int], "SELECT 1", {}, batch))


def _is_carried_out(words: list[str | Path]) -> bool:
    command = [sys.executable, "-m", "tapeline", *words]
    done = subprocess.run(
        command, cwd=ROOT, env=_ENVIRONMENT, input="", capture_output=True, text=True
    )
    assert not re.search("Usage:|Traceback", done.stderr), done.stderr
    return done.returncode == 0


def _report(name: str, work: Callable[[], bool], target_s: int) -> None:
    times_s, outcomes = zip(*(_cpu_s(work) for _ in range(ROUNDS)), strict=True)
    cpu_s, note = median(times_s), "" if all(outcomes) else "to refusal"
    report(
        "Start-up CPU", name, f"{cpu_s:.2f} s", note, "", f"under {target_s} s", cpu_s < target_s
    )


def _cpu_s(work: Callable[[], bool]) -> tuple[float, bool]:
    """Of the processes that end in it, and what it gave."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    outcome = work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, outcome
