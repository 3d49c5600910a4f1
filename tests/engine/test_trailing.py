from fractions import Fraction
from random import Random

import pytest

from engine.matching.trailing import Trailing
from schemas.codes import Side


@pytest.mark.parametrize(("side", "best"), [(Side.SELL, max), (Side.BUY, min)])
def test_stops_that_move_together_fire_as_each_would_alone(side, best):
    random, trailing, alone, price, fired = Random(side), Trailing(side), {}, 10_000, 0
    for order_id in range(1, 4000):
        alone[order_id] = random.randint(1, 300), price
        trailing.add(order_id, *alone[order_id])
        if random.random() < 0.3:
            trailing.discard(cancelled := random.choice(list(alone)))
            del alone[cancelled]
        price += random.randint(-20, 20)
        alone = {each: (bps, best(extreme, price)) for each, (bps, extreme) in alone.items()}
        due = [
            each
            for each, (bps, extreme) in alone.items()
            if Fraction(abs(extreme - price), extreme) >= Fraction(bps, 10_000)
        ]
        assert sorted(trailing.see(price)) == due
        for each in due:
            del alone[each]
        assert all(trailing.extreme_ticks(each) == extreme for each, (_, extreme) in alone.items())
        fired += len(due)
    assert fired > 2000
