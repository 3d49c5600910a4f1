"""Limits on the calls that have no weight: operators', failed logins, health checks, handshakes."""

import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from api.access import Access, Caller, subscriber
from api.rate_limits import WEIGHT_PERIOD_S, Meter, RateLimitedError

OPERATOR_CALLS_PER_MINUTE = 60_000  # For each token.
# The rest are for each address.
WRONG_TOKENS_PER_MINUTE = 600
TOKENLESS_CALLS_PER_MINUTE = 6_000
CONSOLE_CALLS_PER_MINUTE = 1_200
HANDSHAKES_PER_MINUTE = 600


class Allowance:
    """Each has its own meter, so using one up, or filling it with addresses, spares the others."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit = limit
        self._what = what
        self._meter = Meter(WEIGHT_PERIOD_S)

    def charge(self, who: str) -> None:
        if self._meter.add(who, 0, int(time.time())) >= self._limit:
            wait_s = RateLimitedError(self._limit, WEIGHT_PERIOD_S).retry_after_s
            text = f"the limit is {self._limit} {self._what} a minute; try again in {wait_s} s"
            raise HTTPException(429, text, {"Retry-After": str(wait_s)})
        self._meter.add(who, 1, int(time.time()))


class Allowances:
    def __init__(self) -> None:
        self.operator_calls = Allowance(OPERATOR_CALLS_PER_MINUTE, "calls with one token")
        self.wrong_tokens = Allowance(WRONG_TOKENS_PER_MINUTE, "wrong tokens from one address")
        self.console_calls = Allowance(CONSOLE_CALLS_PER_MINUTE, "calls from one address")
        self.tokenless_calls = Allowance(TOKENLESS_CALLS_PER_MINUTE, "calls from one address")


def caller_of(access: Access, scope: Scope) -> Caller:
    hops = ",".join(Headers(scope=scope).getlist("x-forwarded-for"))
    return access.caller((scope["client"] or [""])[0], hops)


def subscriber_of(access: Access, scope: Scope) -> str:
    return subscriber(caller_of(access, scope).address)
