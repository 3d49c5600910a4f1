"""What the commands share: options, reaching the exchange, and printing its answer."""

import json
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Data = Annotated[
    Path | None, Option(metavar="DIR", help="Act as owner of the exchange running on this folder.")
]
Url = Annotated[str | None, Option(help="Or call this exchange, with $TAPELINE_TOKEN.")]
IdempotencyKey = Annotated[
    str | None, Option(metavar="KEY", help="An earlier try's, so that the money moves once.")
]
Port = Annotated[int, Option(min=0, max=65535, help="For HTTP and WebSocket; 0 takes a free one.")]
FixPort = Annotated[
    int | None, Option(min=0, max=65535, help="Also take FIX here; 0 takes a free one.")
]
Host = Annotated[str, Option(help="The address to listen on.")]
Sandbox = Annotated[
    bool, Option("--sandbox", help="Allow play money. An exchange is a sandbox or not for good.")
]
ConfigFile = Annotated[
    Path | None, Option(metavar="FILE", help="Markets and other settings, in TOML.")
]

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8000
_NEVER_WRAP_COLUMNS = 10_000  # A key that is cut or folded cannot be copied.


def call(data: Path | None, url: str | None, method: str, path: str, body: object = None) -> Any:
    from tapeline.admin import connect

    return connect(data, url).call(method, path, body)


def move_money(data: Path | None, url: str | None, path: str, body: object, key: str | None) -> Any:
    from secrets import token_hex

    from tapeline.admin import InDoubtError, connect

    key = key or token_hex(8)
    try:
        return connect(data, url).call("POST", path, body, key=key)
    except InDoubtError as error:
        advice = f"It may have been done, so repeat it with --idempotency-key {key}"
        raise InDoubtError(f"{error}. {advice}") from None


def segment(text: str) -> str:
    """Text as one part of a URL."""
    return quote(text, safe="", errors="replace")


def parse_pairs(pairs: list[str], form: str) -> dict[str, Any]:
    from tapeline.errors import UserError

    found: dict[str, str] = {}
    for pair in pairs:
        name, is_pair, value = pair.partition("=")
        if not (name and is_pair):
            raise UserError(f"{pair!r} is not of the form {form}")
        if name in found:
            raise UserError(f"{name!r} is there twice")
        found[name] = value
    return found


def show(answer: dict[str, Any], as_json: bool) -> None:
    """One thing, a field to a line."""
    if as_json:
        print(json.dumps(answer))
    else:
        _print_table([[_label(name), value] for name, value in answer.items()])


def show_all(answers: list[dict[str, Any]], as_json: bool, *columns: str) -> None:
    """Many things, one to a line."""
    if as_json:
        print(json.dumps(answers))
    else:
        rows = [[answer[name] for name in columns] for answer in answers]
        _print_table(rows, *map(_label, columns))


def _print_table(rows: list[list[Any]], *headers: str) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headers, show_header=bool(headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))  # A `str` would be read as markup.
    Console(width=_NEVER_WRAP_COLUMNS).print(table)


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize().replace("Api", "API")


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_cell, value)) or "-"
    if isinstance(value, dict):
        return "/".join(map(_cell, value.values()))
    return str(value)
