"""Loaded by schemathesis, in its own environment: gets each request past its gate."""

import hmac
import json
import os
import sys
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import schemathesis

from tests.fuzz.shapes import SHAPES, USUAL
from tests.loopback import refuse_other_hosts

sys.addaudithook(refuse_other_hosts)
HELD = json.loads(os.environ["FUZZ_CREDENTIALS"])


def let_in(request):
    path = request.path_url
    if path.startswith("/admin/"):
        request.headers["Authorization"] = f"Bearer {HELD['token']}"
    elif path.startswith("/console/"):
        request.headers["Cookie"] = HELD["cookie"]
        # As from many visitors, or the limits on one would answer nearly everything.
        request.headers["X-Forwarded-For"] = "10." + ".".join(map(str, os.urandom(3)))
    elif path.startswith(("/api/", "/fapi/", "/sapi/")):
        sign(request)
    return request


def sign(request):
    """What was drawn goes over a call that is valid, so that much of it reaches the core."""
    url, _, query = request.url.partition("?")
    drawn = dict(parse_qsl(query, keep_blank_values=True))
    terms = USUAL | SHAPES.get(drawn.pop("shape", ""), {}) | drawn
    query = urlencode({"timestamp": time.time_ns() // 10**6, "recvWindow": 60_000} | terms)
    signature = hmac.digest(HELD["secret"].encode(), query.encode(), "sha256").hex()
    request.url = f"{url}?{query}&signature={signature}"
    request.headers["X-MBX-APIKEY"] = HELD["api_key"]


schemathesis.auth.set_from_requests(let_in)


@schemathesis.check
def no_internal_error(context, response, case):
    """A 503 is an answer of ours, such as that a limit on waiting calls is reached."""
    with Path("statuses").open("a") as statuses:
        print(response.status_code, file=statuses)
    assert response.status_code < 500 or response.status_code == 503, response.text
