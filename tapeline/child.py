"""Where each supervised process starts. It is forked, so what all roles need is loaded once."""

import ctypes
import gc
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from tapeline.errors import ONE_LINE_ERRORS, exit_status, one_line
from tapeline.logs import log_as, log_crash
from tapeline.plan import Plan
from tapeline.processes.roles import ROLES

_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_MAX_CAUSE_BYTES = 4096  # Fits a pipe, which is read only once this process has ended.


def die_with(supervisor_pid: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != supervisor_pid:
        sys.exit(1)


def run_child(
    role: str, plan: Plan, supervisor_pid: int, cause_pipe: int, descriptors: list[int]
) -> None:
    die_with(supervisor_pid)
    os.setpgid(0, 0)  # Ctrl-C goes to the supervisor alone, so that it chooses the order.
    _close_all_but({0, 1, 2, sys.stderr.fileno(), cause_pipe, *descriptors})
    ctypes.CDLL(None).prctl(_PR_SET_NAME, role.encode())
    # The supervisor's mask is inherited. Until a handler is set, there is nothing to save.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    log_as(role)
    try:
        ROLES[role].run(plan)
    except ONE_LINE_ERRORS as error:
        os.write(cause_pipe, one_line(error).encode(errors="replace")[:_MAX_CAUSE_BYTES])
        sys.exit(exit_status(error))
    except SystemExit:
        raise
    except BaseException as error:  # A Rust panic is no `Exception`.
        log_crash(type(error), error, None)
        sys.exit(1)


def _close_all_but(kept: set[int]) -> None:
    gc.freeze()  # Or the supervisor's garbage might close a number that is in use again.
    for descriptor in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - kept:
        with suppress(OSError):  # The listing's own.
            os.close(descriptor)
