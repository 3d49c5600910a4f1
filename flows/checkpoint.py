"""A follower's saved view, so that start-up follows the size of the state and not of history."""

import logging
from pathlib import Path

from engine.admission.view import View
from schemas.batches import UnknownFormatError
from schemas.snapshot import SnapshotError
from streams.files import write_whole

logger = logging.getLogger(__name__)


def load_view(path: Path) -> View:
    try:
        return View(path.read_bytes())
    except FileNotFoundError:
        return View()
    except (SnapshotError, UnknownFormatError) as error:
        logger.warning("rebuilding the gateway's view from the events: %s", error)
        return View()


def save_view(path: Path, snapshot: bytes) -> None:
    """Not synced: a checkpoint that a power cut tears fails its checksum, and is made again."""
    try:
        write_whole(path, snapshot, durable=False)
    except OSError as error:
        logger.warning("the gateway's view was not saved: %s", error)
