"""Turns a flow into requests, and into the command batches that admission makes of them."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from bench.order_flow import MID_TICKS, Flow
from bench.peer import CANCEL, CANCEL_ALL, STOP
from engine.admission.admission import MAX_BATCH_COMMANDS, Admission
from engine.admission.request import Request, cancel, cancel_all, change_collateral, operate, place
from engine.admission.view import View
from engine.ledger.settlement import Settlement
from engine.matching.lane import LANE_COUNT, Lane, split
from schemas.amounts import MAX_UNITS
from schemas.batches import CommandBatch
from schemas.codes import OrderType, Side, Trigger
from schemas.note_codec import read_notes
from schemas.notes import Conditions, Deposit, ListMarket, OpenAccount, Refusal
from schemas.perpetual_notes import SetMark, Transfer

_START_US = 1_800_000_000_000_000
_COMMAND_US = 1
_QUOTE = 2  # The second asset to be listed.


def opening_requests(flow: Flow) -> list[Request]:
    """List the markets, and fund each account so well that no order has to wait."""
    accounts = range(1, int(flow.table["account"].max()) + 1)
    units = (MAX_UNITS - 1) // len(accounts)
    requests = [operate(ListMarket(spec)) for spec in flow.markets]
    requests += [operate(OpenAccount()) for _ in accounts]
    if flow.markets[0].rules.perpetual is None:
        assets = range(1, len(flow.markets) + 2)
        return requests + [
            operate(Deposit(account, asset, units)) for account in accounts for asset in assets
        ]
    requests += [operate(SetMark(index + 1, MID_TICKS)) for index in range(len(flow.markets))]
    requests += [operate(Deposit(account, _QUOTE, units)) for account in accounts]
    return requests + [change_collateral(Transfer(account, _QUOTE, units)) for account in accounts]


def order_requests(steps: Iterable[Any], first_order_id: int) -> Iterator[Request]:
    buy, sell, types = Side.BUY, Side.SELL, (OrderType.LIMIT, OrderType.IOC)
    for kind, market, account, is_buy, price_ticks, lots, target in steps:
        if kind < CANCEL:
            yield place(account, market, buy if is_buy else sell, types[kind], price_ticks, lots)
        elif kind == CANCEL:
            yield cancel(account, market, first_order_id + target)
        elif kind == STOP:
            stop = Conditions(trigger=Trigger.STOP_LOSS, stop_ticks=price_ticks)
            side = buy if is_buy else sell
            yield place(account, market, side, OrderType.MARKET, 0, lots, conditions=stop)
        else:
            yield cancel_all(account, market)


class Engine:
    """Admission, matching, the ledger and the view, with no log between them."""

    def __init__(self, now_us: int = _START_US) -> None:
        self.now_us = now_us
        self.view, self.settlement = View(), Settlement()
        self.lanes = [Lane() for _ in range(LANE_COUNT)]
        self._admission = Admission(self.view, 1)

    def execute(self, requests: Iterable[Request]) -> list[CommandBatch]:
        batches = []
        for batch in self.admitted(self._admission, iter(requests)):
            batches.append(batch)
            for part in split(batch):
                for events in self.settlement.process(*self.lanes[part.lane].process(part)):
                    self._admission.answer(self.view.apply(events))
        return batches

    def admitted(self, admission: Admission, requests: Iterator[Request]) -> Iterator[CommandBatch]:
        inbox: deque[Request] = deque()
        while True:
            inbox.extend(islice(requests, MAX_BATCH_COMMANDS - len(inbox)))
            self.now_us += _COMMAND_US * len(inbox)
            if not (inbox or admission.has_work(self.now_us)):
                return
            admission.report_risk(self.now_us)
            yield admission.admit(inbox, self.now_us)


def command_batches(
    flow: Flow, size: int = MAX_BATCH_COMMANDS
) -> tuple[list[CommandBatch], list[CommandBatch]]:
    """The batches that open the exchange, and those of the flow itself, `size` commands each."""
    engine = Engine()
    opening = engine.execute(opening_requests(flow))
    requests = order_requests(flow.steps, engine.view.last_sequence + 1)
    if CANCEL_ALL in flow.table["kind"]:  # Only a view that keeps up knows which orders are left.
        batches = engine.execute(requests)
    else:
        batches = list(engine.admitted(Admission(engine.view, 2, size), requests))
    notes = (note for batch in batches if batch.notes for _, note in read_notes(batch.notes))
    assert not any(isinstance(note, Refusal) for note in notes), "admission refused some"
    return opening, batches
