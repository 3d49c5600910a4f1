"""The order flows that both engines are given, and the table of those that the parts share."""

import csv
import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from bench.peer import CANCEL, CANCEL_ALL, REST, STOP, TAKE
from bench.settings import CHOSEN_FLOWS, SCALE, scaled, with_a_tenth
from schemas.specs import (
    HOUR_US,
    MAX_POSITION_UNITS,
    Asset,
    MarginTier,
    MarketRules,
    MarketSpec,
    PerpetualRules,
)

ACCOUNTS = 1000
MID_TICKS = 6_000_000
# A stop's price is where it is set off. A cancel's target is the index of its order's step.
_FIELDS = "kind", "market", "account", "is_buy", "price_ticks", "lots", "target"
STEP = np.dtype({"names": _FIELDS, "formats": ["u1", "u2", "i4", "?", "i4", "i8", "i4"]})
_BITSTAMP = Path(__file__).parents[2] / "shared" / "data" / "bitstamp-btcusd-orders.csv.gz"


def _markets(count: int = 1, tick: str = "0.01", lot: str = "0.00001") -> list[MarketSpec]:
    terms = {"quote": Asset("USDT", 8), "tick": tick, "lot": lot, "rules": MarketRules()}
    return [MarketSpec.from_text(Asset(f"C{index}", 8), **terms) for index in range(count)]


@dataclass
class Flow:
    shape: str
    table: np.ndarray
    markets: list[MarketSpec] = field(default_factory=_markets)
    plain_table: np.ndarray | None = None  # The same work in only orders and cancels, if need be.

    @property
    def size(self) -> int:
        return len(self.table if self.plain_table is None else self.plain_table)

    @property
    def name(self) -> str:
        return f"{self.shape}, {self.size:,}"

    @cached_property
    def steps(self) -> list[tuple[Any, ...]]:
        """Tuples unpack fastest. They are made once, off the clock."""
        return self.table.tolist()

    @cached_property
    def plain_steps(self) -> list[tuple[Any, ...]]:
        return self.steps if self.plain_table is None else self.plain_table.tolist()


