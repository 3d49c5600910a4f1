"""Two real exchanges: a venue with a market maker, and a desk that reaches it through the proxy."""

from collections import defaultdict
from contextlib import closing
from decimal import Decimal

import requests

from monitoring.clock import now_ms
from schemas.batches import EventBatch
from schemas.desk_notes import Quote, VenueDone, VenueFill, VenueOrder
from schemas.note_codec import read_notes
from streams.log import Position
from tests.api.clients import Raw
from tests.running import eventually

SYMBOL, LISTED = "VENUSDT", "VENUSDT-PERP"
TIERS = [{"max_notional": "100000000", "max_leverage": 20, "maintenance": "0.01"}]
CONFIG = """
[[markets]]
base = "VEN"
quote = "USDT"
tick = "0.1"
lot = "0.0001"
coin = "VEN"
max_basis = "0"

[desk]
url = "{url}"
timeout_ms = 700
weight_per_minute = 50000
trading = {{ address = "{trading}", key_file = "trading.key" }}
hedge = {{ address = "{hedge}", key_file = "hedge.key" }}
"""


def futures_trader(exchange, amount):
    account = exchange.account(USDT=amount)
    terms = {"type": "MAIN_UMFUTURE", "asset": "USDT", "amount": amount}
    Raw(exchange, account, "/sapi/v1/").ok("POST", "asset/transfer", **terms)
    return Raw(exchange, account, "/fapi/v1/")


class Venue:
    def __init__(self, running):
        self.running = running
        terms = {"tick": "0.1", "margin_tiers": TIERS, "band": "0.2", "max_basis": "0"}
        running.list_perpetual("VEN", 50_000, funding_interval_s="3", interest="0.00001", **terms)
        self.maker = futures_trader(running, 50_000_000)
        self.open_accounts()
        trial = {"symbol": SYMBOL, "side": "BUY", "type": "LIMIT", "timeInForce": "IOC"}
        eventually(
            lambda: self.maker.call("POST", "order", price=49_000, quantity=1, **trial)[0] == 200
        )

    def open_accounts(self):
        running = self.running
        self.traders = {name: futures_trader(running, 1_000_000) for name in ("trading", "hedge")}
        self.wallets = {
            name: running.admin("POST", f"/accounts/{trader.account.account}/wallet")
            for name, trader in self.traders.items()
        }

    def write_config(self, folder, url):
        """The trading account's own key, and an agent's for the hedge account."""
        agents = f"/accounts/{self.traders['hedge'].account.account}/agents"
        signers = self.wallets | {"hedge": self.running.admin("POST", agents, {"name": "desk"})}
        for name, signer in signers.items():
            (folder / f"{name}.key").write_text(signer["private_key"])
        addresses = {name: wallet["account_address"] for name, wallet in self.wallets.items()}
        (folder / "desk.toml").write_text(CONFIG.format(url=url, **addresses))
        return folder / "desk.toml"

    def quote(self, mid, asks=("0.1", "50")):
        """Asks from one above the middle, a whole number apart, and a deep bid."""
        self.maker.ok("DELETE", "allOpenOrders", symbol=SYMBOL)
        self.running.set_index(LISTED, mid)
        self.maker.place(symbol=SYMBOL, side="BUY", quantity=50, price=mid - 1)
        for step, quantity in enumerate(asks, 1):
            self.maker.place(symbol=SYMBOL, side="SELL", quantity=quantity, price=mid + step)

    def ask(self, kind, name, **terms):
        """On a busy machine history lags, and the answer is a 503 in plain text."""
        query = {"type": kind, "user": self.wallets[name]["account_address"], **terms}
        url = f"{self.running.url}/info"
        return eventually(lambda: requests.post(url, json=query, timeout=30)).json()

    def position(self, name):
        held = self.ask("clearinghouseState", name)["assetPositions"]
        return sum(Decimal(each["position"]["szi"]) for each in held)


class Desk:
    def __init__(self, running):
        self.running = running
        self._notes = defaultdict(list)
        self._position = Position()

    def notes(self, kind):
        with closing(self.running.folder.events.reader(self._position)) as reader:
            while records := reader.read():
                for record in records:
                    for _, note in read_notes(EventBatch.decode(record.payload).notes):
                        self._notes[type(note)].append(note)
            self._position = reader.position
        return self._notes[kind]

    def configure(self, **settings):
        self.running.admin("PATCH", "/desk/settings", {k: str(v) for k, v in settings.items()})

    def wait_for_quote(self, mid):
        since_us = now_ms() * 1000

        def is_quoted():
            last = (self.notes(Quote) or [None])[-1]
            is_new = last and last.time_us > since_us and last.bids and last.asks
            return is_new and last.bids[0][0] == (mid - 1) * 10

        eventually(is_quoted)

    def route(self, user, side="BUY", quantity="0.3"):
        """A market order that goes to the venue. Gives its `VenueOrder`."""
        terms = {"symbol": SYMBOL, "side": side, "type": "MARKET", "quantity": quantity}
        order_id = self.place(user, terms)["orderId"]
        return eventually(lambda: [o for o in self.notes(VenueOrder) if o.order_id == order_id])[0]

    def place(self, user, terms):
        """A busy machine can make a quote stale, and an order is then refused."""
        answers = []
        try:
            eventually(
                lambda: (
                    answers.append(user.call("POST", "order", **terms)) or answers[-1][0] == 200
                ),
                20,
            )
        except AssertionError:
            raise AssertionError(answers[-1]) from None
        return answers[-1][1]

    def end_of(self, order):
        [done] = eventually(lambda: [d for d in self.notes(VenueDone) if d.venue_order == order.id])
        return done

    def fills_of(self, order):
        return [fill for fill in self.notes(VenueFill) if fill.venue_order == order.id]

    def position(self, user):
        return sum(Decimal(each["size"]) for each in self.running.positions(user.account))
