"""Where each supervised process starts: `-m tapeline.child ROLE SUPERVISOR_PID CAUSE_PIPE`."""

import atexit
import ctypes
import gc
import os
import signal
import sys

from msgspec import json

from tapeline.errors import ONE_LINE_ERRORS, exit_status, hush_panics, one_line
from tapeline.logs import log_as
from tapeline.plan import Plan
from tapeline.processes.roles import ROLES

_PR_SET_PDEATHSIG = 1
_MAX_CAUSE_BYTES = 4096  # Fits a pipe, which is read only once this process has ended.


def die_with(supervisor_pid: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != supervisor_pid:
        sys.exit(1)


def main(role: str, supervisor_pid: str, cause_pipe: str) -> None:
    die_with(int(supervisor_pid))
    # The supervisor's mask is inherited. Until a handler is set, there is nothing to save.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    os.set_inheritable(int(cause_pipe), False)
    atexit.register(gc.freeze)  # The collections of an interpreter that is ending are slow.
    hush_panics()
    log_as(role)
    plan = json.decode(sys.stdin.buffer.read(), type=Plan)
    try:
        ROLES[role].run(plan)
    except ONE_LINE_ERRORS as error:
        os.write(int(cause_pipe), one_line(error).encode(errors="replace")[:_MAX_CAUSE_BYTES])
        sys.exit(exit_status(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
