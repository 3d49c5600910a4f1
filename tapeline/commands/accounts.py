"""`tapeline account ...`"""

from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from tapeline.commands.common import (
    AsJson,
    Data,
    IdempotencyKey,
    Url,
    call,
    move_money,
    parse_pairs,
    segment,
    show,
    show_all,
)

app = Typer(no_args_is_help=True, help="Manage the accounts of a running exchange.")

Tier = Literal["standard", "market-maker"]
_FUND = "ASSET=AMOUNT"


@app.command()
def create(
    fund: Annotated[
        list[str] | None, Option(metavar=_FUND, help="Play money, in a sandbox only.")
    ] = None,
    tier: Annotated[Tier, Option(help="Sets the rate limits only.")] = "standard",
    address: Annotated[
        str | None, Option(help="Your own wallet, for Hyperliquid's protocol. In a sandbox only.")
    ] = None,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Open an account, and print its API key and secret."""
    new = {"fund": parse_pairs(fund or [], _FUND), "tier": tier, "address": address}
    show(call(data, url, "POST", "/accounts", new), as_json)


@app.command("list")
def list_accounts(
    after: Annotated[int, Option(help="Start past this account.")] = 0,
    limit: Annotated[int, Option(help="Show at most this many, up to 1000.")] = 100,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show a page of accounts."""
    page = call(data, url, "GET", f"/accounts?after={after}&limit={limit}")
    if as_json:
        show(page, as_json)
        return
    show_all(page["accounts"], as_json, "account", "frozen", "tier", "fee_tier", "trade_group")
    if page["next_after"]:
        print(f"For more, add --after {page['next_after']}")


@app.command("show")
def show_account(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show an account, with its balances."""
    _show(call(data, url, "GET", f"/accounts/{account}"), as_json)


@app.command()
def fund(
    account: int,
    funds: Annotated[list[str], Argument(metavar=f"{_FUND}...")],
    up_to: Annotated[
        bool, Option("--up-to", help="Raise each balance to its amount. Safe to repeat.")
    ] = False,
    idempotency_key: IdempotencyKey = None,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Add play money, in a sandbox only."""
    path, amounts = f"/accounts/{account}/funds", parse_pairs(funds, _FUND)
    if up_to:
        _show(call(data, url, "PUT", path, amounts), as_json)
    else:
        _show(move_money(data, url, path, amounts, idempotency_key), as_json)


@app.command()
def freeze(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Cancel an account's orders, and take no more from it."""
    _show(call(data, url, "PATCH", f"/accounts/{account}", {"frozen": True}), as_json)


@app.command()
def unfreeze(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Let a frozen account trade again."""
    _show(call(data, url, "PATCH", f"/accounts/{account}", {"frozen": False}), as_json)


@app.command("set")
def change(
    account: int,
    tier: Annotated[Tier | None, Option(help="Sets the rate limits only.")] = None,
    fee_tier: Annotated[int | None, Option(help="Which of each market's fees it pays.")] = None,
    trade_group: Annotated[
        int | None, Option(metavar="ACCOUNT", help="Accounts of a group never trade together.")
    ] = None,
    level: Annotated[int | None, Option(help="Sets its daily withdrawal limits.")] = None,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Change an account's tiers, its trade group or its level."""
    changes = {"tier": tier, "fee_tier": fee_tier, "trade_group": trade_group, "level": level}
    _show(call(data, url, "PATCH", f"/accounts/{account}", changes), as_json)


@app.command()
def issue_totp(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Give an account a new second factor, and show its secret once."""
    show(call(data, url, "POST", f"/accounts/{account}/totp"), as_json)


@app.command()
def reset_totp(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Remove an account's second factor, so that it can enrol another."""
    show(call(data, url, "DELETE", f"/accounts/{account}/totp"), as_json)


@app.command()
def reset_password(name: str, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Give the customer who signs in by this name a random password, and end their logins."""
    show(call(data, url, "POST", f"/passwords/{segment(name)}/reset"), as_json)


@app.command()
def cancel_orders(
    account: int,
    symbol: Annotated[str | None, Option(help="In this market only.")] = None,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Cancel an account's orders, even in a halted market."""
    query = "" if symbol is None else f"?symbol={segment(symbol)}"
    show(call(data, url, "DELETE", f"/accounts/{account}/orders{query}"), as_json)


def _show(account: dict[str, Any], as_json: bool) -> None:
    balances = [] if as_json else account.pop("balances")
    show(account, as_json)
    if balances:
        print()
        show_all(balances, as_json, "asset", "available", "held")
