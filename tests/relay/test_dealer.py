"""An IOC on a dealer market, with the test in the place of the venue's worker."""

import asyncio
import time

from engine.admission.request import operate
from schemas.codes import House
from schemas.desk_notes import ConfigureDesk, Quote, VenueBalance, VenueDone, VenueFill
from schemas.perpetual_notes import SetMark
from tests.futures_streams.clients import until
from tests.link.parts import remote_of
from tests.relay.conftest import IOC, status


def test_a_routed_order_is_answered_with_its_end(exchange, market, tmp_path):
    symbol = exchange.list_market("DEALT", coin="DEALT", lot="0.001")
    client = market.trader()

    def buy():
        return status(client.order("DEALT", True, 1, 105, IOC))

    async def serve_as_venue():
        async with remote_of(exchange.folder, tmp_path / "view") as remote:

            async def report(*notes):
                for note in notes:
                    assert not (await remote.execute(operate(note))).reason

            registry = remote.view.registry
            dealt, at_venue = (
                registry.catalog.markets_by_symbol[symbol].id,
                registry.desk.venue_orders,
            )
            await report(ConfigureDesk({"mode": "HL_MODE", "quote_lasts_ms": 10_000}))
            yield await asyncio.to_thread(buy)
            await report(
                SetMark(dealt, 10_000),
                Quote(dealt, ((9_999, 10**6),), ((10_001, 10**6),), time.time_ns() // 1000),
                VenueBalance(House.ROUTED, 10**14, 0),
            )
            for lots in (600, 0):
                answer = asyncio.create_task(asyncio.to_thread(buy))
                await until(lambda: at_venue)
                [sent] = at_venue.values()
                if lots:
                    await report(VenueFill(sent.house, dealt, sent.id, "1", 0, lots, 10_002, 0, 1))
                await report(VenueDone(sent.id, lots))
                yield await answer

    async def answers():
        return [each async for each in serve_as_venue()]

    stale, partly, unfilled = asyncio.run(answers())
    assert stale["error"].startswith("QUOTE_STALE: ")
    assert (partly["filled"]["totalSz"], partly["filled"]["avgPx"]) == ("0.6", "100.02")
    assert "could not immediately match" in unfilled["error"]
