"""Faults on REST calls. The admin API, signing in and `/health` are spared."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.sandbox.faults import Fault, Faults

LOST_ANSWER_S = 120  # How long a client that never gives up is kept waiting.


def with_faults(
    endpoints: Mapping[tuple[str, str], ASGIApp], faults: Faults
) -> dict[tuple[str, str], ASGIApp]:
    return {route: _faulty(endpoint, faults) for route, endpoint in endpoints.items()}


def _faulty(endpoint: ASGIApp, faults: Faults) -> ASGIApp:
    def dispatch(scope: Scope, receive: Receive, send: Send) -> Any:
        if faults.in_force:
            api_key = Headers(scope=scope).get("x-mbx-apikey", "")
            is_order = scope["method"] != "GET" and scope["path"] != "/info"
            if fault := faults.strike("rest", api_key, is_order=is_order):
                return _suffer(fault, endpoint, scope, receive, send)
        return endpoint(scope, receive, send)

    return dispatch


async def _suffer(
    fault: Fault, endpoint: ASGIApp, scope: Scope, receive: Receive, send: Send
) -> None:
    if fault.delay_ms:
        # Read first: like one held up on its way, the call arrives even if its sender gives up.
        received = [await receive()]
        await asyncio.sleep(fault.delay_ms / 1000)

        async def receive_late() -> Message:
            return received.pop() if received else await receive()

        return await endpoint(scope, receive_late, send)
    if fault.kind == "lose":
        await endpoint(scope, receive, _discard)
        with suppress(TimeoutError):
            async with asyncio.timeout(LOST_ANSWER_S):
                await _until_gone(receive)
    # ASGI has no way to drop a connection. `send` is a method of uvicorn's request cycle.
    cast(Any, send).__self__.transport.abort()
    return await _until_gone(receive)


async def _discard(message: Message) -> None:
    pass


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
