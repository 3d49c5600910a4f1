"""A new customer, and a valid body for each of the console's calls, for the fuzzer to spoil.

One customer would not do for all: a call that succeeds may end the login, and each has few tries.
"""

import hmac
import secrets
import time
from base64 import b32decode

import requests

PASSWORD = "long enough to do"


class Customer:
    def __init__(self, url, has_password):
        self._url, self._name, self.cookie = url, new_name(), ""
        if has_password:
            self._post("sign-up", name=self._name, password=PASSWORD)
        else:
            self._post("sign-in/guest")

    def prepare_for(self, call):
        """Gives the call's body, having made whatever it names."""
        proof = {"password": PASSWORD, "code": ""}
        match call:
            case "sign-up":
                return {"name": new_name(), "password": PASSWORD}
            case "sign-in":
                return proof | {"name": self._name}
            case "logins/revoke":
                return {"id": self.cookie.partition("=")[2].partition(".")[0]}
            case "keys/revoke":
                self._post("keys", **proof)
                return {"id": self._send("GET", "keys")[0]["id"]}
            case "totp" | "totp/remove":
                offer = self._post("totp/offer")
                enrolment = proof | {"nonce": offer["nonce"], "code": code_of(offer["secret"], 0)}
                if call == "totp":
                    return enrolment
                self._post("totp", **enrolment)
                return proof | {"code": code_of(offer["secret"], 1)}
            case "keys" | "password":
                return proof
        return {}

    def _post(self, call, **body):
        return self._send("POST", call, body)

    def _send(self, method, call, body=None):
        headers = {"Cookie": self.cookie, "X-Forwarded-For": new_address()}
        answer = requests.request(method, self._url + call, json=body, headers=headers, timeout=30)
        assert answer.ok, f"{call}: {answer.text}"
        if login := answer.cookies.get("tapeline_login"):
            self.cookie = f"tapeline_login={login}"
        return answer.json()


def new_name():
    return f"user-{secrets.token_hex(8)}"


def new_address():
    return "10." + ".".join(map(str, secrets.token_bytes(3)))


def code_of(secret, steps_ahead):
    """RFC 6238, as the fuzzer's environment has no library for it."""
    step = int(time.time()) // 30 + steps_ahead
    digest = hmac.digest(b32decode(secret), step.to_bytes(8, "big"), "sha1")
    number = int.from_bytes(digest[digest[-1] % 16 :][:4], "big") % 2**31
    return f"{number % 10**6:06}"
