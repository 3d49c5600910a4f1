"""Binance's calls over HTTP: the routes, and how a request carries parameters and a signature."""

import re
from collections.abc import Iterator
from urllib.parse import parse_qsl

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from api.access import Caller
from api.binance import errors, gate
from api.binance.calls import CALLS, Call
from api.binance.errors import BinanceError, Failure
from api.binance.futures.calls import CALLS as FUTURES_CALLS
from api.binance.params import Params
from api.binance.trading import Ticket
from api.http import MAX_QUERY_BYTES, Headers, TooLargeError, json_response, read_body, send_json
from api.service import RefusedError, Service
from schemas.codes import Reason

_PLAIN_PAIR = re.compile("&([^&=]*)=([^&]+)")
_SIGNATURE = re.compile(rb"&signature=[^&]*")


def endpoints(service: Service, own_calls: list[Call]) -> dict[tuple[str, str], ASGIApp]:
    by_route: dict[tuple[str, str], ASGIApp] = {}
    tables = [("/api/v3", CALLS, service), ("/fapi/v1", FUTURES_CALLS, service.for_perpetuals())]
    for root, calls, served in [*tables, ("", own_calls, service)]:
        for call in calls:
            method, path = call.route.split()
            by_route[method, path if path[0] == "/" else f"{root}/{path}"] = _Endpoint(served, call)
    return by_route


def refuse_other_calls(app: FastAPI, service: Service) -> None:
    @app.exception_handler(HTTPException)
    async def unsupported(request: Request, error: HTTPException) -> Response:
        return _refusal(
            service, _key_and_caller(service, request.scope)[1], errors.UNSUPPORTED_CALL
        )


class _Endpoint:
    """A raw ASGI endpoint, since a signature covers the request's exact bytes."""

    def __init__(self, service: Service, call: Call) -> None:
        self._service = service
        self._call = call

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        api_key, caller = _key_and_caller(self._service, scope)
        try:
            content = await self._answer(
                caller, api_key, scope["query_string"], await read_body(receive)
            )
        except ClientDisconnect:
            return
        except gate.CALL_ERRORS as error:
            failure = gate.failure_of(self._service, error)
        except TooLargeError as error:
            failure = errors.TOO_LARGE.about(error)
        else:
            await send_json(send, 200, content, _usage_headers(caller))
            return
        await _refusal(self._service, caller, failure)(scope, receive, send)

    async def _answer(self, caller: Caller, api_key: str, query: bytes, body: bytes) -> object:
        if len(query) > MAX_QUERY_BYTES:
            raise TooLargeError(f"The query is over {MAX_QUERY_BYTES} bytes.")
        params = _parse(query)
        if body:
            params = Params(_parse(body) | params)
        service = self._service
        if service.exchange.may_lag and self._call.permission and not await service.catch_up():
            raise RefusedError(Reason.NOT_READY)
        started = gate.start(service, caller, self._call, params, api_key, _payloads(query, body))
        if isinstance(started, Ticket):
            return started.report(started.market, await service.execute(started.request))
        return await started


def _refusal(service: Service, caller: Caller, failure: Failure) -> Response:
    failure = gate.turn_away(service, caller, failure)
    response = json_response(failure.status, failure.as_json())
    response.raw_headers += _usage_headers(caller)
    if failure.retry_after_s:
        response.headers["retry-after"] = str(failure.retry_after_s)
    return response


def _key_and_caller(service: Service, scope: Scope) -> tuple[str, Caller]:
    api_key, hops = b"", []
    for name, value in scope["headers"]:
        if name == b"x-mbx-apikey":
            api_key = value
        elif name == b"x-forwarded-for":
            hops.append(value)
    peer, forwarded_for = (scope["client"] or [""])[0], b",".join(hops).decode("latin-1")
    return api_key.decode("latin-1"), service.access.caller(peer, forwarded_for)


def _usage_headers(caller: Caller) -> Headers:
    weight = b"%d" % caller.used_weight
    headers = [(b"x-mbx-used-weight", weight), (b"x-mbx-used-weight-1m", weight)]
    if caller.order_limit:
        headers.append((b"x-mbx-order-count-10s", b"%d" % caller.order_count))
    return headers


def _parse(form: bytes) -> Params:
    text = form.decode("latin-1")
    # Nearly no order has an escape in it, and `parse_qsl` would be a tenth of its whole cost.
    pairs = parse_qsl(text) if "%" in text or "+" in text else _PLAIN_PAIR.findall(f"&{text}")
    params = Params(pairs)
    if len(params) < len(pairs):
        raise BinanceError(errors.DUPLICATE_PARAMETER)
    return params


def _payloads(query: bytes, body: bytes) -> Iterator[bytes]:
    """What the client may have signed: the query and then the body, without the signature."""
    raw = _SIGNATURE.sub(b"", b"&" + query)[1:] + _SIGNATURE.sub(b"", b"&" + body)[1:]
    yield raw
    # python-binance signs these two unescaped. Undoing `%26` too would let parameters be merged.
    yield raw.replace(b"%3A", b":").replace(b"%2F", b"/")
