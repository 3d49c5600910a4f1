"""Loaded by schemathesis, in its own environment: gets each request past its gate."""

import hmac
import json
import os
import sys
import time
from pathlib import Path
from random import Random
from urllib.parse import parse_qsl, urlencode

import schemathesis

from tests.fuzz.customers import Customer, new_address
from tests.fuzz.shapes import SHAPES, USUAL
from tests.loopback import refuse_other_hosts

sys.addaudithook(refuse_other_hosts)
HELD = json.loads(os.environ["FUZZ_CREDENTIALS"])
RANDOM = Random(HELD["seed"])  # Hypothesis resets the shared one for each case.
PROOFS = {"sign-in/operator": {"token": HELD["token"]}, "sign-in/link": {"ticket": HELD["ticket"]}}


def let_in(request):
    path = request.path_url
    if path.startswith("/admin/"):
        request.headers["Authorization"] = f"Bearer {HELD['token']}"
    elif path.startswith("/console/"):
        visit(request)
    elif path.startswith(("/api/", "/fapi/", "/sapi/")):
        sign(request)
    return request


def visit(request):
    """Much of what was drawn is made valid, since no drawn name, password, code or id is right."""
    # As from many visitors, or the limits on one would answer nearly everything.
    request.headers.update({"Cookie": HELD["cookie"], "X-Forwarded-For": new_address()})
    try:
        drawn = json.loads(request.body or "{}")
    except ValueError:
        return
    if not isinstance(drawn, dict) or (request.body and RANDOM.random() < 0.5):
        return
    root, middle, call = request.url.partition("/console/")
    has_password = call in ("sign-in", "password") or RANDOM.random() < 0.05  # Hashing is slow.
    customer = Customer(root + middle, has_password)
    valid = PROOFS.get(call) or customer.prepare_for(call)
    request.headers["Cookie"] = customer.cookie
    if request.body:
        mended = {name: value for name, value in valid.items() if RANDOM.random() < 0.8}
        request.prepare_body(None, None, drawn | mended or valid)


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
        print(response.status_code, case.operation.label, file=statuses)
    assert response.status_code < 500 or response.status_code == 503, response.text
