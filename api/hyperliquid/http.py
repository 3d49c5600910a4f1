"""Hyperliquid's calls over HTTP. A failure outside the protocol is a status and a text."""

from collections.abc import Awaitable, Callable

from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from api.access import Caller
from api.allowances import caller_of
from api.http import TooLargeError, read_body, send_json
from api.hyperliquid.errors import words_for
from api.rate_limits import RateLimitedError
from api.service import RefusedError, Service
from schemas.codes import Reason, names
from sinks.history import HistoryUnavailable

MAX_BODY_BYTES = 64 * 1024


class HttpError(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.status = status
        self.text = text


CALL_ERRORS = (HttpError, TooLargeError, RefusedError, RateLimitedError, HistoryUnavailable)


class Endpoint:
    def __init__(self, service: Service, answer: Callable[[Caller, bytes], Awaitable[object]]):
        self._service = service
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = caller_of(self._service.access, scope)
        self._service.traffic.requests += 1
        try:
            content = await self._answer(caller, await read_body(receive, MAX_BODY_BYTES))
        except ClientDisconnect:
            return
        except CALL_ERRORS as error:
            status, text = failure_of(self._service, error)
            response = PlainTextResponse(text, status)
            if isinstance(error, RateLimitedError):
                response.headers["retry-after"] = str(error.retry_after_s)
            await response(scope, receive, send)
        else:
            await send_json(send, 200, content, [])


def failure_of(service: Service, error: Exception) -> tuple[int, str]:
    """The status and text for one of `CALL_ERRORS`. It is counted as a refusal."""
    if isinstance(error, RefusedError):
        status = 504 if error.reason == Reason.OUTCOME_UNKNOWN else 503
        cause, text = names(Reason)[error.reason], words_for(error.reason)
    elif isinstance(error, RateLimitedError):
        status, cause = 429, "rate_limited"
        text = (
            f"Too many cumulative requests sent: the limit is {error.limit} in {error.period_s} s."
        )
    elif isinstance(error, HttpError):
        status, cause, text = error.status, "bad_call", error.text
    elif isinstance(error, TooLargeError):
        status, cause, text = 413, "bad_call", str(error)
    else:
        status, cause, text = 503, "history_unavailable", "History is not available just now."
    service.traffic.refusals[cause] += 1
    return status, text


def unreadable(cause: object) -> HttpError:
    text = f"Failed to deserialize the JSON body into the target type: {cause}"
    return HttpError(422, text[:300])
