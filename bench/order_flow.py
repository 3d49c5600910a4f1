"""The order flows that both engines are given."""

import csv
import gzip
import random
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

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
_TAKERS = 100  # Takers never rest, so there are no self-trades, which liquibook does not prevent.
MID_TICKS = 6_000_000


class Step(NamedTuple):
    """An order, or with `cancels` set, the cancel of the order at that index."""

    market: int
    account: int
    cancels: int | None = None
    is_buy: bool = False
    is_ioc: bool = False
    price_ticks: int = 0
    lots: int = 0


@dataclass
class Flow:
    name: str
    markets: list[MarketSpec]
    steps: list[Step]

    def __post_init__(self) -> None:
        self.plain_steps = [tuple(step) for step in self.steps]  # These unpack faster.


def usual(size: int, *, symbols: int = 1, levels: int = 0, seed: int = 1) -> Flow:
    """48% resting orders, 44% cancels of a random earlier one, and 8% that trade.

    Prices cluster at the touch. With `levels`, that many extra orders first fill one level each,
    and new orders then spread over all of that range.
    """
    chance = random.Random(seed)
    steps: list[Step] = []
    resting: list[int] = []

    def rest(market: int, is_buy: bool, distance: int) -> None:
        price_ticks = MID_TICKS - distance if is_buy else MID_TICKS + distance
        account = chance.randint(_TAKERS + 1, ACCOUNTS)
        resting.append(len(steps))
        steps.append(
            Step(market, account, None, is_buy, False, price_ticks, chance.randint(1, 2000))
        )

    for level in range(levels):
        rest(1, level % 2 == 0, 10 * (1 + level // 2))
    while len(steps) < levels + size:
        kind, market, is_buy = chance.random(), chance.randint(1, symbols), chance.random() < 0.5
        if kind < 0.44 and resting:
            index = chance.randrange(len(resting))
            resting[index], resting[-1] = resting[-1], resting[index]
            target = resting.pop()
            steps.append(Step(steps[target].market, steps[target].account, target))
        elif kind < 0.92:
            distance = chance.randrange(5 * levels) if levels else int(chance.expovariate(1 / 100))
            rest(market, is_buy, 1 + distance)
        else:
            limit_ticks = MID_TICKS * (102 if is_buy else 98) // 100
            account = chance.randint(1, _TAKERS)
            steps.append(
                Step(market, account, None, is_buy, True, limit_ticks, chance.randint(1, 1000))
            )
    markets = [_market(f"C{index}", tick="0.01", lot="0.00001") for index in range(symbols)]
    shape = f"{levels:,} levels" if levels else f"{symbols} symbol{'s' * (symbols > 1)}"
    return Flow(f"{shape}, {len(steps):,}", markets, steps)


def resting(size: int, *, symbols: int = 20) -> Flow:
    """Orders that all rest, on 1,000 levels of each side of each book."""
    chance, steps = random.Random(1), []
    for _ in range(size):
        market, account = chance.randint(1, symbols), chance.randint(1, ACCOUNTS)
        is_buy, distance = chance.random() < 0.5, chance.randint(1, 1000)
        price_ticks = MID_TICKS - distance if is_buy else MID_TICKS + distance
        steps.append(
            Step(market, account, None, is_buy, False, price_ticks, chance.randint(1, 2000))
        )
    return Flow(f"{size:,} resting orders", usual(0, symbols=symbols).markets, steps)


def as_perpetuals(flow: Flow) -> Flow:
    """The same orders on perpetuals, with cross margin."""
    tiers = (MarginTier(10**13, 100, 5000), MarginTier(MAX_POSITION_UNITS, 20, 25_000))
    perpetual = PerpetualRules(tiers, index_lasts_us=24 * HOUR_US)
    rules = MarketRules(band_ppm=100_000, perpetual=perpetual)
    return Flow(flow.name, [replace(spec, rules=rules) for spec in flow.markets], flow.steps)


def bitstamp() -> Flow | None:
    """The captured flow, less the post-only orders, which liquibook has no way to reject."""
    path = Path(__file__).parents[2] / "shared" / "data" / "bitstamp-btcusd-orders.csv.gz"
    if not path.exists():
        return None
    steps: list[Step] = []
    indexes: dict[str, int] = {}
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file):
            if row["action"] == "cancel":
                if (target := indexes.pop(row["order_id"], None)) is not None:
                    steps.append(Step(1, steps[target].account, target))
            elif row["type"] != "post_only":
                is_buy, is_market = row["side"] == "buy", row["type"] == "market"
                price_ticks = (1_000_000 if is_buy else 1) if is_market else int(row["price"])
                lots = int(Decimal(row["quantity"]).scaleb(8))
                indexes[row["order_id"]] = len(steps)
                steps.append(Step(1, 1 + is_buy, None, is_buy, is_market, price_ticks, lots))
    return Flow(f"Bitstamp, {len(steps):,}", [_market("BTC", tick="1", lot="0.00000001")], steps)


def write_order_file(flow: Flow, path: Path) -> None:
    """Prices are written as if each tick were 0.01, and quantities as if each lot were 0.00001."""
    with path.open("w") as file:
        file.write("time,symbol,action,order_id,side,type,price,quantity,account\n")
        for index, step in enumerate(flow.steps):
            start = f"{1_800_000_000_000 + index},{flow.markets[step.market - 1].symbol}"
            if step.cancels is None:
                terms = f"{'buy' if step.is_buy else 'sell'},{'ioc' if step.is_ioc else 'limit'}"
                amounts = f"{step.price_ticks / 100:.2f},{step.lots / 100_000:.5f}"
                file.write(f"{start},place,{index},{terms},{amounts},{step.account}\n")
            else:
                file.write(f"{start},cancel,{step.cancels},,,,,{step.account}\n")


def _market(base: str, *, tick: str, lot: str) -> MarketSpec:
    return MarketSpec.from_text(
        Asset(base, 8), Asset("USDT", 8), tick=tick, lot=lot, rules=MarketRules()
    )
