"""Random requests on perpetuals: few accounts, thin books, high leverage and little money."""

from engine.admission.request import amend, cancel, cancel_all, change_collateral, move, place
from schemas import notes, perpetual_notes
from schemas.codes import Flag, OrderType, SelfTrade, Side, Trigger
from tests.engine.flow import ODD_NUMBERS
from tests.engine.rows import names
from tests.simulation.markets import CHEAP, DEAR, HUGE, START_TICKS

ORDER_TYPES = [OrderType.LIMIT] * 3 + list(names(OrderType))


def random_request(random, model, account):
    weights = {_order: 45, _close: 14, _stop: 10, _change: 12, _collateral: 19}
    [kind] = random.choices(list(weights), list(weights.values()))
    request = kind(random, model, account, random.choice([DEAR] * 3 + [CHEAP, CHEAP, HUGE]))
    if request.note is None and random.random() < 0.04:
        field = random.choice(["price_ticks", "quantity_lots"])
        setattr(request, field, random.choice([*ODD_NUMBERS, 1, 2**40]))
    return request


def spoof(random, model, account, other):
    """A bait, a small trade on the other side, and the bait's withdrawal."""
    bait = _order(random, model, account, DEAR, [OrderType.LIMIT])
    bait.side, bait.client_id = Side.BUY, f"bait{random.randint(0, 9999)}"
    terms = OrderType.LIMIT, bait.price_ticks + 1, 1
    trade = place(other, DEAR, Side.BUY, *terms), place(account, DEAR, Side.SELL, *terms)
    return bait, *trade, cancel(account, DEAR, client_id=bait.client_id)


def _price(random, model, market):
    mark_ticks = model.marks[market].mark_ticks if market in model.marks else START_TICKS[market]
    spread = random.choice([0, 0.003, 0.003, 0.02, 0.11])
    return max(1, round(mark_ticks * random.uniform(1 - spread, 1 + spread)))


def _order(random, model, account, market, order_types=ORDER_TYPES):
    """For some part of all that the account's wallet could carry."""
    order_type, price_ticks = random.choice(order_types), _price(random, model, market)
    cash = model.money[model.wallet(account, model.specs[market].quote.id)]
    most_lots = (
        cash * model.holding(account, market).leverage // model.value(market, 1, price_ticks)
    )
    return place(
        *(account, market, random.choice([Side.BUY, Side.SELL]), order_type),
        0 if order_type == OrderType.MARKET else price_ticks,
        max(1, int(most_lots * random.choice([0.05, 0.3, 0.6, 0.9]))),
        random.choice(["", f"p{random.randint(0, 9999)}"]),
        random.choice(list(names(SelfTrade))),
    )


def _close(random, model, account, market, order_types=ORDER_TYPES):
    request = _order(random, model, account, market, order_types)
    if size := model.holding(account, market).size:
        request.side = Side.SELL if size > 0 else Side.BUY
        request.quantity_lots = max(1, int(abs(size) * random.choice([0.3, 1, 1, 3])))
    request.flags = random.choice([0, Flag.REDUCE_ONLY, Flag.REDUCE_ONLY])
    return request


def _stop(random, model, account, market):
    request = _close(random, model, account, market, [OrderType.MARKET, OrderType.LIMIT])
    if request.order_type == OrderType.MARKET and random.random() < 0.4:
        request.flags, request.quantity_lots = Flag.REDUCE_ONLY | Flag.CLOSE_POSITION, 0
    request.conditions = notes.Conditions(
        trigger=random.choice([Trigger.STOP_LOSS, Trigger.TAKE_PROFIT]),
        stop_ticks=_price(random, model, market),
        trailing_bps=random.choice([0, 0, 0, 50]),
        on_mark=random.random() < 0.5,
    )
    return request


def _change(random, model, account, market):
    orders = [order for order in model.orders.values() if order.account == account]
    if not orders or random.random() < 0.2:
        return cancel_all(account, market)
    order = random.choice(orders)
    lots = min(2**62, max(1, int(order.quantity_lots * random.choice([0.1, 1, 2]))))
    price_ticks = random.choice([order.price_ticks, _price(random, model, order.market)])
    moved = move(account, order.market, price_ticks, lots, order.order_id)
    shrunk = amend(account, order.market, lots, order.order_id)
    return random.choice([moved, moved, shrunk, cancel(account, order.market, order.order_id)])


def _collateral(random, model, account, market):
    """Often all that may be taken out, or one unit more."""
    asset = model.specs[market].quote.id
    holding, margin = model.holding(account, market), model.money[model.purse(account, market)]
    spare_margin = margin - model.initial(market, holding, abs(holding.size))
    top_up = random.choice([10**3, 2 * 10**4]) * (2**33 if market == HUGE else 30)
    taken = random.choice([1, top_up, model.spare(account, asset) + random.randint(0, 1)])
    choices = [
        *[perpetual_notes.Transfer(account, asset, top_up)] * 2,
        perpetual_notes.Transfer(account, asset, -taken),
        perpetual_notes.AdjustMargin(account, market, random.choice([top_up, taken, 2**62 - 1])),
        perpetual_notes.AdjustMargin(
            account, market, -random.choice([1, spare_margin, spare_margin + 1])
        ),
        perpetual_notes.ConfigurePosition(account, market, random.choice([1, 5, 20, 50, 50, 125])),
        perpetual_notes.ConfigurePosition(account, market, is_isolated=random.random() < 0.6),
    ]
    return change_collateral(random.choice(choices))
