"""`tapeline backup`, `restore` and `void`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer, confirm

from tapeline.commands.services import FROM_ENVIRONMENT, with_services

if TYPE_CHECKING:
    from tapeline.services import Services

app = Typer()

Data = Annotated[Path, Option(metavar="DIR", help="The exchange's data folder.")]


@app.command()
def backup(
    data: Data,
    target: Annotated[Path, Argument(help="A new folder, or an earlier backup to add to.")],
) -> None:
    """Back up an exchange, running or not. The backup holds the master key."""
    from tapeline.folder import DataFolder
    from tapeline.recovery.backup import back_up

    head, new = back_up(DataFolder(data), target)
    print(f"Backed up to batch {head.batch} ({new} new), and verified: {head.chain_hash}")
    print(f"{target} holds the master key. Whoever reads it can act as any account or operator.")


@app.command(context_settings=FROM_ENVIRONMENT)
@with_services
def restore(
    source: Annotated[Path, Argument(metavar="BACKUP", help="Made by `tapeline backup`.")],
    data: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    *,
    services: "Services",
) -> None:
    """Make a data folder from a backup, and with --broker its topics."""
    from tapeline.folder import DataFolder
    from tapeline.recovery.backup import restore

    head = restore(source, DataFolder(data), services)
    print(f"Restored to batch {head.batch}, and verified: {head.chain_hash}")
    print("The first start replays the whole log.")


@app.command()
def void(
    batch: Annotated[int, Argument(min=1, help="The batch that the core fails on.")],
    data: Data,
    reason: Annotated[str, Option(help="Kept in the log.")],
    operator: Annotated[str | None, Option(help="Kept in the log. By default, your login.")] = None,
    force: Annotated[
        bool,
        Option("--force", help="Do not try it first, as it hangs or kills the core."),
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Take back a failing batch and the unanswered ones after it, on a stopped exchange."""
    from tapeline.admin import local_user
    from tapeline.folder import DataFolder
    from tapeline.recovery.void import void

    void(
        DataFolder(data),
        batch,
        operator=local_user() if operator is None else operator,
        reason=reason,
        force=force,
        confirm=lambda: yes or confirm("Void them?"),
    )
