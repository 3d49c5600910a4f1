"""The trading page in Chromium, while a real exchange sends it 1,000 trades a second."""

import random
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

from playwright.sync_api import Page

from bench import served
from bench.measure import percentile, report
from bench.settings import samples
from bench.signed_orders import Call, Traders
from bench.sockets import framed, websockets_to
from tests.console.browser import DESKTOP, chromium

TRADES_PER_S = 1000
TRADES_PER_BURST = 10
RESTING_ORDERS = 400
MAX_UNANSWERED = 200
KEY_EVERY_MS = 200

# Runs before the page's own scripts. `drain` hands the samples over, so that they hold no memory.
_PROBE = """
let [frames, keys, updates, last] = [[], [], 0, performance.now()];
window.WebSocket = class extends WebSocket {
  constructor(url) { super(url); this.addEventListener("message", () => updates++); }
};
(function onFrame() {
  const now = performance.now();
  frames.push(now - last);
  last = now;
  requestAnimationFrame(onFrame);
})();
addEventListener("keydown", ({ timeStamp }) =>
  requestAnimationFrame(() => setTimeout(() => keys.push(performance.now() - timeStamp))));
window.drain = () => {
  const samples = [frames, keys, updates];
  [frames, keys, updates, last] = [[], [], 0, performance.now()];
  return samples;
};
"""


def run() -> None:
    warm_up_s, measured_s = samples(15, 1), samples(60, 2)
    stop = Event()
    with served.tapeline() as (gateway, new_traders), chromium() as browser:
        page = browser.new_page(viewport=DESKTOP)
        page.add_init_script(_PROBE)
        page.goto(f"http://127.0.0.1:{gateway.port}/console/#/trade/BTCUSDT")
        page.get_by_label("Price", exact=True).focus()
        with ThreadPoolExecutor() as threads:
            trading = threads.submit(_trade, gateway.port, new_traders(), stop)
            try:
                _type_for(page, warm_up_s)
                before_bytes = _heap_bytes(page)
                frames_ms, keys_ms, rate = _type_for(page, measured_s)
                growth_mb = (_heap_bytes(page) - before_bytes) / 1e6
            finally:
                stop.set()
            trading.result()
    kept_up = rate >= 0.98 * TRADES_PER_S
    case = f"{TRADES_PER_S:,} trades/s, {measured_s} s"
    report("page updates", case, f"{rate:,.0f}/s")
    for what, times_ms, most_ms in (("page frame", frames_ms, 50), ("page input", keys_ms, 100)):
        p50, p99 = percentile(times_ms, 0.5), percentile(times_ms, 0.99)
        figures = f"p99 {p99:.0f} ms", f"p50 {p50:.0f} ms", ""
        report(what, case, *figures, f"p99 under {most_ms} ms", kept_up and p99 < most_ms)
    report(
        "page heap", case, f"{growth_mb:+.2f} MB", "", "", "under 1 MB", kept_up and growth_mb < 1
    )


def _type_for(page: Page, seconds: float) -> tuple[list[float], list[float], float]:
    """The gaps between frames, the delays from a key to its paint, and the updates a second."""
    page.evaluate("drain()")
    started = time.monotonic()
    while time.monotonic() < started + seconds:
        for key in ("1", "Backspace"):
            page.keyboard.press(key)
            page.wait_for_timeout(KEY_EVERY_MS)
    frames_ms, keys_ms, updates = page.evaluate("drain()")
    return frames_ms, keys_ms, updates / (time.monotonic() - started)


def _heap_bytes(page: Page) -> int:
    inspector = page.context.new_cdp_session(page)
    inspector.send("HeapProfiler.collectGarbage")
    return int(inspector.send("Runtime.getHeapUsage")["usedSize"])


def _trade(port: int, traders: Traders, stop: Event) -> None:
    with websockets_to(port, "/ws-api/v3") as [client]:
        started, unanswered = time.monotonic(), 0
        for number, calls in enumerate(_bursts(traders)):
            if stop.wait(started + number * TRADES_PER_BURST / TRADES_PER_S - time.monotonic()):
                return
            client.socket.sendall(b"".join(framed(call.for_socket(number)) for call in calls))
            unanswered += len(calls)
            if unanswered > MAX_UNANSWERED:
                unanswered -= client.answers(unanswered - MAX_UNANSWERED)


def _bursts(traders: Traders) -> Iterator[list[Call]]:
    """Each has its trades, and moves an order on each side of the book to a new price."""
    maker, chance, resting = traders.sweep(1)[0].account, random.Random(0), deque[str]()
    for number in count():
        calls = traders.sweep(TRADES_PER_BURST)
        for side, sign in (("BUY", -1), ("SELL", 1)):
            price = f"{100 + sign * chance.randint(1, 300) / 100:.2f}"
            resting.append(f"{side}-{number}")
            terms: dict[str, object] = {"side": side, "type": "LIMIT", "timeInForce": "GTC"}
            terms |= {"price": price, "quantity": "0.2", "newClientOrderId": resting[-1]}
            calls.append(Call(maker, False, terms))
            if len(resting) > RESTING_ORDERS:
                calls.append(Call(maker, True, {"origClientOrderId": resting.popleft()}))
        yield calls
