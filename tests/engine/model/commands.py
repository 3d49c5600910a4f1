"""What each logged command does."""

from fractions import Fraction
from math import ceil

from msgspec.structs import replace

from schemas import notes
from schemas.codes import Action, Change, Flag, House, OrderType, Phase, Reason, Side, Stage
from schemas.custody_notes import Withdrawal
from tests.engine.model.matching import auction, cascade, is_in_band, makers_for, offers, work
from tests.engine.model.things import Account, Market, Order


def carry_out(model, command):
    model.changes, model.trades = [], []
    if command.action == Action.NOTE:
        _note(model, command.note)
    elif command.action == Action.PLACE:
        _place(model, command)
    else:
        _change(model, command)


def _note(model, note):
    match note:
        case notes.ListMarket(spec):
            if spec.rules.perpetual:
                model.perpetuals.add(spec.id)
            else:
                model.markets[spec.id] = Market(spec)
            model.assets |= {spec.base.id: spec.base, spec.quote.id: spec.quote}
        case Withdrawal(stage=Stage.CONFIRMED | Stage.REFUNDED):
            model.withdrawals.pop(note.id, None)
        case Withdrawal():
            model.withdrawals[note.id] = note.terms
        case notes.ConfigureMarket():
            market = model.markets[note.market]
            market.spec = replace(market.spec, **_given(note, "rules", "phase"))
            if market.spec.phase == Phase.TRADING:
                auction(model, market)
                cascade(model, market)
        case notes.OpenAccount():
            model.accounts[note.account] = Account(trade_group=note.account)
        case notes.ConfigureAccount():
            settings = _given(note, "frozen", "fee_tier", "trade_group")
            vars(model.accounts[note.account]).update(settings)
        case notes.Deposit(account, asset, units):
            model.move(House.CUSTODY, account, asset, units)
        case notes.IssueKey() | notes.IssueOperatorKey():
            model.keys.add(note.key_id)
        case notes.RevokeKey():
            model.keys.remove(note.key_id)
        case notes.SetCancelTimer(account, market, 0):
            model.accounts[account].deadlines_us.pop(market, None)
        case notes.SetCancelTimer(account, market, countdown_us):
            model.accounts[account].deadlines_us[market] = model.now_us + countdown_us
        case notes.CancelAll(account, market, Reason.CANCEL_TIMER):
            deadline_us = model.accounts[account].deadlines_us.pop(market)
            assert deadline_us <= model.now_us, "a timer went off early"


def _given(note, *names):
    return {name: getattr(note, name) for name in names if getattr(note, name) is not None}


def _place(model, command):
    account, market = model.accounts[command.account], model.markets[command.market]
    order = Order(command, market, account.trade_group)
    if order.conditions.other_leg_id > order.id:
        model.first_leg = order
        return
    legs, model.first_leg = list(filter(None, [model.first_leg, order])), None
    if order.budget is not None:
        order.budget = legs[0].command.hold_units
    if order.conditions.quote_units and market.spec.phase == Phase.TRADING:
        reasons = [_size_by_quote(model, order)]
    else:
        reasons = [_rejection(model, leg) for leg in legs]
    for leg, reason in zip(legs, reasons, strict=True):
        if any(reasons):
            model.report(leg, Change.REJECTED, reason or Reason.OTHER_LEG)
            continue
        model.report(leg, Change.PLACED)
        account.open(leg)
        if leg.is_waiting:
            market.stops.append(leg)
        else:
            work(model, leg)
    cascade(model, market)


def _rejection(model, order):
    last_price = order.market.last_price
    if order.is_waiting:
        is_late = last_price and order.conditions.stop_ticks and order.is_at_stop(last_price)
        return Reason.WOULD_TRIGGER if is_late else Reason.NONE
    if order.market.spec.phase == Phase.AUCTION:
        return Reason.NONE if order.type == OrderType.LIMIT else Reason.IN_AUCTION
    if order.type == OrderType.POST_ONLY and makers_for(order):
        return Reason.WOULD_TAKE
    return Reason.NONE if is_in_band(model, order) else Reason.PRICE_BAND


def _size_by_quote(model, order):
    """Whatever the book cannot supply is counted at the last price reached."""
    market, unspent, lots = order.market, order.conditions.quote_units, 0
    if not (makers := makers_for(order)):
        return Reason.NO_LIQUIDITY
    lot_cost = market.cost(makers[0].price, 1)
    for price, offered in offers(model, order):
        if offered:
            lot_cost = market.cost(price, 1)
            if offered * lot_cost > unspent:
                break
            lots, unspent = lots + offered, unspent - offered * lot_cost
    lots += unspent // lot_cost
    if lots == 0:
        return Reason.NOTIONAL_TOO_SMALL
    if market.base(lots) >= 2**62 or 0 < market.spec.rules.max_quantity_lots < lots:
        return Reason.BAD_QUANTITY
    if order.side == Side.SELL and market.base(lots) > order.command.hold_units:
        return Reason.INSUFFICIENT_FUNDS
    order.lots = lots
    return Reason.NONE


def _change(model, command):
    order = model.accounts[command.account].orders.get(command.order_id)
    if reason := _failure(model, command, order):
        model.changes.append((command.order_id, Change.UNCHANGED, reason))
    elif command.reason == Reason.TIME_UP:
        assert 0 < order.conditions.expires_us <= model.now_us, "an order expired early"
        model.end(order, Change.EXPIRED, Reason.TIME_UP)
    elif command.action == Action.AMEND:
        _shrink(model, order, command.quantity_lots)
    elif command.action == Action.REDUCE and command.quantity_lots < order.left:
        _shrink(model, order, order.lots - command.quantity_lots)
    else:
        model.end(order, Change.CANCELED, command.reason)


def _failure(model, command, order):
    if order is None or order.market.spec.id != command.market:
        return Reason.UNKNOWN_ORDER
    if command.flags & Flag.ONLY_IF_NEW and order.filled:
        return Reason.CANCEL_RESTRICTED
    if command.flags & Flag.ONLY_IF_PARTLY_FILLED and not order.filled:
        return Reason.CANCEL_RESTRICTED
    if command.action == Action.AMEND:
        if not order.filled < command.quantity_lots < order.lots:
            return Reason.NOT_A_REDUCTION
        for leg in filter(None, [order, model.other_leg(order)]):
            notional = order.market.cost(leg.price, command.quantity_lots)
            if 0 < notional < order.market.spec.rules.min_notional_units:
                return Reason.NOTIONAL_TOO_SMALL
    return Reason.NONE


def _shrink(model, order, to_lots):
    for leg in filter(None, [order, model.other_leg(order)]):
        if leg.budget is not None:
            leg.budget = ceil(leg.budget * Fraction(to_lots, leg.lots))
        leg.lots = to_lots
        leg.shown = min(leg.shown, leg.left)
        model.report(leg, Change.REDUCED)
