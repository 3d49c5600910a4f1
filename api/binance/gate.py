"""What every transport does with a call: check access, run its handler, and name its failure."""

from collections.abc import Awaitable, Iterable

from api.access import Caller
from api.binance import errors
from api.binance.calls import Call
from api.binance.errors import BinanceError, Failure
from api.binance.futures import errors as futures_errors
from api.binance.params import Params
from api.binance.signing import authenticate, identify
from api.binance.trading import Ticket
from api.rate_limits import GUESS_PERIOD_S, ORDER_PERIOD_S, WEIGHT_PERIOD_S, RateLimitedError
from api.service import RefusedError, Service
from schemas.codes import Reason, names
from sinks.history import HistoryUnavailable

CALL_ERRORS = (BinanceError, RefusedError, RateLimitedError, HistoryUnavailable)
_REASONS = names(Reason)
_LIMITS = {
    WEIGHT_PERIOD_S: errors.TOO_MUCH_WEIGHT,
    ORDER_PERIOD_S: errors.TOO_MANY_ORDERS,
    GUESS_PERIOD_S: errors.TOO_MANY_GUESSES,
}


def start(
    service: Service,
    caller: Caller,
    call: Call,
    params: Params,
    api_key: str,
    payloads: Iterable[bytes],
) -> Ticket | Awaitable[object]:
    """A ticket to submit, or an answer to await. Both steps may raise any of `CALL_ERRORS`."""
    account = admit(service, caller, call, params, api_key, payloads)
    return call.handle(service, account, params)


def admit(
    service: Service,
    caller: Caller,
    call: Call,
    params: Params,
    api_key: str,
    payloads: Iterable[bytes],
) -> int:
    """Check and charge a call. Gives its account, or 0 if it is public."""
    service.traffic.requests += 1
    service.check_ready()
    access = service.access
    weight = call.weight if isinstance(call.weight, int) else call.weight(params)
    if call.permission is None:
        access.charge_weight(caller, None, weight)
        return 0
    try:
        if call.is_signed:
            signer = authenticate(access, api_key, params, payloads)
        else:
            signer, params["apiKey"] = identify(access, api_key), api_key
        if not signer.allows(call.permission, caller.address):
            raise BinanceError(errors.BAD_KEY)
    except BinanceError:
        # Not to the key, or anyone who had seen it could use its allowance up.
        access.charge_weight(caller, None, weight)
        raise
    access.charge_weight(caller, signer if call.is_signed else None, weight)
    if call.orders:
        access.charge_orders(caller, signer.account, params.market(service.listing).id, call.orders)
    elif call.batch:
        for order in call.batch(params):
            if market := service.listing.find(order.get("symbol", "")):
                access.charge_orders(caller, signer.account, market.id, 1)
    return signer.key.account


def turn_away(service: Service, caller: Caller, failure: Failure) -> Failure:
    """The answer to a call that failed. One that never got as far as its weight costs 1."""
    if not caller.weight_limit and failure.status not in (429, 503):  # Those are our own limits.
        try:
            service.access.charge_weight(caller, None, 1)
        except RateLimitedError as error:
            return failure_of(service, error)
    return failure


def failure_of(service: Service, error: Exception) -> Failure:
    """One of `CALL_ERRORS`, in Binance's words. It is counted as a refusal."""
    service.traffic.refusals[_reason_of(error)] += 1
    if isinstance(error, BinanceError):
        return error.failure
    if isinstance(error, RefusedError):
        table = futures_errors.BY_REASON if service.listing.is_perpetual else errors.BY_REASON
        failure, problem = table[error.reason], service.exchange.problem
        if error.reason == Reason.NOT_READY and problem:
            return failure._replace(message=f"{failure.message} Cause: {problem}.")
        return failure
    if isinstance(error, RateLimitedError):
        failure = _LIMITS[error.period_s]
        return failure.about(error.limit)._replace(retry_after_s=error.retry_after_s)
    return errors.HISTORY_UNAVAILABLE


def _reason_of(error: Exception) -> str:
    if isinstance(error, RefusedError):
        return _REASONS[error.reason]
    if isinstance(error, BinanceError):
        return "bad_call"
    return "rate_limited" if isinstance(error, RateLimitedError) else "history_unavailable"
