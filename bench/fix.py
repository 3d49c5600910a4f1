"""Order entry over FIX, for each second of the gateway's CPU, beside the same over WebSocket."""

import hmac
import select
from contextlib import closing
from itertools import count, islice

from api.fix.codec import SOH, fields, frame, timestamp
from bench.gateway import SOCKET_CALLS, SOCKET_CASE, WINDOW, socket_cpu_s
from bench.measure import compare, report
from bench.served import Server, tapeline
from bench.signed_orders import Call, Traders
from bench.sockets import TIMEOUT_S, connect, read
from monitoring.clock import now_ms
from tapeline.admin import NewAccount

_TARGET = 20_000
_ANSWERS = b"\x01150=0\x01", b"\x01150=4\x01"  # New and Canceled: one for each call.
_FAILURES = b"\x01150=8\x01", b"\x0135=3\x01", b"\x0135=5\x01", b"\x0135=9\x01", b"\x0135=j\x01"


def run() -> None:
    with tapeline("--fix-port", "0") as (gateway, new_traders):
        rates = compare(
            SOCKET_CALLS,
            lambda: fix_cpu_s(gateway, new_traders()),
            lambda: socket_cpu_s(gateway, new_traders()),
        )
    figures = f"{rates.ours:,.0f}/s", f"{rates.theirs:,.0f}/s WS", f"{rates.ratio:.2f}x"
    report("FIX orders", SOCKET_CASE, *figures, f"{_TARGET:,}/CPU s", rates.ours >= _TARGET)


def fix_cpu_s(gateway: Server, traders: Traders) -> float:
    """Every report is stored before it is sent, those of fills too."""
    calls = list(islice(traders.usual(), SOCKET_CALLS))
    accounts = {call.account.account: call.account for call in calls}
    maker, taker = (_Client(gateway.fix_port, account) for account in accounts.values())
    with closing(maker.socket), closing(taker.socket):
        clients = dict(zip(accounts, (maker, taker), strict=True))
        script = [(c := clients[call.account.account], c.encode(call)) for call in calls]
        start_s, sent, answered = gateway.cpu_s(), 0, 0
        while answered < len(script):
            due, sent = script[sent : answered + WINDOW], answered + WINDOW
            for client in (maker, taker):
                client.socket.sendall(b"".join(data for own, data in due if own is client))
            ready = select.select([maker, taker], [], [], TIMEOUT_S)[0]
            assert ready, "the gateway has stopped answering"
            answered += sum(client.answers() for client in ready)
        return gateway.cpu_s() - start_s


class _Client:
    def __init__(self, port: int, account: NewAccount) -> None:
        self.socket = connect(port)
        self.fileno = self.socket.fileno
        self._numbers = count(1)
        self._sent = timestamp(now_ms())
        self._unread = b""
        signed = SOH.join((self._sent, "A", "1", "BENCH", "TAPELINE")).encode()
        proof = hmac.digest(account.secret.encode(), signed, "sha256").hex()
        logon = ("98", 0), ("108", 300), ("95", len(proof)), ("96", proof), ("553", account.api_key)
        self.socket.sendall(self._framed("A", *logon))
        assert b"\x0135=A\x01" in read(self.socket)

    def encode(self, call: Call) -> bytes:
        terms, always = call.terms, (("55", "BTCUSDT"), ("60", self._sent))
        if call.is_cancel:
            name = terms["origClientOrderId"]
            return self._framed("F", ("11", f"end-{name}"), ("41", name), ("54", 1), *always)
        return self._framed(
            "D",
            ("11", terms["newClientOrderId"]),
            ("54", 1 if terms["side"] == "BUY" else 2),
            ("38", terms["quantity"]),
            ("40", 2),
            ("44", terms["price"]),
            ("59", 1 if terms["timeInForce"] == "GTC" else 3),
            *always,
        )

    def answers(self) -> int:
        """How many one read completes."""
        whole, _, self._unread = (self._unread + read(self.socket)).rpartition(b"\x0110=")
        assert not any(failure in whole for failure in _FAILURES), whole
        return sum(map(whole.count, _ANSWERS))

    def _framed(self, kind: str, *body: tuple[str, object]) -> bytes:
        header = ("35", kind), ("49", "BENCH"), ("56", "TAPELINE"), ("34", next(self._numbers))
        return frame(fields(*header, ("52", self._sent), *body))
