"""As much of another exchange as the feed needs. BTC has always just traded there, at 1,000."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from monitoring.clock import now_ms

_MARKET = {"symbol": "BTCUSDT", "baseAsset": "BTC", "quoteAsset": "USDT", "status": "TRADING"}
_CONFIG = """
[indexes.BTCUSDT-PERP]
sources = [{{exchange = "binance", symbol = "BTC/USDT", url = "http://127.0.0.1:{port}"}}]
"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answers = {
            "/api/v3/exchangeInfo": {"symbols": [_MARKET]},
            "/api/v3/aggTrades": [{"a": 1, "p": "1000", "q": "1", "T": now_ms(), "m": True}],
        }
        answer = answers.get(self.path.partition("?")[0], {"symbols": []})
        with suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def index_source():
    """Gives the lines of configuration that name it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield _CONFIG.format(port=server.server_port)
        finally:
            server.shutdown()
