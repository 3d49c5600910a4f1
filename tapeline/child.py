"""Where each supervised process starts: `-m tapeline.child ROLE SUPERVISOR_PID CAUSE_PIPE`."""

import asyncio
import ctypes
import os
import signal
import sys
from collections.abc import Callable

from msgspec import json

from flows.channel import Sender
from streams.log import LogLocked
from tapeline.errors import ONE_LINE_ERRORS, UserError, hush_panics, one_line
from tapeline.logs import log_as
from tapeline.plan import EXIT_NEEDS_OPERATOR, Plan

_PR_SET_PDEATHSIG = 1
_MARKET_DATA_NICENESS = 5  # Behind the processes that trade, and ahead of the audit.
_MAX_CAUSE_BYTES = 4096  # Fits a pipe, which is read only once this process has ended.


def _gateway(plan: Plan) -> None:
    from tapeline.gateway_process import run_gateway

    run_gateway(plan)


def _core(plan: Plan) -> None:
    from flows.core import run_core
    from streams.commands import BatchFailedError

    folder = plan.folder
    try:
        run_core(folder.commands, folder.events, folder.core_snapshot_dir, stop=_stop_on_sigterm())
    except BatchFailedError as failure:
        from tapeline.void import advice

        raise UserError(advice(folder, failure)) from None


def _risk(plan: Plan) -> None:
    from flows.risk import run_risk

    folder, stop = plan.folder, _stop_on_sigterm()
    run_risk(
        folder.events,
        Sender(plan.risk_channel, stop).send,
        folder.risk_snapshot_dir,
        plan.surveillance,
        stop=stop,
    )


def _feed(plan: Plan) -> None:
    from connectors.index_feed.feed import run_feed

    # It has nothing to save, so SIGTERM simply ends it.
    asyncio.run(run_feed(plan.indexes, Sender(plan.feed_channel, stop=lambda: False).send))


def _market_data(plan: Plan) -> None:
    from flows.market_data import clear_if_damaged, run_market_data

    os.nice(_MARKET_DATA_NICENESS)
    folder, stop = plan.folder, _stop_on_sigterm()
    clear_if_damaged(folder.market_data)
    run_market_data(folder.events, folder.market_data, folder.market_data_snapshot_dir, stop=stop)


def _audit(plan: Plan) -> None:
    from tapeline.audit_process import run_audit

    run_audit(plan.folder, _stop_on_sigterm())


def _reconciler(plan: Plan) -> None:
    from tapeline.audit.schedule import run_schedule

    send = Sender(plan.reconciler_channel, stop=lambda: False).send
    run_schedule(plan.folder, plan.audit_interval_s, send)


def _stop_on_sigterm() -> Callable[[], bool]:
    received: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    return lambda: bool(received)


def die_with(supervisor_pid: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != supervisor_pid:
        sys.exit(1)


def main(role: str, supervisor_pid: str, cause_pipe: str) -> None:
    die_with(int(supervisor_pid))
    # The supervisor's mask is inherited. Until a handler is set, there is nothing to save.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    os.set_inheritable(int(cause_pipe), False)
    hush_panics()
    log_as(role)
    plan = json.decode(sys.stdin.buffer.read(), type=Plan)
    try:
        roles = {
            "gateway": _gateway,
            "core": _core,
            "risk": _risk,
            "feed": _feed,
            "market-data": _market_data,
            "audit": _audit,
            "reconciler": _reconciler,
        }
        roles[role](plan)
    except ONE_LINE_ERRORS as error:
        os.write(int(cause_pipe), one_line(error).encode(errors="replace")[:_MAX_CAUSE_BYTES])
        may_pass = isinstance(error, OSError | LogLocked) and not isinstance(error, PermissionError)
        sys.exit(1 if may_pass else EXIT_NEEDS_OPERATOR)


if __name__ == "__main__":
    main(*sys.argv[1:])
