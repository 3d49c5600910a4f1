"""The baseline: liquibook, a C++ matching engine, driven from Python in its cheapest form.

Run as a script, it reads an order file and writes the trades, and prints how many rows it read.
"""

import csv
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import liquibook

# The plain book: it keeps no depth, and with no listener it never calls back into Python.
Book = liquibook.liquibook_book_OrderBook
IOC = liquibook.oc_immediate_or_cancel

REST, TAKE, CANCEL, STOP, CANCEL_ALL = range(5)  # The kinds of step. It is given the first three.

# Its cancel searches the order's level, so it slows as a book fills, and the longest flows would
# take it many minutes. It is stopped after this long, and credited with its rate until then.
PATIENCE_S = 20


def _give_up(*_: Any) -> None:
    raise TimeoutError


def seconds_to_match(steps: list[Any], market_count: int, listener: Any = None) -> float:
    books = [Book() for _ in range(market_count + 1)]
    for book in books if listener else []:
        book.set_order_listener(listener)
    orders, new_order, cancel = {}, liquibook.SimpleOrder, CANCEL
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(PATIENCE_S)
    with suppress(TimeoutError):
        start = time.perf_counter()
        for index, (kind, market, _, is_buy, price_ticks, lots, target) in enumerate(steps):
            if kind == cancel:
                books[market].cancel(orders.pop(target))
            elif kind:
                order = orders[index] = new_order(is_buy, price_ticks, lots, 0, IOC)
                books[market].add(order, IOC)
            else:
                order = orders[index] = new_order(is_buy, price_ticks, lots)
                books[market].add(order)
    signal.alarm(0)
    return (time.perf_counter() - start) * len(steps) / (index + 1)


def trades_of(steps: list[Any], market_count: int) -> list[tuple[int, int]]:
    """The price and size of each."""
    trades: list[Any] = []
    seconds_to_match(steps, market_count, TradeWriter(trades.append))
    return [trade[2:] for trade in trades]


class TradeWriter(liquibook.OrderListener):
    """The package's only way to learn of trades."""

    def __init__(self, write: Callable[[Iterable[int]], object]) -> None:
        super().__init__()
        self.write = write

    def on_fill(self, taker: Any, maker: Any, lots: int, price_ticks: int) -> None:
        self.write((taker.order_id_, maker.order_id_, price_ticks, lots))

    def _ignore(self, *_: Any) -> None:
        pass

    on_accept = on_cancel = on_cancel_reject = _ignore


def replay(source: Path, target: Path) -> int:
    books: dict[str, Any] = defaultdict(Book)
    orders = {}
    with source.open() as file, target.open("w") as out:
        trades = TradeWriter(csv.writer(out).writerow)
        rows = csv.reader(file)
        next(rows)

        def leave(*_: Any) -> None:  # An exception might have to cross C++ from a callback.
            print(rows.line_num - 1, flush=True)
            os._exit(0)

        signal.signal(signal.SIGALRM, leave)
        signal.alarm(PATIENCE_S)
        for _, symbol, action, order_id, side, order_type, price, quantity, _ in rows:
            if action == "cancel":
                books[symbol].cancel(orders.pop(order_id))
                continue
            if symbol not in books:
                books[symbol].set_order_listener(trades)
            terms = side == "buy", round(float(price) * 100), round(float(quantity) * 100_000)
            conditions = IOC if order_type == "ioc" else 0
            order = orders[order_id] = liquibook.SimpleOrder(*terms, 0, conditions)
            books[symbol].add(order, conditions)
    return rows.line_num - 1


if __name__ == "__main__":
    print(replay(Path(sys.argv[1]), Path(sys.argv[2])))
