"""What is wrong with an order or a pair, whatever the book and the account hold."""

import re

from schemas.codes import OrderType, Reason, SelfTrade, Side, Trigger
from schemas.notes import Conditions
from tests.engine.model.things import RESTING_TYPES, WORSE
from tests.engine.rows import names

LIMIT = 2**62
CLIENT_ID = re.compile("[ -~]{0,36}")


def legs_of(request):
    return list(filter(None, [request, request.other_leg]))


def conditions_of(order):
    return order.conditions or Conditions()


def to_terms(market, request, now_us):
    for leg in legs_of(request):
        yield from to_leg(market, leg, now_us)
    if request.other_leg:
        yield from _to_pair(legs_of(request))


def to_notional(market, most_units, least_units):
    if most_units >= LIMIT or 0 < market.spec.rules.max_notional_units < most_units:
        yield Reason.NOTIONAL_TOO_LARGE
    if least_units < market.spec.rules.min_notional_units:
        yield Reason.NOTIONAL_TOO_SMALL


def to_leg(market, leg, now_us):
    price, lots, conditions = leg.price_ticks, leg.quantity_lots, conditions_of(leg)
    codes = [(leg.side, Side), (leg.order_type, OrderType), (leg.self_trade, SelfTrade)]
    if any(code not in names(kind) for code, kind in codes) or conditions.on_mark:
        yield Reason.BAD_TERMS
    if not CLIENT_ID.fullmatch(leg.client_id):
        yield Reason.BAD_CLIENT_ID
    if quote_units := conditions.quote_units:
        alone = (OrderType.MARKET, 0, 0, Conditions(quote_units))
        if (leg.order_type, price, lots, conditions) != alone:
            yield Reason.BAD_TERMS
        yield from to_notional(market, quote_units, quote_units)
        return
    if not 0 < market.base(lots) < LIMIT or 0 < market.spec.rules.max_quantity_lots < lots:
        yield Reason.BAD_QUANTITY
    if leg.order_type == OrderType.MARKET:
        if price:
            yield Reason.BAD_PRICE
    else:
        if not 0 < price * market.spec.tick_units < LIMIT:
            yield Reason.BAD_PRICE
        yield from to_notional(market, market.cost(price, lots), market.cost(price, lots))
    yield from _to_conditions(market, leg, conditions, now_us)


def _to_conditions(market, leg, conditions, now_us):
    may_rest, lots = leg.order_type in RESTING_TYPES, leg.quantity_lots
    if conditions.other_leg_id or conditions.trigger not in names(Trigger):
        yield Reason.BAD_TERMS
    if not CLIENT_ID.fullmatch(conditions.pair_client_id):
        yield Reason.BAD_CLIENT_ID
    if (shown := conditions.display_lots) and not (may_rest and shown <= lots <= 100 * shown):
        yield Reason.BAD_DISPLAY_QUANTITY
    may_expire = may_rest or conditions.trigger
    if conditions.expires_us and not (may_expire and now_us < conditions.expires_us < LIMIT):
        yield Reason.BAD_EXPIRY
    says_when = conditions.stop_ticks or conditions.trailing_bps
    if not conditions.trigger:
        if says_when:
            yield Reason.BAD_TERMS
        return
    if leg.order_type == OrderType.POST_ONLY:
        yield Reason.BAD_TERMS
    if not (says_when and 0 <= conditions.stop_ticks * market.spec.tick_units < LIMIT):
        yield Reason.BAD_STOP_PRICE
    if not 0 <= conditions.trailing_bps <= 5000:
        yield Reason.BAD_TRAILING_DELTA


def _to_pair(legs):
    acts_at = {}
    for leg in legs:
        conditions = conditions_of(leg)
        if conditions.trigger:
            acts_at[conditions.trigger] = conditions.stop_ticks
        elif leg.order_type == OrderType.POST_ONLY:
            acts_at[Trigger.TAKE_PROFIT] = leg.price_ticks
    shapes = {(leg.account, leg.market, leg.side, leg.quantity_lots) for leg in legs}
    if len(shapes) > 1 or set(acts_at) != {Trigger.STOP_LOSS, Trigger.TAKE_PROFIT}:
        yield Reason.BAD_PAIR
        return
    if legs[0].client_id == legs[1].client_id != "":
        yield Reason.DUPLICATE_CLIENT_ID
    loss, profit = acts_at[Trigger.STOP_LOSS], acts_at[Trigger.TAKE_PROFIT]
    if loss and profit and WORSE.get(legs[0].side, 0) * (loss - profit) <= 0:
        yield Reason.BAD_PAIR
