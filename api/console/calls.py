"""Puts the console's own calls together, under `/console`. An error is `{"error": message}`."""

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.admin.app import add_error_handlers, refusal_for
from api.admin.guard import Admin, refusal_of
from api.allowances import subscriber_of
from api.console import security, signing_in
from api.console.passwords import Passwords
from api.console.serving import HEADERS
from api.console.throttle import Throttle
from api.console.visit import LOGIN_COOKIE, Console, login_of
from api.http import TooLargeError, json_response, read_body
from api.rate_limits import RateLimitedError
from api.service import RefusedError
from api.sites import CROSS_SITE, UNKNOWN_HOST, is_cross_site, is_known_host
from api.totp import Totp
from schemas.codes import Reason

_MAX_BODY_BYTES = 8 * 1024


def console_endpoints(
    app: FastAPI, admin: Admin, passwords: Passwords
) -> dict[tuple[str, str], ASGIApp]:
    """Fills a bare app, and gives it by each of its methods and paths."""
    service, master_key = admin.service, admin.master_key
    app.state.console = Console(
        admin, passwords, Throttle(service.access), Totp(service, master_key)
    )
    app.add_middleware(_Gate, admin)
    add_error_handlers(app)

    @app.exception_handler(RateLimitedError)
    async def throttled(request: Request, error: RateLimitedError) -> Response:
        text = f"too many attempts; try again in {error.retry_after_s} s"
        return refusal_of(HTTPException(429, text, {"Retry-After": str(error.retry_after_s)}))

    @app.exception_handler(RefusedError)
    async def refused(request: Request, error: RefusedError) -> Response:
        if error.reason == Reason.BAD_SECOND_FACTOR:
            return json_response(400, {"error": "the code is wrong, or used; wait for the next"})
        return refusal_for(error)

    endpoints: dict[tuple[str, str], ASGIApp] = {}
    for router in (signing_in.router, security.router):
        app.include_router(router, prefix="/console")
        for route in router.routes:
            assert isinstance(route, APIRoute)
            endpoints |= {(method, f"/console{route.path}"): app for method in route.methods or ()}
    return endpoints


class _Gate:
    """Stands before the router, so that nothing from another site is parsed."""

    def __init__(self, app: ASGIApp, admin: Admin) -> None:
        self._app = app
        self._admin = admin

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS | {"cache-control": "no-store"})
            await send(message)

        async def receive_again() -> Message:
            return {"type": "http.request", "body": body}

        answer = self._app
        try:
            self._check_site(Headers(scope=scope))
            body = await read_body(receive, _MAX_BODY_BYTES)
            await self._wait_for_turn(scope)
        except ClientDisconnect:
            return
        except TooLargeError as error:
            answer = json_response(413, {"error": str(error)})
        except HTTPException as error:
            answer = refusal_of(error)
        await answer(scope, receive_again, send_privately)

    def _check_site(self, headers: Headers) -> None:
        host, names = headers.get("host", ""), self._admin.service.access.settings.host_names
        if is_cross_site(host, headers.get("origin", ""), headers.get("sec-fetch-site", "")):
            raise HTTPException(403, CROSS_SITE)
        if (names or self._admin.sandbox) and not is_known_host(host, names):
            raise HTTPException(403, UNKNOWN_HOST)

    async def _wait_for_turn(self, scope: Scope) -> None:
        """The view must show what any other gateway has revoked.

        In an outage a page may still have its credentials, which each call checks for itself.
        """
        service = self._admin.service
        service.allowances.console_calls.charge(subscriber_of(service.access, scope))
        if not (await service.catch_up() and service.exchange.is_ready):
            cookie = Request(scope).cookies.get(LOGIN_COOKIE, "")
            # The view may lack a login that is good, so that is no 401.
            if scope["path"] != "/console/session" or not login_of(self._admin, cookie):
                raise HTTPException(503, "the exchange is not ready")
