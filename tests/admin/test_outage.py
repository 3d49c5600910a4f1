"""An operator's login while things go wrong, which is when it is needed."""

import os
import signal

from tests.admin.test_roles import new_operator
from tests.console.visitors import Visitor
from tests.running import eventually


def test_a_sandbox_s_faults_spare_signing_in(exchange):
    olive, token = Visitor(exchange), new_operator(exchange, "markets")["token"]
    exchange.admin("POST", "/sandbox/faults", {"kind": "disconnect"})
    try:
        olive.do("sign-in/operator", token=token)
        assert olive.is_signed_in
    finally:
        exchange.admin("DELETE", "/sandbox/faults")


def test_a_login_outlasts_an_outage_and_reads_only_the_status(exchange):
    olive = Visitor(exchange)
    olive.do("sign-in/operator", token=new_operator(exchange, "viewer")["token"])
    os.kill(core := exchange.pids()["core"], signal.SIGSTOP)
    try:
        eventually(lambda: not exchange.is_healthy())
        token = olive.do("session")["token"]
        assert olive.admin(token, "GET", "/status").status_code == 200
        assert olive.admin(token, "GET", "/accounts").status_code == 503
        assert olive.post("sign-out").status_code == 503
        assert Visitor(exchange).post("session").status_code == 503
    finally:
        os.kill(core, signal.SIGCONT)
        eventually(exchange.is_healthy)
