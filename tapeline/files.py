"""Reading and making files, with errors that name the file."""

from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, json

from tapeline.errors import UserError

Content = TypeVar("Content")


def read_at_most(path: Path, max_bytes: int) -> bytes:
    with path.open("rb") as file:
        if len(content := file.read(max_bytes + 1)) > max_bytes:
            raise UserError(f"{path} is over {max_bytes} bytes")
    return content


def read_json(path: Path, kind: type[Content]) -> Content | None:
    """One that the exchange wrote for itself, or None if it is not there."""
    try:
        return json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} cannot be read: {error}") from None


def check_new(path: Path) -> None:
    if path.exists():
        raise UserError(f"{path} exists, and is never replaced")