class _Maker:
    """Makes seeded steps. Takers never rest, as liquibook would not prevent a self-trade."""

    def __init__(self, accounts: int = ACCOUNTS) -> None:
        self.chance = np.random.default_rng(1)
        self.takers, self.makers = (1, accounts // 10 + 1), (accounts // 10 + 1, accounts + 1)

    def rest(self, is_buy: Any, distance: np.ndarray) -> np.ndarray:
        steps = np.zeros(distance.shape, STEP)
        steps["kind"], steps["market"], steps["is_buy"] = REST, 1, is_buy
        steps["account"] = self.chance.integers(*self.makers, steps.shape)
        steps["price_ticks"] = MID_TICKS + np.where(is_buy, -distance, distance)
        steps["lots"] = self.chance.integers(1, 2001, steps.shape)
        return steps

    def take(self, is_buy: Any, lots: np.ndarray) -> np.ndarray:
        steps = np.zeros(lots.shape, STEP)
        steps["kind"], steps["market"], steps["is_buy"], steps["lots"] = TAKE, 1, is_buy, lots
        steps["account"] = self.chance.integers(*self.takers, steps.shape)
        steps["price_ticks"] = MID_TICKS // 100 * np.where(is_buy, 102, 98)
        return steps

    def coins(self, shape: Any) -> np.ndarray:
        return self.chance.random(shape) < 0.5

    def ladders(self, laps: int, levels: int) -> tuple[np.ndarray, np.ndarray]:
        """For each lap, on alternate sides, an order at each level; and the side that takes it."""
        is_buy = (np.arange(laps) % 2 == 0)[:, None]
        return self.rest(~is_buy, np.tile(np.arange(1, levels + 1), (laps, 1))), is_buy

    def shuffled(self, laps: np.ndarray) -> np.ndarray:
        return np.take_along_axis(laps, self.chance.random(laps.shape).argsort(), axis=1)


def usual(size: int, *, symbols: int = 1, levels: int = 0, accounts: int = ACCOUNTS) -> Flow:
    """48% resting orders, 44% cancels of a random earlier one, and 8% that trade.

    Prices cluster at the touch. With `levels`, that many extra orders first fill one level each,
    and new orders then spread over all of that range.
    """
    make, gap_ticks = _Maker(accounts), min(10, MID_TICKS // max(levels, 1))
    chance, level = make.chance, np.arange(levels)
    far = chance.random(size) * gap_ticks * levels / 2 if levels else chance.exponential(100, size)
    table, kinds = make.rest(make.coins(size), 1 + far.astype(int)), chance.random(size)
    takes = np.flatnonzero(kinds >= 0.92)
    table[takes] = make.take(make.coins(len(takes)), chance.integers(1, 1001, len(takes)))
    table["market"] = chance.integers(1, symbols + 1, size)
    table["kind"][kinds < 0.44] = CANCEL
    if levels:
        table = np.concatenate([make.rest(level % 2 == 0, gap_ticks * (1 + level // 2)), table])
    _aim_cancels(table, chance.random(len(table)))
    shape = f"{symbols} symbols" if symbols > 1 else "usual"
    return Flow(f"{levels:,} levels" if levels else shape, table, _markets(symbols))


def _aim_cancels(table: np.ndarray, draws: np.ndarray) -> None:
    """At an order that has had none. While there is no such order, the step rests instead."""
    kinds, resting, targets = bytearray(table["kind"]), [], []
    for index, (kind, draw) in enumerate(zip(kinds, draws.data, strict=True)):
        if kind == CANCEL and resting:
            at = int(draw * len(resting))
            targets.append(resting[at])
            resting[at] = resting[-1]
            resting.pop()
        elif kind != TAKE:
            kinds[index] = REST
            resting.append(index)
    table["kind"] = kinds
    table[table["kind"] == CANCEL] = cancels_of(table, np.array(targets, int))


def cancels_of(table: np.ndarray, targets: np.ndarray) -> np.ndarray:
    cancels = np.zeros(targets.shape, STEP)
    cancels["kind"], cancels["target"] = CANCEL, targets
    cancels["market"], cancels["account"] = table["market"][targets], table["account"][targets]
    return cancels


def many_accounts(size: int) -> Flow:
    accounts = max(10, size // 4)
    return Flow(f"{accounts:,} accounts", usual(size, accounts=accounts).table)


def sweeps(size: int, levels: int = 499) -> Flow:
    """Orders fill hundreds of levels in any order, and one taker crosses them all."""
    make = _Maker()
    ladders, is_buy = make.ladders(max(1, size // (levels + 1)), levels)
    takers = make.take(is_buy, ladders["lots"].sum(axis=1, keepdims=True))
    return Flow("long sweeps", np.hstack([make.shuffled(ladders), takers]).ravel())


def stop_cascades(size: int, levels: int = 250) -> Flow:
    """A taker clears one level. That sets off a stop, which clears the next, and so on.

    liquibook sets off none of a side's stops until the price reaches the furthest. So it is given
    each as a plain taker at the moment that it fires, and is spared keeping and finding them.
    """
    make = _Maker()
    ladders, is_buy = make.ladders(max(1, size // (2 * levels)), levels)
    takers, book = make.take(is_buy, ladders["lots"]), make.shuffled(ladders)
    stops = takers[:, 1:].copy()
    stops["kind"], stops["price_ticks"] = STOP, ladders["price_ticks"][:, :-1]
    table = np.hstack([book, make.shuffled(stops), takers[:, :1]]).ravel()
    return Flow("stop cascades", table, plain_table=np.hstack([book, takers]).ravel())


def mass_cancels(size: int, makers: int = 5, quotes: int = 200) -> Flow:
    """A few makers quote, some of that is taken, and each sends one cancel-all.

    liquibook has no such call, so it is given a cancel of each quote. Both are credited with those.
    """
    make, orders = _Maker(), makers * quotes
    laps = max(1, size // (2 * orders))
    book = make.rest(make.coins((laps, orders)), make.chance.integers(1, 500, (laps, orders)))
    accounts = np.resize(np.arange(*make.makers), (laps, makers))
    book["account"] = np.tile(accounts, quotes)
    takers = make.take(make.coins((laps, 20)), make.chance.integers(1, 1001, (laps, 20)))
    ends = np.zeros(accounts.shape, STEP)
    ends["kind"], ends["market"], ends["account"] = CANCEL_ALL, 1, accounts
    plain = np.hstack([book, takers, book])
    indexes = np.arange(plain.size).reshape(plain.shape)[:, :orders]
    by_maker = indexes.reshape(laps, quotes, makers).swapaxes(1, 2).reshape(laps, orders)
    plain[:, -orders:] = cancels_of(plain.ravel(), by_maker)
    return Flow("mass cancels", np.hstack([book, takers, ends]).ravel(), plain_table=plain.ravel())


def resting(size: int, *, symbols: int = 20) -> Flow:
    """Orders that all rest, on 1,000 levels of each side of each book."""
    make = _Maker()
    table = make.rest(make.coins(size), make.chance.integers(1, 1001, size))
    table["market"] = make.chance.integers(1, symbols + 1, size)
    table["account"] = make.chance.integers(1, ACCOUNTS + 1, size)
    return Flow("resting orders", table, _markets(symbols))


def bitstamp(most: int) -> Flow:
    """The captured flow, less the post-only orders, which liquibook has no way to reject."""
    steps: list[tuple[Any, ...]] = []
    indexes: dict[str, int] = {}
    with gzip.open(_BITSTAMP, "rt") as file:
        for row in csv.DictReader(file):
            if len(steps) == most:
                break
            if row["action"] == "cancel":
                if (target := indexes.pop(row["order_id"], None)) is not None:
                    steps.append((CANCEL, 1, steps[target][2], False, 0, 0, target))
            elif row["type"] != "post_only":
                is_buy, is_market = row["side"] == "buy", row["type"] == "market"
                price_ticks = (1_000_000 if is_buy else 1) if is_market else int(row["price"])
                lots = int(Decimal(row["quantity"]).scaleb(8))
                indexes[row["order_id"]] = len(steps)
                kind = TAKE if is_market else REST
                steps.append((kind, 1, 1 + is_buy, is_buy, price_ticks, lots, 0))
    return Flow("Bitstamp", np.array(steps, STEP), _markets(tick="1", lot="0.00000001"))


# How to make each at a given size, and its usual size.
FLOWS: dict[str, tuple[Callable[[int], Flow], int]] = {
    "usual": (usual, 200_000),
    "20-symbols": (partial(usual, symbols=20), 200_000),
    "200-symbols": (partial(usual, symbols=200), 200_000),
    "deep": (lambda size: usual(size // 2, levels=size // 2), 400_000),
    "sweeps": (sweeps, 200_000),
    "stops": (stop_cascades, 200_000),
    "cancel-all": (mass_cancels, 200_000),
    "accounts": (many_accounts, 400_000),
    "bitstamp": (bitstamp, 1_000_000),  # All of it.
}


def chosen(*names: str) -> list[str]:
    """Those of the named flows, or of all, that this run takes. A capture cannot be made longer."""
    can_replay = _BITSTAMP.exists() and SCALE <= 1
    wanted = [name for name in names or FLOWS if name in (CHOSEN_FLOWS or FLOWS)]
    return [name for name in wanted if name != "bitstamp" or can_replay]


def flows(headline_sizes: dict[str, int], *names: str) -> Iterator[Flow]:
    """One at a time, to scale. A part's headline flows are larger, and also run at a tenth."""
    for name in chosen(*names):
        make, size = FLOWS[name]
        large = headline_sizes.get(name)
        yield from map(make, with_a_tenth(large) if large else [scaled(size)])


def as_perpetuals(flow: Flow) -> Flow:
    """The same orders on perpetuals, with cross margin."""
    tiers = (MarginTier(10**13, 100, 5000), MarginTier(MAX_POSITION_UNITS, 20, 25_000))
    perpetual = PerpetualRules(tiers, index_lasts_us=24 * HOUR_US)
    rules = MarketRules(band_ppm=100_000, perpetual=perpetual)
    return Flow(flow.shape, flow.table, [replace(spec, rules=rules) for spec in flow.markets])
