"""Who is calling, and what their roles allow."""

import asyncio
import hmac
import re
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Request, Response
from msgspec.structs import replace
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.allowances import subscriber_of
from api.http import TooLargeError, json_response, read_body
from api.keys import OPERATOR_HEADER, admin_token, operator_token
from api.service import Service
from connectors.chains.settings import ChainSettings
from engine.admission import request
from engine.admission.registry import Registry
from schemas.notes import CancelAll, IssueOperatorKey, Operation, Role

MAX_NAME_LENGTH = 64
CUSTOMERS_NAMES = "account [0-9]+|[(]sign-up[)]"  # What the console logs their commands under.


@dataclass(frozen=True)
class Admin:
    """What all calls share."""

    service: Service
    master_key: bytes = field(repr=False)
    sandbox: bool
    chains: Mapping[str, ChainSettings]
    rules_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    funding_lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Operator:
    """Whoever made this call."""

    def __init__(self, admin: Admin, name: str, roles: tuple[Role, ...], key_id: str = "") -> None:
        self.admin = admin
        self.view = admin.service.view
        self.name = name
        self.key_id = key_id  # Empty for the data folder's own token.
        self._roles = roles

    def has_role(self, *any_of: Role) -> bool:
        return not {*any_of, "owner"}.isdisjoint(self._roles)

    def check_role(self, *any_of: Role, to: str = "make this call") -> None:
        if not self.has_role(*any_of):
            allowed = dict.fromkeys([*any_of, "owner"])
            raise HTTPException(403, f"it takes the role {' or '.join(allowed)} to {to}")

    async def carry_out(self, note: Operation | CancelAll) -> request.Request:
        """Log a command in this operator's name, and wait until the view shows it."""
        return await self.admin.service.execute(request.operate(replace(note, operator=self.name)))


def _with_role(*any_of: Role) -> Callable[[Request], Coroutine[None, None, Operator]]:
    async def operator_of(call: Request) -> Operator:
        operator: Operator = call.scope["operator"]
        operator.check_role(*any_of)
        return operator

    return operator_of


AnyOperator = Annotated[Operator, Depends(_with_role("viewer", "auditor", "markets", "accounts"))]
AccountsViewer = Annotated[Operator, Depends(_with_role("viewer", "auditor", "accounts"))]
MarketsOperator = Annotated[Operator, Depends(_with_role("markets"))]
AccountsOperator = Annotated[Operator, Depends(_with_role("accounts"))]
Auditor = Annotated[Operator, Depends(_with_role("auditor"))]
Owner = Annotated[Operator, Depends(_with_role())]


def checked_name(name: str) -> str:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and name == name.strip()):
        raise ValueError(f"a name is 1 to {MAX_NAME_LENGTH} printable characters, unpadded")
    return name


def operators_name(name: str) -> str:
    if re.fullmatch(CUSTOMERS_NAMES, name):
        raise ValueError("the log keeps that name for customers")
    return checked_name(name)


class Guard:
    """Stands before the router, so that nothing of a stranger's is parsed, on any path."""

    def __init__(self, app: ASGIApp, admin: Admin) -> None:
        self._app = app
        self._admin = admin

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_status = scope["path"] == "/admin/v1/status"
        try:
            # The body comes first, or a slow one could outlast the key that it was sent under.
            body = await read_body(receive)
            scope["operator"] = await authenticate(self._admin, scope, even_if_unready=is_status)
        except ClientDisconnect:
            return None
        except TooLargeError as error:
            return await json_response(413, {"error": str(error)})(scope, receive, send)
        except HTTPException as error:
            return await refusal_of(error)(scope, receive, send)

        async def receive_again() -> Message:
            return {"type": "http.request", "body": body}

        # `curl -d` calls it a form.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        return await self._app(scope, receive_again, send)


def refusal_of(error: HTTPException) -> Response:
    response = json_response(error.status_code, {"error": error.detail})
    response.headers.update(error.headers or {})
    return response


async def authenticate(admin: Admin, scope: Scope, *, even_if_unready: bool = False) -> Operator:
    """An unready view may not show a revocation yet, so only monitoring goes on without one."""
    exchange, is_current = admin.service.exchange, await admin.service.catch_up()
    if not (even_if_unready or (is_current and exchange.is_ready)):
        problem = exchange.problem or "too many calls are waiting"
        raise HTTPException(503, f"the exchange is not ready: {problem}")
    headers = Headers(scope=scope)
    token = headers.get("authorization", "").removeprefix("Bearer ")
    key = key_of_token(admin, token, subscriber_of(admin.service.access, scope))
    admin.service.allowances.operator_calls.charge(key.key_id if key else "")
    if key:
        # A login is the same person as the key that it came from.
        login = admin.service.view.registry.logins.by_id.get(key.key_id)
        return Operator(admin, key.holder, key.roles, (login and login.operator_key) or key.key_id)
    try:
        name = operators_name(unquote(headers.get(OPERATOR_HEADER, "owner")))
    except ValueError as error:
        raise HTTPException(400, f"{OPERATOR_HEADER}: {error}") from None
    return Operator(admin, name, ("owner",))


def key_of_token(admin: Admin, token: str, subscriber: str) -> IssueOperatorKey | None:
    """None is the owner's own token. No limit bars a right one: strangers may share its address."""
    service, master_key = admin.service, admin.master_key
    if token:
        key = _grant(service.view.registry, token.partition(".")[0])
        expected = operator_token(master_key, key.key_id) if key else admin_token(master_key)
        if hmac.compare_digest(token.encode(), expected.encode()):
            return key
        service.traffic.refusals["wrong_token"] += 1
        service.allowances.wrong_tokens.charge(subscriber)
    else:
        service.allowances.tokenless_calls.charge(subscriber)
    raise HTTPException(401, "the token is missing, wrong or revoked")


def _grant(registry: Registry, key_id: str) -> IssueOperatorKey | None:
    """An operator key, or an operator's login in the form of one."""
    login = registry.logins.by_id.get(key_id)
    if login is None or login.account:
        return registry.operator_keys.get(key_id)
    roles = registry.operator_keys[login.operator_key].roles if login.operator_key else ("owner",)
    return IssueOperatorKey(key_id, login.operator, roles)
