"""The console's own calls, without a browser."""

import hmac
import secrets
import time

import requests

from tests.console.conftest import PASSWORD


class Visitor:
    """Keeps cookies. With an `address`, it comes through the exchange's trusted proxy."""

    def __init__(self, exchange, address=None):
        self.url = exchange.url
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.headers.update({"Connection": "close", "X-Forwarded-For": address})

    def post(self, path, headers=None, **body):
        return self.http.post(f"{self.url}/console/{path}", json=body, headers=headers)

    def get(self, path):
        return self.http.get(f"{self.url}/console/{path}").json()

    def do(self, path, **body):
        response = self.post(path, **body)
        assert response.ok, response.text
        return response.json()

    def sign_up(self):
        self.name = f"user-{secrets.token_hex(4)}"
        self.do("sign-up", name=self.name, password=PASSWORD)
        return self

    def sign_in(self, name, password=PASSWORD, **rest):
        return self.post("sign-in", name=name, password=password, **rest).status_code

    @property
    def is_signed_in(self):
        return {200: True, 401: False}[self.post("session").status_code]

    def admin(self, token, method, path, body=None):
        headers = {"Authorization": f"Bearer {token}"}
        return self.http.request(method, f"{self.url}/admin/v1{path}", json=body, headers=headers)

    def key_works(self, key):
        query = f"timestamp={time.time_ns() // 10**6}&recvWindow=60000"
        signature = hmac.digest(key["secret"].encode(), query.encode(), "sha256").hex()
        url = f"{self.url}/api/v3/account?{query}&signature={signature}"
        response = self.http.get(url, headers={"X-MBX-APIKEY": key["api_key"]})
        return {200: True, 401: False}[response.status_code]
