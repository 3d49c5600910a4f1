"""`tapeline status`"""

import json
import sys
from typing import Any

from typer import Exit

from tapeline.commands.common import AsJson, Data, Url, call

_EXIT_CODES = {"ok": 0, "degraded": 1, "down": 2}
_EXIT_UNKNOWN = 3
_COLOURS = dict.fromkeys(["ok", "active"], "green") | dict.fromkeys(
    ["behind", "degraded"], "yellow"
)
_COLOURS |= dict.fromkeys(["down", "silent", "unready"], "red")


def status(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show each stage's state, rate and lag. Exits 0 if ok, 1 degraded, 2 down, 3 unknown."""
    from tapeline.errors import ONE_LINE_ERRORS, one_line

    try:
        answer = call(data, url, "GET", "/status")
    except ONE_LINE_ERRORS as error:
        print(f"tapeline: {one_line(error)}", file=sys.stderr)
        raise Exit(_EXIT_UNKNOWN) from None
    if as_json:
        print(json.dumps(answer))
    else:
        _print(answer)
    raise Exit(_EXIT_CODES[answer["state"]])


def _print(answer: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def state(of: dict[str, Any]) -> Text:
        return Text(of["state"], _COLOURS.get(of["state"], ""))

    console = Console(markup=False, highlight=False, emoji=False)
    figures = [Column(name, justify="right") for name in ("Rate", "Lag, batches", "Lag, s")]
    stages = Table("Stage", "State", *figures, box=None, pad_edge=False)
    for stage in answer["stages"]:
        rate = f"{stage['rate_per_s']:,.1f} {stage['unit'] + '/s':<10}"
        batches, seconds = stage["lag_batches"], stage["lag_seconds"]
        lag = ("-", "-") if batches is None else (f"{batches:,}", f"{seconds:.1f}")
        stages.add_row(stage["name"], state(stage), rate, *lag)
    console.print(stages, "")
    if answer["processes"]:
        processes = Table("Process", "Role", "State", "Batch", box=None, pad_edge=False)
        for each in answer["processes"]:
            processes.add_row(
                each["address"], each["role"] or "-", state(each), f"{each['batch']:,}"
            )
        console.print(processes, "")
    for chain in answer["chains"]:
        head, lag_blocks = chain["head_height"], chain["lag_blocks"]
        console.print(f"Chain {chain['name']}: at block {head:,}, with {lag_blocks:,} to scan.")
    console.print(
        f"Reconciliation: {answer['reconciliation']}.",
        f"Open alerts: {sum(answer['open_alerts'].values())}. Sockets: {answer['sockets']:,}.",
    )
    console.print("The exchange is", state(answer) + (":" if answer["problems"] else "."))
    for problem in answer["problems"]:
        console.print(f"  {problem}")
