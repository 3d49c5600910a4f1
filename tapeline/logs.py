"""A process's log on standard error: text for people, or JSON lines for machines."""

import json
import logging
import os
import sys
from datetime import UTC, datetime
from types import TracebackType

from tapeline.errors import UserError

FORMAT_VARIABLE = "TAPELINE_LOG_FORMAT"
_OWN_PACKAGES = "api", "connectors", "flows", "streams", "tapeline"


def log_as(role: str) -> None:
    """Call it as the process starts."""
    chosen = os.environ.get(FORMAT_VARIABLE, "text")
    if chosen not in _FORMATTERS:
        raise UserError(f"{FORMAT_VARIABLE} must be text or json, not {chosen!r}")
    handler = logging.StreamHandler()
    handler.setFormatter(_FORMATTERS[chosen](role))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.excepthook = log_crash
    for package in _OWN_PACKAGES:  # Libraries tell of URLs at this level, and some are signed.
        logging.getLogger(package).setLevel(logging.INFO)


def log_crash(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
    logging.getLogger(__name__).critical("ended by %s", kind.__name__, exc_info=error)


class _Json(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)  # All ASCII, so not even Unicode's line breaks get through.


class _Text(logging.Formatter):
    """Only a record's first line starts at the margin, so no message can pass for another."""

    def __init__(self, role: str) -> None:
        super().__init__(f"%(asctime)s {role}: %(message)s", "%Y-%m-%d %H:%M:%S")

    def format(self, record: logging.LogRecord) -> str:
        lines = super().format(record).split("\n")
        return "\n    ".join("".join(map(_visible, line)) for line in lines)


def _visible(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]


_FORMATTERS = {"text": _Text, "json": _Json}
