"""`tapeline audit`"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from tapeline.commands.common import AsJson
from tapeline.importing import importing


def audit(
    data: Annotated[Path, Option(metavar="DIR", help="The exchange's data folder.")],
    head: Annotated[bool, Option("--head", help="Only print the chain's head.")] = False,
    against: Annotated[
        str | None, Option(metavar="HEAD", help="Check that the log still has this head.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the log, the events, the money and ClickHouse, running or stopped."""
    from streams.commands import position_at
    from tapeline.audit.head import head_text
    from tapeline.errors import UserError
    from tapeline.folder import DataFolder
    from tapeline.identity import check_logs

    folder = DataFolder(data)
    check_logs(folder)
    if head:
        if against is not None:
            raise UserError("--head checks nothing, so it cannot go with --against")
        if not (last := position_at(folder.commands, folder.commands.last_number())).number:
            raise UserError("the command log is empty")
        print(f'{{"head":"{head_text(last)}"}}' if as_json else head_text(last))
        return
    with importing():
        from tapeline.audit import command

    report = command.audit(folder, against)
    command.print_report(report, as_json)
    raise Exit(report.outcome != "passed")
