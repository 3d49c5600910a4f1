"""`tapeline withdrawals ...`, `tapeline blocklist ...` and `tapeline wallets`"""

from typing import Annotated

from typer import Option, Typer

from tapeline.commands.common import AsJson, Data, Url, call, segment, show, show_all

app = Typer()
withdrawals = Typer(no_args_is_help=True, help="Review, pause and resume withdrawals.")
blocklist = Typer(no_args_is_help=True, help="The addresses that nothing is paid to.")
app.add_typer(withdrawals, name="withdrawals")
app.add_typer(blocklist, name="blocklist")

Why = Annotated[str, Option(help="Goes in the log.")]
Limit = Annotated[int, Option(help="Show at most this many, up to 1000.")]


@app.command()
def wallets(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show the wallets on each chain, their open payments, and customers' debts."""
    answer = call(data, url, "GET", "/wallets")
    if as_json:
        show(answer, as_json)
        return
    for chain in answer["chains"]:
        holdings, payments = chain.pop("holdings"), chain.pop("payments")
        show(chain, as_json)
        print("\nAs deposits/hot/warm/cold:")
        show_all(holdings, as_json, "asset", "balances", "targets", "hot_shortfall")
        if payments:
            print("\nOpen payments:")
            show_all(payments, as_json, "hash", "purpose", "withdrawals", "signed_ms")
        print()
    if answer["debts"]:
        print("Debts:")
        show_all(answer["debts"], as_json, "account", "asset", "amount")
    if not answer["chains"]:
        print("No chain is listed.")


@withdrawals.command("list")
def list_open(
    to_review: Annotated[
        bool, Option("--to-review", help="Only those that lack an approval.")
    ] = False,
    after: Annotated[int, Option(help="Start past this id.")] = 0,
    limit: Limit = 100,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show the withdrawals under way, the oldest first."""
    path = f"/withdrawals/open?to_review={to_review}&after={after}&limit={limit}"
    columns = "id", "account", "chain", "asset", "amount", "address", "approvers", "waits_for"
    show_all(call(data, url, "GET", path), as_json, *columns)


@withdrawals.command()
def approve(
    withdrawal: int, reason: Why = "", data: Data = None, url: Url = None, as_json: AsJson = False
) -> None:
    """Approve a withdrawal."""
    show(call(data, url, "POST", f"/withdrawals/{withdrawal}/approve", {"reason": reason}), as_json)


@withdrawals.command()
def reject(
    withdrawal: int, reason: Why = "", data: Data = None, url: Url = None, as_json: AsJson = False
) -> None:
    """Refund a withdrawal that is not signed yet. Its owner is shown the reason."""
    show(call(data, url, "POST", f"/withdrawals/{withdrawal}/reject", {"reason": reason}), as_json)


@withdrawals.command()
def status(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show whether withdrawals are paused, and why."""
    show(call(data, url, "GET", "/withdrawals"), as_json)


@withdrawals.command()
def pause(reason: Why = "", data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Pause withdrawals until an owner resumes them."""
    show(call(data, url, "PUT", "/withdrawals", {"paused": True, "reason": reason}), as_json)


@withdrawals.command()
def resume(reason: Why = "", data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Resume withdrawals."""
    show(call(data, url, "PUT", "/withdrawals", {"paused": False, "reason": reason}), as_json)


@blocklist.command("list")
def list_blocked(
    after: Annotated[str, Option(help="Start past this address.")] = "",
    limit: Limit = 100,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show the blocked addresses."""
    path = f"/blocklist?after={segment(after)}&limit={limit}"
    show_all(call(data, url, "GET", path), as_json, "address", "operator", "reason")


@blocklist.command()
def add(
    address: str, reason: Why = "", data: Data = None, url: Url = None, as_json: AsJson = False
) -> None:
    """Block an address, on every chain."""
    show(call(data, url, "PUT", f"/blocklist/{segment(address)}", {"reason": reason}), as_json)


@blocklist.command()
def remove(address: str, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Unblock an address."""
    show(call(data, url, "DELETE", f"/blocklist/{segment(address)}"), as_json)
