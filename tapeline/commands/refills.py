"""`tapeline wallet refill` and `submit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

app = Typer()

Data = Annotated[Path, Option(metavar="DIR", help="The exchange's folder, or its wallet worker's.")]
Sequencer = Annotated[
    str, Option(metavar="HOST:PORT,...", help="Every sequencer's link, in a deployment.")
]


@app.command()
def refill(
    chain: Annotated[str, Argument(help="As in the configuration.")],
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="A new file, for the unsigned transaction.")],
    amount: Annotated[str | None, Argument(help="Of whole coins.")] = None,
    asset: Annotated[str | None, Argument()] = None,
    replace: Annotated[
        bool, Option("--replace", help="Raise the fee of a refill that is stuck, instead.")
    ] = False,
    sequencer: Sequencer = "",
) -> None:
    """Draft a transaction from the cold wallet to the hot one, to be signed offline."""
    from tapeline.custody.refill import draft
    from tapeline.errors import UserError
    from tapeline.folder import DataFolder

    wanted = [each for each in (amount, asset) if each is not None]
    if len(wanted) != (0 if replace else 2):
        raise UserError("give either an amount and an asset, or --replace")
    draft(DataFolder(data), _addresses(sequencer), chain, wanted, out)


@app.command()
def submit(
    unsigned: Annotated[Path, Argument(help="From `tapeline wallet refill`.")],
    signed: Annotated[Path, Argument(help="From `tapeline wallet sign`.")],
    data: Data,
    sequencer: Sequencer = "",
) -> None:
    """Log a refill that was signed offline, for the wallet worker to send."""
    from tapeline.custody.refill import submit
    from tapeline.folder import DataFolder

    submit(DataFolder(data), _addresses(sequencer), unsigned, signed)


def _addresses(sequencer: str) -> tuple[str, ...]:
    from tapeline.listening import parse_addresses

    return parse_addresses("--sequencer", sequencer) if sequencer else ()
