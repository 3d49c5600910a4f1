"""The desk's books against the venue's: each fill, fee, funding payment and position."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import polars as pl
from msgspec import Struct, msgpack

from connectors.hyperliquid.answers import AccountState, Fill, Funding, VenueError
from connectors.hyperliquid.budget import Urgency
from connectors.hyperliquid.client import KEPT_FILLS, Client, connect
from connectors.hyperliquid.coin import Coin
from connectors.hyperliquid.settings import ACCOUNT_NAMES, VenueSettings
from engine.desk.state import signed
from schemas.desk_notes import VenueDone, VenueFill, VenueFunding, VenueOrder
from schemas.note_codec import read_notes
from tapeline.audit.check import CannotCheckError, Check, Scope, Stretch
from tapeline.audit.report import Difference

_GRACE_MS = 120_000  # For the worker to book what the desk did not ask for.
_TRIES = 3  # The venue's history may lag its answers.
_RETRY_S = 0.5
_DEADLINE_S = 300

Entry = VenueFill | VenueFunding


class _Booked(Struct):
    """One account. What is from before `from_ms` has been compared by an earlier run."""

    from_ms: int = 0
    fills: list[tuple[int, VenueFill]] = []  # With their sequence numbers.
    fundings: list[tuple[int, VenueFunding]] = []
    positions: dict[int, tuple[int, int]] = {}  # Lots and the last fill's sequence, by market.
    open_orders: dict[int, VenueOrder] = {}


class _Told(NamedTuple):
    """The state is asked for first, so that the fills include all that made it."""

    state: AccountState
    fills: list[tuple[Fill, int]]  # With the desk's orders that made them.
    fundings: list[Funding]


class Venue(Check):
    """The venue is ahead of the log, so what it has and the log could not yet have is in flight."""

    name = "venue"

    def __init__(self, scope: Scope, settings: VenueSettings) -> None:
        super().__init__(scope)
        self._settings = settings
        self._booked = {house: _Booked() for house in ACCOUNT_NAMES}
        if (saved := scope.memory.get(self.name)) is not None:
            self._booked = msgpack.decode(saved.item(), type=dict[int, _Booked])
        self._coins: dict[str, Coin] = {}
        self._sequence = self._time_ms = 0
        self._remarks: list[str] = []
        self._in_flight = Counter[str]()

    def follow(self, stretch: Stretch) -> list[Difference]:
        coins = [Coin(spec) for spec in stretch.catalog.specs() if spec.rules.dealer]
        self._coins = {coin.name: coin for coin in reversed(coins)}
        for events in stretch.events:
            self._sequence, self._time_ms = events.last_sequence, events.time_us // 1000
            for sequence, note in read_notes(events.notes):
                self._take(sequence, note)
        for booked in self._booked.values():
            del booked.fills[: -2 * KEPT_FILLS]
        return []

    def finish(self) -> list[Difference]:
        if not self._sequence:
            raise CannotCheckError("no batch was replayed")
        for tries_left in reversed(range(_TRIES)):
            self._remarks, self._in_flight = [], Counter()
            try:
                differences = asyncio.run(self._compare())
            except (VenueError, TimeoutError) as error:
                if not tries_left:
                    cause = str(error) or f"it took over {_DEADLINE_S} s"
                    raise CannotCheckError(f"{self._settings.url}: {cause}") from None
            else:
                if not (differences and tries_left):
                    break
            time.sleep(_RETRY_S)
        if counts := [f"{what} ({count})" for what, count in (+self._in_flight).items()]:
            self._remarks.append(f"in flight: {', '.join(counts)}")
        self.remark = "; ".join(self._remarks)
        self._remember()
        return differences

    def _take(self, sequence: int, note: object) -> None:
        if isinstance(note, VenueOrder):
            self._booked[note.house].open_orders[note.id] = note
        elif isinstance(note, VenueDone):
            for booked in self._booked.values():
                booked.open_orders.pop(note.venue_order, None)
        elif isinstance(note, VenueFunding):
            self._booked[note.house].fundings.append((sequence, note))
        elif isinstance(note, VenueFill):
            booked = self._booked[note.house]
            booked.fills.append((sequence, note))
            lots, _ = booked.positions.get(note.market, (0, 0))
            booked.positions[note.market] = lots + signed(note.side, note.lots), sequence

    def _remember(self) -> None:
        for booked in self._booked.values():
            times_ms = [self._time_ms, *(order.nonce_ms for order in booked.open_orders.values())]
            booked.from_ms = from_ms = max(booked.from_ms, min(times_ms) - _GRACE_MS)
            booked.fills = [each for each in booked.fills if each[1].time_ms >= from_ms]
            booked.fundings = [each for each in booked.fundings if each[1].time_ms >= from_ms]
        self.scope.memory[self.name] = pl.DataFrame({"booked": [msgpack.encode(self._booked)]})

    async def _compare(self) -> list[Difference]:
        async with connect(self._settings) as client, asyncio.timeout(_DEADLINE_S):
            answers = await asyncio.gather(*(self._ask(client, house) for house in self._booked))
        told = dict(zip(self._booked, answers, strict=True))
        return [found for house in told for found in self._compare_account(house, told[house])]

    async def _ask(self, client: Client, house: int) -> _Told:
        from_ms, state = self._booked[house].from_ms, await client.state(house)
        fills, fundings = await asyncio.gather(
            client.fills(house, from_ms, Urgency.OUTCOME), client.fundings(house, from_ms)
        )
        made = [(fill, await client.venue_order_of(house, fill)) for fill in fills]
        return _Told(state, made, fundings)

    def _compare_account(self, house: int, told: _Told) -> Iterator[Difference]:
        booked, coins, name = self._booked[house], self._coins, ACCOUNT_NAMES[house]
        from_ms = 0
        if len(told.fills) >= KEPT_FILLS:
            from_ms = told.fills[0][0].time + 1
            self._remarks.append(f"the venue no longer has {name} fills before {from_ms} ms")
        fills = [
            coins[fill.coin].fill(house, fill, order)
            for fill, order in told.fills
            if fill.coin in coins and fill.time >= from_ms
        ]
        fundings = [
            coins[each.delta.coin].funding(house, each)
            for each in told.fundings
            if each.delta.coin in coins
        ]
        self._in_flight[f"{name} orders"] = len(booked.open_orders)
        kept = [each for each in booked.fills if each[1].time_ms >= from_ms]
        yield from self._compare_entries(f"{name} fills", [*kept], [*fills])
        yield from self._compare_entries(f"{name} funding", [*booked.fundings], [*fundings])
        booked_ids = {fill.fill_id for _, fill in kept}
        flying = [f for f in fills if f.fill_id not in booked_ids and self._may_be_in_flight(f)]
        yield from self._compare_positions(house, told.state, flying)

    def _compare_entries(
        self, place: str, booked: list[tuple[int, Entry]], told: list[Entry]
    ) -> Iterator[Difference]:
        unmatched = {_name_of(entry): entry for entry in told}
        for sequence, entry in booked:
            name = _name_of(entry)
            if (theirs := unmatched.pop(name, None)) is None:
                yield Difference(sequence, place, f"{name} is booked, and the venue has no such")
                continue
            for field in entry.__struct_fields__:
                if (here := getattr(entry, field)) != (there := getattr(theirs, field)):
                    detail = f"{name} has {field} {here} here, and {there} at the venue"
                    yield Difference(sequence, place, detail)
        for name, entry in unmatched.items():
            if self._may_be_in_flight(entry):
                self._in_flight[place] += 1
            else:  # It has no sequence number, and the alert's key must not change with each run.
                yield Difference(0, f"{place}, {name}", "the venue has it, and it is not booked")

    def _may_be_in_flight(self, entry: Entry) -> bool:
        if isinstance(entry, VenueFill) and (order := entry.venue_order):
            is_later = order > self._sequence and entry.time_ms >= self._time_ms - _GRACE_MS
            return is_later or order in self._booked[entry.house].open_orders
        return entry.time_ms >= self._time_ms - _GRACE_MS

    def _compare_positions(
        self, house: int, state: AccountState, flying: list[VenueFill]
    ) -> Iterator[Difference]:
        """The venue's state has the booked fills, and the first few of those in flight."""
        sizes = {each.position.coin: each.position.szi for each in state.asset_positions}
        place = f"{ACCOUNT_NAMES[house]} position in"
        for name, coin in self._coins.items():
            lots, sequence = self._booked[house].positions.get(coin.market, (0, 0))
            steps = [signed(fill.side, fill.lots) for fill in flying if fill.market == coin.market]
            theirs = sizes.pop(name, 0) / coin.lot
            if theirs not in set(accumulate(steps, initial=lots)):
                detail = f"it is {lots} lots here, and {theirs} at the venue"
                yield Difference(sequence, f"{place} {name}", detail)
        for name in filter(sizes.get, sizes):
            yield Difference(0, f"{place} {name}", "the venue has one, in no dealer market")


def _name_of(entry: Entry) -> str:
    if isinstance(entry, VenueFill):
        return f"fill {entry.fill_id}"
    return f"the payment at {entry.time_ms} ms in market {entry.market}"
