"""`tapeline console`"""

from pathlib import Path
from typing import Annotated

from typer import Option


def console(
    data: Annotated[Path, Option(metavar="DIR", help="A running exchange's data folder.")],
) -> None:
    """Print a link that signs the owner in to the console: once, within 15 minutes."""
    from tapeline.admin import owner_link
    from tapeline.folder import DataFolder
    from tapeline.lock import running_url

    print(owner_link(DataFolder(data), running_url(DataFolder(data))))
