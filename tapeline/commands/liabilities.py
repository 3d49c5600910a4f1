"""`tapeline liabilities ...` and `tapeline verify-proof`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tapeline.commands.common import AsJson, Data, Url, show

app = Typer(no_args_is_help=True, help="Publish and check proofs of liabilities.")

_BUILD_TIMEOUT_S = 3600


@app.command()
def publish(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Build a sum tree of what each customer is owed now, and log its root."""
    from tapeline.admin import connect

    answer = connect(data, url).call("POST", "/liabilities", timeout_s=_BUILD_TIMEOUT_S)
    if not as_json:
        for name in "totals", "debts":
            answer[name] = [f"{amount} {asset}" for asset, amount in answer[name].items()]
        for name in "assets", "chains":
            for key, figures in answer.pop(name, {}).items():
                answer[f"{name[:-1]} {key}"] = [" ".join(pair) for pair in figures.items()]
    show(answer, as_json)


@app.command()
def check(
    data: Annotated[Path, Option(metavar="DIR", help="Has the command log and the master key.")],
    root: Annotated[str | None, Option(metavar="HEX", help="Only this root.")] = None,
) -> None:
    """Replay the command log, offline, and make each published root again."""
    from tapeline.folder import DataFolder
    from tapeline.solvency.roots import check_roots

    check_roots(DataFolder(data), root)


def verify_proof(
    file: Annotated[Path, Argument(help="A customer's proof, as the API gave it.")],
    root: Annotated[str | None, Option(metavar="HEX", help="The published root.")] = None,
    account: Annotated[int | None, Option(metavar="N", help="The account's number.")] = None,
) -> None:
    """Check a proof of liabilities, with no server and no data folder."""
    from api.liabilities.verify_proof import check_file

    check_file(file, root, account)
