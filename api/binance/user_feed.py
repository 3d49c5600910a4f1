"""An account's private events, made from event batches."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain

from api.binance import reports
from api.binance.vocabulary import SELF_TRADE_NAMES, SIDE_NAMES, Json
from api.hub.channel import Channel
from engine.admission.order_state import Fill, OrderState
from engine.admission.view import View
from monitoring.clock import now_ms
from schemas.amounts import format_units
from schemas.batches import EventBatch
from schemas.codes import Change, Flag, Purpose, Reason, Wallet
from schemas.markets import Market
from schemas.note_codec import read_notes
from schemas.notes import Conditions, RevokeKey
from schemas.rows import BalanceUpdateCursor, JournalLineCursor

_EXECUTION_TYPES = {
    Change.PLACED: "NEW",
    Change.TRIGGERED: "NEW",
    Change.FILLED: "TRADE",
    Change.REDUCED: "REPLACED",
    Change.CANCELED: "CANCELED",
    Change.EXPIRED: "EXPIRED",
    Change.REJECTED: "REJECTED",
}
_REJECT_REASONS = {
    Reason.WOULD_TAKE: "WOULD_MATCH_IMMEDIATELY",
    Reason.WOULD_TRIGGER: "STOP_PRICE_WOULD_TRIGGER_IMMEDIATELY",
    Reason.INSUFFICIENT_FUNDS: "INSUFFICIENT_BALANCES",
}
_TOLD_PURPOSES = Purpose.DEPOSIT, Purpose.TRANSFER, Purpose.REVERSAL, Purpose.DEBT
_NO_FILL, _NO_CONDITIONS = Fill(-1, 0, 0, 0, 0, False), Conditions()

_Addressed = Iterator[tuple[int, Json]]  # Events, each with its account.


class UserFeed:
    def __init__(self, view: View) -> None:
        self.channel = Channel()  # The keys are accounts.
        # By API key. Each callback is to take itself out of here.
        self.on_revoked: dict[str, set[Callable[[], None]]] = {}
        self._view = view
        self._catalog = view.registry.catalog

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        watched = self.channel.audiences
        if not watched:
            return
        for _, note in read_notes(events.notes):
            if isinstance(note, RevokeKey):
                for end in list(self.on_revoked.get(note.key_id, ())):
                    end()
        orders = [
            o
            for o in changes
            if o.account in watched
            and o.change != Change.UNCHANGED
            and not o.flags & Flag.PERPETUAL
        ]
        sent_ms, markets = now_ms(), self._catalog.markets
        addressed = chain(
            ((o.account, _execution_report(markets[o.market], o, sent_ms)) for o in orders),
            self._list_statuses(orders, sent_ms),
            self._balance_updates(events, sent_ms),
            self._positions(events, sent_ms),
        )
        self.channel.publish_each(addressed)

    def _list_statuses(self, orders: list[OrderState], sent_ms: int) -> _Addressed:
        """One when a pair starts, and one when its last leg has ended."""
        pairs: defaultdict[int, list[OrderState]] = defaultdict(list)
        for order in orders:
            if order.other_leg_id:
                pairs[reports.list_id(order)].append(order)
        for states in pairs.values():
            leg = states[0]
            market, open_orders = self._catalog.markets[leg.market], self._view.orders[leg.account]
            placed = [state for state in states if state.change == Change.PLACED]
            if len(placed) == 2:
                yield leg.account, _list_status(market, placed, sent_ms)
            if all(open_orders.by_id.get(i) is None for i in (leg.order_id, leg.other_leg_id)):
                ended = [state for state in states if not state.is_open]
                yield leg.account, _list_status(market, ended, sent_ms)

    def _balance_updates(self, events: EventBatch, sent_ms: int) -> _Addressed:
        """What changes a spot balance, apart from trading."""
        if not events.notes:  # Each of them is a note, so a batch of orders needs no search.
            return
        line, withdrawn_at = JournalLineCursor(events.journal), 0
        while line.advance():
            if line.purpose == Purpose.WITHDRAWAL:
                withdrawn_at = line.sequence  # Its fee follows.
            is_told = line.purpose in _TOLD_PURPOSES or line.sequence == withdrawn_at
            if is_told and line.wallet == Wallet.SPOT:
                asset = self._catalog.assets[line.asset]
                change = {"a": asset.name, "d": format_units(line.amount_units, asset.scale)}
                yield (
                    line.account,
                    {"e": "balanceUpdate", "E": sent_ms, **change, "T": line.time_us // 1000},
                )

    def _positions(self, events: EventBatch, sent_ms: int) -> _Addressed:
        """The balances that a batch changed, as it left them."""
        changed: defaultdict[int, dict[int, tuple[int, int]]] = defaultdict(dict)
        row = BalanceUpdateCursor(events.balances)
        while row.advance():
            if row.account in self.channel.audiences and row.wallet == Wallet.SPOT:
                changed[row.account][row.asset] = row.available_units, row.held_units
        head = {"e": "outboundAccountPosition", "E": sent_ms, "u": events.time_us // 1000}
        for account, by_asset in changed.items():
            yield (
                account,
                {**head, "B": [self._balance(a, *units) for a, units in by_asset.items()]},
            )

    def _balance(self, asset_id: int, available_units: int, held_units: int) -> Json:
        asset = self._catalog.assets[asset_id]
        free, locked = (format_units(units, asset.scale) for units in (available_units, held_units))
        return {"a": asset.name, "f": free, "l": locked}


def _execution_report(market: Market, order: OrderState, sent_ms: int) -> Json:
    fill, conditions = order.fill or _NO_FILL, order.conditions or _NO_CONDITIONS
    name, (order_type, time_in_force) = reports.name_of(order), reports.type_names(order)
    fee = reports.commission(market, order.side, fill.fee_units) if order.fill else {}
    met_itself, is_rejected = order.reason == Reason.SELF_TRADE, order.change == Change.REJECTED
    report: Json = {
        "e": "executionReport",
        "E": sent_ms,
        "s": market.symbol,
        "c": name,
        "S": SIDE_NAMES[order.side],
        "o": order_type,
        "f": time_in_force,
        "q": market.format_quantity(order.quantity_lots),
        "p": market.format_price(order.price_ticks),
        "P": market.format_price(conditions.stop_ticks),
        "F": market.format_quantity(conditions.display_lots),
        "g": reports.list_id(order),
        "C": name if order.change in (Change.CANCELED, Change.REDUCED) else "",
        "x": "TRADE_PREVENTION" if met_itself else _EXECUTION_TYPES[order.change],
        "X": reports.status_name(order),
        "r": _REJECT_REASONS.get(order.reason, "NONE") if is_rejected else "NONE",
        "i": order.order_id,
        "l": market.format_quantity(fill.quantity_lots),
        "z": market.format_quantity(order.filled_lots),
        "L": market.format_price(fill.price_ticks),
        "n": fee.get("commission", "0"),
        "N": fee.get("commissionAsset"),
        "T": order.time_us // 1000,
        "t": fill.trade_id,
        "I": order.sequence,
        "w": order.is_open and reports.is_working(order),
        "m": fill.is_maker,
        "M": order.fill is not None,
        "O": order.placed_us // 1000,
        "Z": market.format_quote(order.filled_quote_units),
        "Y": market.format_quote(market.notional_units(fill.price_ticks, fill.quantity_lots)),
        "Q": market.format_quote(conditions.quote_units),
        "V": SELF_TRADE_NAMES[order.self_trade],
    }
    if reports.is_working(order):
        report["W"] = order.placed_us // 1000
    if conditions.trailing_bps:
        report["d"] = conditions.trailing_bps
    return report


def _list_status(market: Market, legs: list[OrderState], sent_ms: int) -> Json:
    status = reports.pair_status(market, legs)
    return {
        "e": "listStatus",
        "E": sent_ms,
        "s": market.symbol,
        "g": status["orderListId"],
        "c": status["contingencyType"],
        "l": status["listStatusType"],
        "L": status["listOrderStatus"],
        "r": "NONE",
        "C": status["listClientOrderId"],
        "T": status["transactionTime"],
        "O": [{"s": market.symbol, "i": leg.order_id, "c": reports.name_of(leg)} for leg in legs],
    }
