"""`tapeline desk ...`"""

from typing import Annotated, Any

from typer import Argument, Option, Typer

from tapeline.commands.common import (
    AsJson,
    Data,
    IdempotencyKey,
    Url,
    call,
    move_money,
    parse_pairs,
    show,
    show_all,
)

app = Typer(no_args_is_help=True, help="See and steer the dealer desk.")


@app.command()
def status(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show the mode, exposure, hedges, the venue's accounts, limits and profit."""
    desk = call(data, url, "GET", "/desk")
    if not as_json:
        sources = desk.pop("profit")
        profits = [{"symbol": each["symbol"], **each.pop("profit")} for each in desk["markets"]]
        desk["profits"] = [*profits, {"symbol": "all", **sources}]
    _show_with_tables(desk, as_json)


@app.command()
def settings(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show every setting, with its bounds."""
    columns = "name", "value", "unit", "default", "least", "most", "choices"
    show_all(call(data, url, "GET", "/desk/settings"), as_json, *columns)


@app.command("set")
def change(
    pairs: Annotated[
        list[str],
        Argument(metavar="SETTING=VALUE...", help="Such as hedge_ratio=60% or daily_loss=50,000."),
    ],
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Change settings, all at once. The others stay as they are."""
    stated = parse_pairs(pairs, "SETTING=VALUE")
    answer = call(data, url, "PATCH", "/desk/settings", stated)
    show_all([each for each in answer if each["name"] in stated], as_json, "name", "value", "unit")


@app.command()
def mode(
    name: Annotated[str, Argument(metavar="MODE", help="HL_MODE, NORMAL_MODE or BETTING_MODE.")],
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Choose the routing mode. A rule may still hold the desk in HL_MODE."""
    call(data, url, "PATCH", "/desk/settings", {"mode": name})
    desk = call(data, url, "GET", "/desk")
    show({field: desk[field] for field in ("mode", "chosen_mode", "held_by")}, as_json)


@app.command()
def fund(
    amount: str,
    account: Annotated[
        int | None, Option(help="Whose spot wallet pays. A sandbox needs nobody.")
    ] = None,
    idempotency_key: IdempotencyKey = None,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Add to the risk reserve, for good."""
    body = {"amount": amount, "account": account}
    desk = move_money(data, url, "/desk/reserve", body, idempotency_key)
    show({field: desk[field] for field in ("asset", "reserve", "min_reserve")}, as_json)


@app.command("account")
def show_account(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show an account's equity and margin, and where each position was opened."""
    _show_with_tables(call(data, url, "GET", f"/desk/accounts/{account}"), as_json)


def _show_with_tables(answer: dict[str, Any], as_json: bool) -> None:
    tables = {name: rows for name, rows in answer.items() if isinstance(rows, list) and not as_json}
    show({name: value for name, value in answer.items() if name not in tables}, as_json)
    for name, rows in tables.items():
        if rows:
            print(f"\n{name.replace('_', ' ').capitalize()}:")
            show_all(rows, False, *rows[0])
