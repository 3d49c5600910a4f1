"""Reading a file that a user named."""

from pathlib import Path

from tapeline.errors import UserError


def read_at_most(path: Path, max_bytes: int) -> bytes:
    with path.open("rb") as file:
        if len(content := file.read(max_bytes + 1)) > max_bytes:
            raise UserError(f"{path} is over {max_bytes} bytes")
    return content
