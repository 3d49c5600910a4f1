"""A client that sends exactly what it is told to, for all that ccxt would not send."""

import hmac
import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from websockets.sync.client import connect

from monitoring.clock import now_ms

ORDER = {
    "symbol": "BTCUSDT",
    "side": "BUY",
    "type": "LIMIT",
    "timeInForce": "GTC",
    "price": "100",
    "quantity": "1",
}


def send(exchange, method, target, body=None, headers=None):
    """The status and the JSON body."""
    with closing(HTTPConnection("127.0.0.1", exchange.port, timeout=30)) as connection:
        connection.request(method, target, body, headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def socket_to(exchange, path, **options):
    return connect(f"ws://127.0.0.1:{exchange.port}{path}", proxy=None, max_queue=None, **options)


def aimed(client_class, url):
    """One of python-binance's classes, which hold their URLs in constants, aimed at `url`."""

    def moved(target):
        host = url.replace("http", "ws") if target.startswith("ws") else url
        return host + urlsplit(target).path

    names = [name for name in dir(client_class) if name.endswith("_URL")]
    urls = {name: moved(getattr(client_class, name)) for name in names}
    return type(client_class.__name__, (client_class,), urls)


class Raw:
    def __init__(self, exchange, account, root="/api/v3/"):
        self.root = root
        self.exchange = exchange
        self.account = account

    def sign(self, text):
        return hmac.digest(self.account.secret.encode(), text.encode(), "sha256").hex()

    def send(self, method, target, body=None):
        headers = {"X-MBX-APIKEY": self.account.api_key}
        return send(self.exchange, method, self.root + target, body, headers)

    def call(self, method, path, **params):
        params = {"timestamp": now_ms()} | params
        query = urlencode({name: value for name, value in params.items() if value is not None})
        return self.send(method, f"{path}?{query}&signature={self.sign(query)}")

    def ok(self, method, path, **params):
        status, answer = self.call(method, path, **params)
        assert status == 200, answer
        return answer

    def place(self, **terms):
        return self.ok("POST", "order", **ORDER | terms)
