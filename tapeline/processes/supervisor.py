"""Starts the exchange's processes, starts again those that die, and stops them in order."""

import logging
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.context import ForkProcess

from tapeline.child import run_child
from tapeline.errors import EXIT_NEEDS_OPERATOR, UserError
from tapeline.plan import READY_SIGNAL, Plan
from tapeline.services import topic_log

_FIRST_DELAY_S = 0.05
_STEADY_S = 10  # A process that lasted this long was not failing at its start.
_STOP_TIMEOUT_S = 15  # Longer than the sequencer waits for a silent core.

logger = logging.getLogger(__name__)


@dataclass
class Child:
    role: str
    descriptors: list[int]
    is_vital: bool = True  # Whether trading needs it.
    max_delay_s: float = 2
    process: ForkProcess | None = None
    due_at: float = 0  # When it is to be started, or was.
    untold: str = ""  # Its last death, if that has not been logged.
    _delay_s: float = _FIRST_DELAY_S
    _cause_pipe: int = -1

    def start(self, plan: Plan) -> None:
        topic_log.cache_clear()  # A broker's client has threads, which a fork would leave behind.
        self._cause_pipe, childs_end = os.pipe()
        arguments = self.role, plan, os.getpid(), childs_end, self.descriptors
        self.process = ForkProcess(target=run_child, args=arguments)
        self.process.start()
        os.close(childs_end)

    def reap(self) -> str:
        """Wait for the process to end, and give its cause."""
        assert self.process is not None
        self.process.join()
        code, self.process = self.process.exitcode or 0, None
        with os.fdopen(self._cause_pipe, errors="replace") as pipe:
            cause = pipe.read()
        return cause or (f"signal {-code}" if code < 0 else f"exit status {code}")

    def put_off(self) -> float:
        now = time.monotonic()
        is_steady = now - self.due_at > _STEADY_S
        self._delay_s = _FIRST_DELAY_S if is_steady else min(2 * self._delay_s, self.max_delay_s)
        self.due_at = now + self._delay_s
        return self._delay_s


class Supervisor:
    """For a process with no other thread. Signals stay blocked, and are taken in turn."""

    def __init__(self) -> None:
        self._stop_signals = {signal.SIGINT, signal.SIGTERM}
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            self._stop_signals.add(signal.SIGHUP)
        self._signals = {*self._stop_signals, signal.SIGCHLD, READY_SIGNAL}
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, exit statuses are lost.
        signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)

    def run(self, plan: Plan, children: list[Child], on_ready: Callable[[], None]) -> None:
        """Run until a signal or a lasting fault, then stop the children in the order given."""
        was_ready = False
        try:
            while True:
                received = self._wait(_tend(plan, children, was_ready))
                if received in self._stop_signals:
                    break
                if received == READY_SIGNAL and not was_ready:
                    was_ready = True
                    on_ready()
        finally:
            for child in children:
                self._stop(child)

    def _wait(self, timeout_s: float) -> int | None:
        received = signal.sigtimedwait(self._signals, max(0, timeout_s))
        return received.si_signo if received else None

    def _stop(self, child: Child) -> None:
        if child.process is None:
            return
        child.process.terminate()
        if child.process.is_alive() and child.process.pid:
            os.kill(child.process.pid, signal.SIGCONT)
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while child.process.is_alive() and time.monotonic() < deadline:
            self._wait(deadline - time.monotonic())
        if child.process.is_alive():
            logger.warning("%s did not stop in %d s, and is killed", child.role, _STOP_TIMEOUT_S)
            child.process.kill()
        child.reap()


def _tend(plan: Plan, children: list[Child], was_ready: bool) -> float:
    """Deal with deaths and start what is due. Gives the seconds until more is due.

    A fault that stops the start also ends followers, so their deaths are told only once it is over.
    """
    for child in children:
        if child.process is not None and (code := child.process.exitcode) is not None:
            cause = child.reap()
            if code == EXIT_NEEDS_OPERATOR and child.is_vital:
                raise UserError(cause)
            child.untold = (
                f"{child.role} ended ({cause}); starting it again in {child.put_off():g} s"
            )
        if child.untold and (was_ready or child.is_vital):
            logger.warning("%s", child.untold)
            child.untold = ""
        if child.process is None and child.due_at <= time.monotonic():
            child.due_at = time.monotonic()
            child.start(plan)
    waits_s = (child.due_at - time.monotonic() for child in children if child.process is None)
    return min(waits_s, default=60)
