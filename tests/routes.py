"""Every HTTP call that a gateway serves, taken from one as it starts."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from unittest.mock import patch

from api import server
from api.binance.rest import _Endpoint
from tests.link.parts import _serve


class Routes(NamedTuple):
    binance: dict  # Each `Call`, by its method and path.
    console: dict  # An OpenAPI document, as is the next.
    admin: dict
    others: set


def routes_of(exchange, tmp_path):
    with (
        patch.object(server, "with_fast_paths", wraps=server.with_fast_paths) as assembled,
        patch.object(server._Server, "serve"),
        ThreadPoolExecutor() as thread,  # Playwright may hold this one's loop.
    ):
        listeners = [socket.create_server(("127.0.0.1", 0)).detach() for _ in ("http", "fix")]
        starting = _serve(exchange.folder.root, tmp_path / "view", *listeners, 0)
        thread.submit(asyncio.run, starting).result()
    app, fast = assembled.call_args.args
    binance = {route: each._call for route, each in fast.items() if isinstance(each, _Endpoint)}
    console = fast["POST", "/console/session"].openapi()
    others = (fast.keys() | calls_in(app.openapi())) - binance.keys() - calls_in(console)
    return Routes(binance, console, exchange.admin("GET", "/openapi.json"), others)


def calls_in(document):
    return {(method.upper(), path) for path, each in document["paths"].items() for method in each}
