"""Puts the admin API together. An error is `{"error": message}`."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from api.admin import (
    accounts,
    actions,
    alerts,
    cookbook,
    custody,
    desk,
    futures,
    keys,
    markets,
    orders,
    signers,
)
from api.admin.fields import describe
from api.admin.guard import Admin, AnyOperator, Guard
from api.http import json_response
from api.service import RefusedError
from schemas.codes import Reason, names
from sinks.history import HistoryUnavailable


def add_admin_calls(app: FastAPI, admin: Admin) -> None:
    app.title, app.version = "Tapeline admin API", "1"
    app.add_middleware(Guard, admin)
    for calls in (
        markets,
        accounts,
        orders,
        futures,
        desk,
        keys,
        signers,
        alerts,
        cookbook,
        custody,
        actions,
    ):
        app.include_router(calls.router)

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi(request: Request, _: AnyOperator) -> dict[str, Any]:
        return app.openapi() | {"servers": [{"url": request.scope["root_path"]}]}

    add_error_handlers(app)


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def failed(request: Request, error: HTTPException) -> Response:
        return json_response(error.status_code, {"error": error.detail})

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        # A place starts with "body", "query" or "path", which means nothing at the CLI.
        faults = [fault | {"loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors()]
        return json_response(400, {"error": describe(faults)})

    @app.exception_handler(HistoryUnavailable)
    async def without_history(request: Request, error: HistoryUnavailable) -> Response:
        return json_response(503, {"error": f"history is unavailable: {error}"})

    @app.exception_handler(RefusedError)
    async def refused(request: Request, error: RefusedError) -> Response:
        return refusal_for(error)


def refusal_for(error: RefusedError) -> Response:
    status = 503 if error.reason >= Reason.NOT_READY else 400
    cause = names(Reason)[error.reason].replace("_", " ")
    return json_response(status, {"error": f"the exchange answered: {cause}"})
