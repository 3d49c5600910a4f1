"""A trader's side of the application messages, over either client."""

from decimal import Decimal
from itertools import count

from tests.fix.clients import stamp

BUY, SELL = "1", "2"
_bases = count()


def new_market(exchange, **terms):
    return exchange.list_market(f"FIX{next(_bases)}", **terms)


def new_perpetual(exchange, index, **terms):
    return exchange.list_perpetual(f"FIX{next(_bases)}", index, **terms)


def funded(exchange, symbol, **options):
    return exchange.account(**{"USDT": 100_000, symbol.removesuffix("USDT"): 1000}, **options)


def has(message, expected):
    """Text is compared as it is, and a number by its value."""
    found = {
        tag: float(Decimal(message[tag])) if tag in message and isinstance(value, int | float)
        else message.get(tag)
        for tag, value in expected.items()
    }  # fmt: skip
    assert found == expected, message
    return message


class Trader:
    def __init__(self, client, symbol):
        self.client, self.symbol = client, symbol

    def send(self, kind, body):
        self.client.send(kind, {tag: value for tag, value in body.items() if value is not None})

    def order(self, name, side, quantity, price=None, more=None, kind="D"):
        terms = {11: name, 55: self.symbol, 54: side, 60: stamp(), 40: 2 if price else 1}
        self.send(kind, terms | {38: quantity, 44: price} | (more or {}))

    def rest(self, name, side, quantity, price=None, more=None):
        self.order(name, side, quantity, price, more)
        return self.report({11: name, 150: "0"})

    def replace(self, original, name, side, quantity, price=None, more=None):
        self.order(name, side, quantity, price, {41: original} | (more or {}), "G")

    def cancel(self, original, name, side):
        self.send("F", {11: name, 41: original, 55: self.symbol, 54: side, 60: stamp()})

    def status(self, name, side):
        self.send("H", {11: name, 55: self.symbol, 54: side})
        return self.report({150: "I"})

    def report(self, expected):
        return self.expect("8", expected)

    def expect(self, kind, expected):
        return has(self.client.expect(kind), expected)
