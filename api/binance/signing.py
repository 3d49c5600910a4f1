"""Who sent a signed call, and whether it is fresh."""

from collections.abc import Iterable

from api.access import Access, Credentials
from api.binance import errors
from api.binance.errors import BinanceError
from api.binance.params import Params
from monitoring.clock import now_us

_DEFAULT_WINDOW_US = 5_000_000
_MAX_WINDOW_US = 60_000_000
_MAX_AHEAD_US = 1_000_000


def identify(access: Access, api_key: str) -> Credentials:
    if not api_key:
        raise BinanceError(errors.BAD_KEY_FORMAT)
    credentials = access.credentials(api_key)
    if credentials is None:
        raise BinanceError(errors.BAD_KEY)
    return credentials


def authenticate(
    access: Access, api_key: str, params: Params, payloads: Iterable[bytes]
) -> Credentials:
    """Clients differ in what they sign, so any one of `payloads` will do."""
    credentials = identify(access, api_key)
    signature = params.required("signature").encode()
    for payload in payloads:
        if credentials.has_signed(payload, signature):
            _check_timing(params)
            return credentials
    raise BinanceError(errors.BAD_SIGNATURE)


def _check_timing(params: Params) -> None:
    window_us = params.units("recvWindow", 3) if params.get("recvWindow") else _DEFAULT_WINDOW_US
    if window_us > _MAX_WINDOW_US:
        raise BinanceError(errors.ABOVE_LIMIT.about("recvWindow", _MAX_WINDOW_US // 1000))
    sent_ms = params.time_ms("timestamp")
    if sent_ms is None:
        raise BinanceError(errors.MISSING.about("timestamp"))
    age_us = now_us() - sent_ms * 1000
    if age_us <= -_MAX_AHEAD_US:
        raise BinanceError(errors.TOO_EARLY)
    if age_us > window_us:
        raise BinanceError(errors.TOO_LATE)
