"""A stand-in for the venue worker, on a thread: one price, and every order filled at the touch."""

import asyncio
import threading
import time

from engine.admission.request import operate
from flows.link.remote import RemoteExchange
from schemas.codes import House, Side
from schemas.desk_notes import Quote, VenueBalance, VenueDone, VenueFill
from schemas.perpetual_notes import SetMark
from tapeline.identity import read_master_key

USDT = 10**8


class Venue:
    def __init__(self, folder, checkpoint):
        self.price = 50_000  # Of market 1, whose tick is 1.
        self.trading_equity = 500_000
        self.is_answering = True
        self.error = ""  # With one, it refuses orders.
        self._arguments = [folder.link_address], read_master_key(folder), folder.events, checkpoint
        self._is_stopping = False
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_stopping = True
        self._thread.join()

    async def _run(self):
        exchange = RemoteExchange(*self._arguments)
        running = asyncio.create_task(exchange.run())
        while not self._is_stopping:
            notes = [*self._notes(exchange.view.registry.desk)]
            await asyncio.gather(*(exchange.execute(operate(note)) for note in notes))
            await asyncio.sleep(0.05)
        running.cancel()

    def _notes(self, desk):
        bid, ask, now_us = self.price - 1, self.price + 1, time.time_ns() // 1000
        yield SetMark(1, self.price, venue_rate_e8=0)
        yield Quote(1, ((bid, 10**6),), ((ask, 10**6),), now_us)
        yield VenueBalance(House.ROUTED, self.trading_equity * USDT, 1000 * USDT)
        yield VenueBalance(House.HEDGE, 200_000 * USDT, 0)
        for order in desk.venue_orders.values() if self.is_answering else ():
            if self.error:
                yield VenueDone(order.id, 0, self.error)
            else:
                terms = order.side, order.lots, ask if order.side == Side.BUY else bid
                yield VenueFill(order.house, 1, order.id, str(order.id), *terms, USDT, 1)
                yield VenueDone(order.id, order.lots)
