"""The paths of Hyperliquid's protocol."""

from functools import partial

from starlette.types import ASGIApp

from api.hyperliquid.exchange import act
from api.hyperliquid.http import Endpoint
from api.hyperliquid.info.calls import inform
from api.hyperliquid.signed import Context


def hyperliquid_endpoints(context: Context) -> dict[tuple[str, str], ASGIApp]:
    return {
        ("POST", "/exchange"): Endpoint(context.service, partial(act, context)),
        ("POST", "/info"): Endpoint(context.service, partial(inform, context)),
    }
