"""`tapeline signer ...`"""

from typing import Annotated

from typer import Argument, Option, Typer

from tapeline.commands.common import AsJson, Data, Url, call, segment, show, show_all

app = Typer(no_args_is_help=True, help="Manage the keys that sign in Hyperliquid's protocol.")


@app.command()
def wallet(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Give an account its address, and print the private key, once."""
    show(call(data, url, "POST", f"/accounts/{account}/wallet"), as_json)


@app.command()
def agent(
    account: int,
    name: Annotated[str, Argument(help="It replaces the account's agent of this name.")],
    days: Annotated[int, Option(help="How long it lasts.")] = 180,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Make a key that can trade but not transfer, and print it, once."""
    new = {"name": name, "days": days}
    show(call(data, url, "POST", f"/accounts/{account}/agents", new), as_json)


@app.command("list")
def list_signers(account: int, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show an account's wallet and agents."""
    signers = call(data, url, "GET", f"/accounts/{account}/signers")
    show_all(signers, as_json, "address", "is_agent", "name", "expires_ms", "issued_by")


@app.command()
def revoke(address: str, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """End a wallet or an agent for good. The account's orders stay."""
    show(call(data, url, "DELETE", f"/signers/{segment(address)}"), as_json)
