"""Holding processes still, to see what the rest do meanwhile."""

import os
import signal
from contextlib import contextmanager


@contextmanager
def paused(*pids):
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def paused_roles(exchange, *roles):
    pids = exchange.pids()
    return paused(*(pids[role] for role in roles))
