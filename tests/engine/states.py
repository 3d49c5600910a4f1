"""The model and the engine's view, each boiled down to the same form."""

from collections import Counter, defaultdict, namedtuple

from schemas.codes import Change, Flag, Side, Wallet
from schemas.layouts import BalanceUpdate
from tests.engine.rows import read_rows

State = namedtuple("State", "balances orders depth markets accounts timers keys")


def nonzero(amounts):
    return {key: units for key, units in amounts.items() if units}


def change_of(event):
    """An order event in the model's form."""
    outcome = (event.order_id, event.change, event.reason)
    if event.change == Change.UNCHANGED:
        return outcome
    terms = (event.account, event.side, event.order_type, event.price_ticks, event.quantity_lots)
    progress = (event.filled_lots, event.filled_quote_units, event.flags == Flag.UNTRIGGERED)
    return (*outcome, event.status, *terms, *progress)


def state_of_model(model):
    holds = {
        (account, asset): units
        for account in model.accounts
        for asset, units in model.holds(account).items()
    }
    depth = defaultdict(Counter)
    for market_id, market in model.markets.items():
        for side, queue in market.book.items():
            for order in queue:
                depth[market_id, side][order.price] += order.shown
    return State(
        balances={
            key: (units - holds.get(key, 0), holds.get(key, 0))
            for key, units in model.owned.items()
            if units
        },
        orders={
            o.id: (o.account, o.client_id, o.lots, o.filled, o.is_waiting, o.command.conditions)
            for o in model.open_orders()
        },
        depth={key: list(levels.items()) for key, levels in depth.items()},
        markets=[(market.spec, market.last_price) for market in model.markets.values()],
        accounts=_settings(model.accounts),
        timers={
            (account_id, market): deadline_us
            for account_id, account in model.accounts.items()
            for market, deadline_us in account.deadlines_us.items()
        },
        keys=set(model.keys),
    )


def state_of_view(view):
    registry = view.registry
    spot = {spec.id: spec for spec in registry.catalog.specs() if not spec.rules.perpetual}
    return State(
        balances={
            (row.account, row.asset): (row.available_units, row.held_units)
            for row in read_rows(BalanceUpdate, view.balances.save())
            if row.wallet == Wallet.SPOT and (row.available_units or row.held_units)
        },
        orders={
            order.order_id: _open_order(order)
            for orders in view.orders.values()
            for order in orders.by_id.values()
            if order.market in spot
        },
        depth={
            (market_id, side): levels
            for market_id, depth in view.depths.items()
            for side, half in ((Side.BUY, depth.bids), (Side.SELL, depth.asks))
            if market_id in spot and (levels := half.top(1_000_000))
        },
        markets=[(spec, view.depths[spec.id].last_price_ticks) for spec in spot.values()],
        accounts=_settings(registry.accounts),
        timers={key: timer.deadline_us for key, timer in registry.timers.items()},
        keys={*registry.keys, *registry.operator_keys},
    )


def fills_of(fills):
    return [(f.trade_id, f.price_ticks, f.quantity_lots, f.fee_units, f.is_maker) for f in fills]


def _open_order(order):
    progress = (order.quantity_lots, order.filled_lots, order.flags == Flag.UNTRIGGERED)
    return order.account, order.client_id, *progress, order.conditions


def _settings(accounts):
    return {key: (each.frozen, each.fee_tier, each.trade_group) for key, each in accounts.items()}
