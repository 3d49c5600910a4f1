"""Limits on guessing passwords and on opening accounts. Gateways share the counts."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from api.access import Access
from api.rate_limits import Meter, RateLimitedError

GUESS_PERIOD_S = 300
SIGN_UP_PERIOD_S = 3600

GUESSES_AT_ONE_NAME_FROM_ONE_PLACE = 5
GUESSES_AT_ONE_NAME = 25
GUESSES_FROM_ONE_ADDRESS = 50
LOGINS_FOR_ONE_HOLDER = 60  # Each is logged for good.


class Throttle:
    """Past a limit, each of these raises `RateLimitedError`."""

    def __init__(self, access: Access) -> None:
        self._settings = access.settings
        # Strangers can fill the first with names, so those who have proved themselves have another.
        self._strangers, self._known = Meter(GUESS_PERIOD_S), Meter(GUESS_PERIOD_S)
        self._sign_ups = Meter(SIGN_UP_PERIOD_S)
        access.meters += [self._strangers, self._known, self._sign_ups]

    @contextmanager
    def guess(self, name: str, address: str, known_as: str) -> Iterator[None]:
        """Counts unless its block succeeds. It is charged first, since many may come at once.

        `known_as` names a browser or a login that has had this name's password right. That has an
        allowance of its own, which no stranger can use up.
        """
        if known_as:
            meter, limits = self._known, {f"as {known_as}": GUESSES_AT_ONE_NAME_FROM_ONE_PLACE}
        else:
            meter = self._strangers
            limits = {
                f"pair {name} {address}": GUESSES_AT_ONE_NAME_FROM_ONE_PLACE,
                f"name {name}": GUESSES_AT_ONE_NAME,
                f"address {address}": GUESSES_FROM_ONE_ADDRESS,
            }
        _charge(meter, GUESS_PERIOD_S, limits)
        yield
        for payer in limits:
            meter.charge(payer, -1, int(time.time()))

    def charge_login(self, holder: str) -> None:
        _charge(self._known, GUESS_PERIOD_S, {f"login {holder}": LOGINS_FOR_ONE_HOLDER})

    def charge_sign_up(self, address: str | None) -> None:
        limits = {"": self._settings.sign_ups_per_hour}
        if address is not None:
            limits[address] = self._settings.address_sign_ups_per_hour
        _charge(self._sign_ups, SIGN_UP_PERIOD_S, limits)


def _charge(meter: Meter, period_s: int, limits: Mapping[str, int]) -> None:
    """All or none, so that one who is refused uses up nothing of others'."""
    now_s = int(time.time())
    for payer, limit in limits.items():
        if meter.add(payer, 0, now_s) >= limit:
            raise RateLimitedError(limit, period_s)
    for payer in limits:
        meter.charge(payer, 1, now_s)
