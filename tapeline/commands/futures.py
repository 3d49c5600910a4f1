"""`tapeline futures ...`"""

from typing import Annotated

from typer import Argument, Typer

from tapeline.commands.common import (
    AsJson,
    Data,
    IdempotencyKey,
    Url,
    call,
    move_money,
    parse_pairs,
    show_all,
)

app = Typer(no_args_is_help=True, help="See perpetuals, positions and the insurance fund.")

_FUND_COLUMNS = "asset", "insurance_fund", "bad_debt"


@app.command()
def marks(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show each perpetual's mark, index, funding and open interest."""
    prices = "symbol", "mark", "index", "index_source", "index_age_s", "stale"
    columns = *prices, "funding_rate", "next_funding_ms", "open_interest"
    show_all(call(data, url, "GET", "/perpetuals"), as_json, *columns)


@app.command()
def positions(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show an account's open positions."""
    held = "symbol", "size", "entry_price", "mark", "unrealised_profit", "leverage", "isolated"
    columns = *held, "equity", "maintenance_margin", "liquidation_price", "liquidating"
    show_all(call(data, url, "GET", f"/accounts/{account}/positions"), as_json, *columns)


@app.command()
def insurance(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show the insurance fund and bad debt."""
    show_all(call(data, url, "GET", "/insurance"), as_json, *_FUND_COLUMNS)


@app.command()
def insure(
    account: int,
    funds: Annotated[str, Argument(metavar="ASSET=AMOUNT")],
    idempotency_key: IdempotencyKey = None,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Move money from an account's spot wallet to the insurance fund, for good."""
    [(asset, amount)] = parse_pairs([funds], "ASSET=AMOUNT").items()
    body = {"account": account, "asset": asset, "amount": amount}
    show_all(move_money(data, url, "/insurance", body, idempotency_key), as_json, *_FUND_COLUMNS)
