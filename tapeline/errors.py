"""Failures that are told in one line, with no traceback."""

import faulthandler
import os
import sys

from schemas.batches import UnknownFormatError
from streams.log import LogError, LogLocked

EXIT_NEEDS_OPERATOR = 78  # Starting again would not help. EX_CONFIG, of sysexits.h.


class UserError(Exception):
    """Something that whoever ran the command can put right. The message names the cause."""


ONE_LINE_ERRORS = (UserError, LogError, UnknownFormatError, OSError, ModuleNotFoundError)


def one_line(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"the package {error.name} is missing: install Tapeline again"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def exit_status(error: Exception) -> int:
    may_pass = isinstance(error, OSError | LogLocked) and not isinstance(error, PermissionError)
    return 1 if may_pass else EXIT_NEEDS_OPERATOR


def hush_panics() -> None:
    """Keep standard error for Python alone. Call it before logging is set up.

    Bytewax prints a Rust panic for every exception in a flow, and then raises that exception.
    """
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    faulthandler.enable(sys.stderr)
    os.dup2(nowhere := os.open(os.devnull, os.O_WRONLY), 2)
    os.close(nowhere)
