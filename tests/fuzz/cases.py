"""The cases of a fuzz test: a few fixed ones in the suite, and many more under `make fuzz`.

TAPELINE_FUZZ_CASES=TIMES:SEED multiplies them, draws others, and gives each a deadline.
"""

import faulthandler
import os
from contextlib import contextmanager
from functools import wraps
from random import Random

import pytest
from hypothesis import HealthCheck, given, seed, settings

TIMES, SEED = map(int, os.environ.get("TAPELINE_FUZZ_CASES", "1:0").split(":"))
DEADLINE_S = 40  # A little more than a test's client waits, as that fails more gently.


@contextmanager
def _deadline():
    """It ends the process, since no signal can interrupt compiled code."""
    if TIMES > 1:
        faulthandler.dump_traceback_later(DEADLINE_S, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def cases(count):
    """A `Random` for each."""
    for number in range(count * TIMES):
        with _deadline():
            yield Random(f"{SEED} {number}")


def drawn(count, *strategies):
    """As Hypothesis's `given`."""

    def decorate(test):
        @wraps(test)
        def case(*arguments, **named):
            with _deadline():
                test(*arguments, **named)

        many = settings(max_examples=count * TIMES, suppress_health_check=list(HealthCheck))
        return pytest.mark.fuzz(seed(SEED)(many(given(*strategies)(case))))

    return decorate
