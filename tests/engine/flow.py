"""Random requests, dense enough to collide: few accounts, prices and names, and scarce funds."""

from msgspec.structs import replace

from engine.admission.request import (
    amend,
    cancel,
    cancel_all,
    operate,
    pair,
    place,
    reduce,
    set_cancel_timer,
)
from schemas.codes import Flag, OrderType, SelfTrade, Side, Trigger
from schemas.notes import Conditions
from tests.engine.flow_notes import ACCOUNTS, BUSY_MARKETS, random_note
from tests.engine.model.things import WORSE
from tests.engine.rows import names

# More orders that rest than any other kind, so that books fill.
ORDER_TYPES = [OrderType.LIMIT] * 4 + list(names(OrderType))
STOP_TYPES = [OrderType.LIMIT, OrderType.MARKET] * 2 + [OrderType.IOC, OrderType.FOK]
LIFETIMES_US = [1, 3000, 40_000, 3_000_000]
ODD_NUMBERS = [0, -1, 3, 2**31, 2**58, 2**62 - 1, 2**62, 2**63 - 1, -(2**63)]
ODD_NAMES = ["x" * 37, "\0", "é", "\ud800"]


def random_request(random, model):
    weights = {
        _order: 36,
        _change: 12,
        _stop: 10,
        _pair: 6,
        _for_quote: 5,
        _repeat: 3,
        _all_in: 2,
        _spoiled: 6,
        _sweep: 2,
        _note: 12,
    }
    [kind] = random.choices(list(weights), list(weights.values()))
    return kind(random, model, random.choice(ACCOUNTS))


def sent_again(order):
    """A new request with the terms of an order, which may be a request or a logged command."""
    terms = (order.side, order.order_type, order.price_ticks, order.quantity_lots)
    conditions = order.conditions and replace(order.conditions, other_leg_id=0)
    return place(order.account, order.market, *terms, order.client_id, order.self_trade, conditions)


def _order(random, model, account, order_types=ORDER_TYPES):
    side, order_type = random.choice([Side.BUY, Side.SELL]), random.choice(order_types)
    price = random.randint(7, 12) if side == Side.BUY else random.randint(8, 13)
    lots, conditions = random.randint(1, 8), {}
    if order_type <= OrderType.POST_ONLY and random.random() < 0.25:
        conditions["display_lots"] = random.randint(1, min(lots, 3))
    if order_type <= OrderType.POST_ONLY and random.random() < 0.2:
        conditions["expires_us"] = model.now_us + random.choice(LIFETIMES_US)
    return place(
        account,
        random.choice(BUSY_MARKETS),
        side,
        order_type,
        0 if order_type == OrderType.MARKET else price,
        lots,
        random.choice(["", "", random.choice("abcd"), *[f"n{random.randint(0, 9999)}"] * 5]),
        random.choice(list(names(SelfTrade))),
        Conditions(**conditions) if conditions else None,
    )


def _stop(random, model, account):
    request = _order(random, model, account, STOP_TYPES)
    return _as_stop(random, request, random.choice([Trigger.STOP_LOSS, Trigger.TAKE_PROFIT]))


def _as_stop(random, request, trigger):
    direction = WORSE[request.side] * (1 if trigger == Trigger.STOP_LOSS else -1)
    stop_ticks = 10 + direction * random.randint(0, 2)
    trailing_bps = random.choice([0, 0, 0, 0, 1, 1000, 2000])
    return _with(
        request,
        trigger=trigger,
        stop_ticks=random.choice([0, stop_ticks]) if trailing_bps else stop_ticks,
        trailing_bps=trailing_bps,
    )


def _pair(random, model, account):
    loss = _as_stop(random, _order(random, model, account, STOP_TYPES), Trigger.STOP_LOSS)
    profit = _order(random, model, account, [OrderType.POST_ONLY] * 8 + STOP_TYPES)
    profit.market, profit.side, profit.quantity_lots = loss.market, loss.side, loss.quantity_lots
    if profit.order_type == OrderType.POST_ONLY:
        profit.price_ticks = 10 - WORSE[loss.side] * random.randint(0, 2)
    else:
        _as_stop(random, profit, Trigger.TAKE_PROFIT)
    return pair(*random.sample([loss, profit], 2))


def _for_quote(random, model, account):
    request = _order(random, model, account, [OrderType.MARKET])
    market, request.quantity_lots = model.markets.get(request.market), 0
    return _with(request, quote_units=random.randint(1, 90) * (market.cost(1, 1) if market else 1))


def _repeat(random, model, account):
    """One of the account's named orders again, mostly with its other leg."""
    if not (named := account in model.accounts and list(model.accounts[account].named.values())):
        return _order(random, model, account)
    first = random.choice(named[-20:])
    other = next((each for each in named if each.id == first.conditions.other_leg_id), None)
    if other and random.random() < 0.8:
        return pair(sent_again(first.command), sent_again(other.command))
    return sent_again(first.command)


def _all_in(random, model, account):
    """An order for all that the account can pay, or for one lot more."""
    request = _order(random, model, account)
    if market := account in model.accounts and model.markets.get(request.market):
        available = model.available(account, market.paid_in(request.side))
        lot_cost = market.to_pay(request.side, request.price_ticks or 10, 1)
        request.quantity_lots = available // lot_cost + random.randint(0, 1)
    return request


def _change(random, model, account):
    """A cancel, reduce or amend, mostly of an open order of the account's own."""
    owner = random.choice([account] * 5 + ACCOUNTS)
    if orders := [order for order in model.open_orders() if order.account == owner]:
        order = random.choice(orders)
        market = random.choice([order.market.spec.id] * 9 + [1])
        target = random.choice([(order.id, ""), (0, order.client_id)])
    else:
        market, target = 1, (0, random.choice("abcd"))
    if shrink := random.choice([None, None, None, reduce, amend, amend]):
        return shrink(account, market, random.randint(1, 4), *target)
    flags = random.choice([0, 0, 0, Flag.ONLY_IF_NEW, Flag.ONLY_IF_PARTLY_FILLED])
    return cancel(account, market, *target, flags)


def _sweep(random, model, account):
    market = random.choice([0, 99, *BUSY_MARKETS])
    if random.random() < 0.5:
        return cancel_all(account, market)
    return set_cancel_timer(account, market, random.choice([0, -1, 2**62, *LIFETIMES_US]))


def _spoiled(random, model, account):
    request = random.choice([_order, _stop, _stop, _pair, _for_quote, _change])(
        random, model, account
    )
    leg = random.choice([request, request.other_leg or request])
    spoilers = {
        "account": [0, -1, 2**32 + 1],
        "market": [0, 99, 2**16 + 1],
        "price_ticks": ODD_NUMBERS,
        "quantity_lots": ODD_NUMBERS,
        "client_id": ODD_NAMES,
    }
    if leg.side or leg.conditions:
        spoilers |= dict.fromkeys(["side", "order_type", "self_trade"], (-1, 1, 5, 256))
    if leg.conditions and random.random() < 0.6:
        field = random.choice(Conditions.__struct_fields__)
        odd = {"pair_client_id": ODD_NAMES, "on_mark": [True]}.get(field, [*ODD_NUMBERS, 2**64])
        _with(leg, **{field: random.choice(odd)})
    else:
        field = random.choice(list(spoilers))
        setattr(leg, field, random.choice(spoilers[field]))
    return request


def _note(random, model, account):
    return operate(random_note(random, model, account))


def _with(request, **conditions):
    request.conditions = replace(request.conditions or Conditions(), **conditions)
    return request
