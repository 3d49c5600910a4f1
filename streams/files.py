"""Small files that are replaced whole, and folders that one process has to itself."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile

from streams.segment import open_private, sync_path

_ROOM_BYTES = 1 << 20


def draft_of(path: Path) -> Path:
    return path.with_suffix(".draft")


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    """A reader finds the old content or the new. Unless `durable`, a power cut may tear it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with open(draft_of(path), "wb", opener=open_private) as draft:
            draft.write(content)
            if durable:
                draft.flush()
                os.fsync(draft.fileno())
        draft_of(path).replace(path)
    except OSError:
        draft_of(path).unlink(missing_ok=True)
        raise
    if durable:
        sync_path(path.parent)


def check_room(folder: Path) -> None:
    """Raise `OSError` if its disk is full, which a library may report as if it were damage."""
    with TemporaryFile(dir=folder) as probe:
        probe.write(bytes(_ROOM_BYTES))


@contextmanager
def try_to_claim(folder: Path) -> Iterator[bool]:
    """Lock a folder, and say so, unless another process has."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        is_ours = False
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        yield is_ours
    finally:
        os.close(descriptor)


def write_secret(path: Path, secret: bytes) -> None:
    """Unless there is one. Of two writers at once, the first counts."""
    if path.exists():
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(secret)
        draft.flush()
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)
    sync_path(path.parent)
