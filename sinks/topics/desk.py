"""Tells what the desk did, from the events log, as the messages between its two domains."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import convert

from schemas.batches import EventBatch
from schemas.codes import Action, Change, Flag, House, OrderType, Reason, Side, Status, Step, names
from schemas.desk_notes import (
    ConfigureDesk,
    Deal,
    Mode,
    ReviewDesk,
    VenueDone,
    VenueFill,
    VenueOrder,
)
from schemas.markets import Catalog
from schemas.notes import ListMarket, Note, Refusal
from schemas.perpetual_notes import BadDebt, Liquidate
from sinks.decimals import trimmed
from sinks.desk_refusals import DESK_REFUSALS
from sinks.topics import desk_messages as messages
from sinks.topics.desk_commands import Command, Row, commands_of
from sinks.topics.desk_memory import DeskMemory, Hedge, Liquidation
from sinks.topics.desk_terms import Terms

Told = Iterator[tuple[type[messages.DeskMessage], dict[str, Any]]]
_REASONS, _ORDER_TYPES = names(Reason), names(OrderType)


class DeskNarrator:
    """The catalog may be ahead of the batches, so only what never changes is read from it."""

    def __init__(self, catalog: Catalog, memory: DeskMemory) -> None:
        self._catalog = catalog
        self._memory = memory
        self._terms = Terms(catalog)

    def tell(self, batch: EventBatch) -> Told:
        """Each message's class and fields, apart from its place in its topic."""
        dealt = [market.id for market in self._catalog.markets.values() if market.is_dealer]
        commands = commands_of(batch, dealt) if dealt else {}
        routes: defaultdict[int, list[str]] = defaultdict(list)  # By order.
        for note in (note for command in commands.values() for note in command.notes):
            if isinstance(note, VenueOrder):
                routes[note.order_id].append("HYPERLIQUID")
            elif isinstance(note, Deal) and not note.venue_order:
                routes[note.order_id].append("INTERNAL")
        for sequence, command in commands.items():
            for kind, fields in self._command(sequence, command, routes[sequence]):
                yield kind, {"command": sequence, "time_us": batch.time_us, **fields}

    def _command(self, sequence: int, command: Command, routes: list[str]) -> Told:
        for row in command.positions:
            if row["account"] < 0:
                self._memory.house_lots[row["market"]][row["account"]] = row["size_lots"]
        for order in command.orders:
            is_first = order["change"] in (Change.PLACED, Change.REJECTED)
            if is_first and not order["flags"] & Flag.LIQUIDATION:
                yield from self._request(sequence, order, routes)
        for trade in command.trades:
            self._count_if_forced(trade)
            if trade["flags"] & Flag.DEALER:
                yield messages.ExposureChanged, self._exposure(trade, command)
        for note in command.notes:
            yield from self._note(sequence, note)

    def _note(self, sequence: int, note: Note) -> Told:
        memory = self._memory
        if isinstance(note, ListMarket) and note.market.rules.dealer is not None:
            memory.house_lots[note.market.id] = {}
        elif isinstance(note, Refusal):
            is_new = note.action == Action.PLACE and note.reason != Reason.REPEAT
            if is_new and note.market in memory.house_lots:
                terms = "account", "market", "side", "order_type", "price_ticks", "quantity_lots"
                order = {name: getattr(note, name) for name in (*terms, "reason")}
                yield from self._request(sequence, order, [])
        elif isinstance(note, VenueOrder | VenueFill | VenueDone):
            yield from self._hedge(note)
        elif isinstance(note, Liquidate) and memory.house_lots:
            yield from self._liquidation(sequence, note)
        elif isinstance(note, BadDebt) and note.account in memory.liquidations:
            memory.liquidations[note.account].debt_units += note.amount_units
        elif isinstance(note, ConfigureDesk | ReviewDesk):
            yield from self._mode(sequence, note)

    def _request(self, sequence: int, order: Row, routes: list[str]) -> Told:
        market, key = order["market"], {"request_id": f"request-{sequence}"}
        is_market = order["order_type"] == OrderType.MARKET
        terms = {
            "account": order["account"],
            "order_id": order.get("order_id"),
            "symbol": self._terms.symbol(market),
            "side": _direction(order["side"]),
            "size": self._terms.size(market, order["quantity_lots"]),
            "order_type": _ORDER_TYPES.get(order["order_type"]),
            "limit_price": None if is_market else self._terms.price(market, order["price_ticks"]),
        }
        yield messages.OrderSubmitted, key | terms
        if order.get("change") == Change.PLACED:
            yield messages.OrderApproved, {**key, "order_id": sequence, "routes": routes}
        else:
            name = _REASONS[order["reason"]]
            code, text = DESK_REFUSALS.get(order["reason"], (name.upper(), name.replace("_", " ")))
            yield messages.OrderRejected, key | {"error_code": code, "reason": text}

    def _exposure(self, trade: Row, command: Command) -> dict[str, Any]:
        market, buys = trade["market"], trade["taker_side"] == Side.BUY
        account, house = (trade[role] for role in ("buyer", "seller")[:: 1 if buys else -1])
        order_id = trade["buy_order_id" if buys else "sell_order_id"]
        price_ticks, lots = trade["price_ticks"], trade["quantity_lots"]
        held = self._memory.house_lots[market]
        routed_lots = -held.get(House.ROUTED, 0) - held.get(House.TRADING_VENUE, 0)
        return {
            "event_id": f"trade-{self._terms.symbol(market)}-{trade['trade_id']}",
            "event_type": _event_type(trade, command, account, order_id),
            "account": account,
            "order_id": order_id,
            "symbol": self._terms.symbol(market),
            "side": _direction(trade["taker_side"]),
            "delta_size": self._terms.size(market, lots),
            "delta_notional": self._terms.amount(
                market, self._terms.notional_units(market, price_ticks, lots)
            ),
            "execution_price": self._terms.price(market, price_ticks),
            "route": "INTERNAL" if house == House.DESK else "HYPERLIQUID",
            "net_internal": self._terms.size(market, -held.get(House.DESK, 0)),
            "net_hyperliquid": self._terms.size(market, routed_lots),
            "hedge_held": self._terms.size(market, held.get(House.HEDGE, 0)),
        }

    def _hedge(self, note: VenueOrder | VenueFill | VenueDone) -> Told:
        hedges, market = self._memory.hedges, note.market
        if isinstance(note, VenueOrder) and not note.account:
            hedges[note.id] = Hedge(note)
        job = note.id if isinstance(note, VenueOrder) else note.venue_order
        if (hedge := hedges.get(job)) is None:
            return
        held = self._memory.house_lots[market]
        named = {"hedge_job_id": f"hedge-{job}", "symbol": self._terms.symbol(market)}
        sided = named | {
            "direction": _direction(hedge.order.side),
            "hedge_held": self._terms.size(market, held.get(House.HEDGE, 0)),
        }
        if isinstance(note, VenueOrder):
            terms = {
                "size": self._terms.size(market, note.lots),
                "limit_price": self._terms.price(market, note.price_ticks),
                "target_account": "HEDGE" if note.house == House.HEDGE else "TRADING",
                "net_internal": self._terms.size(market, -held.get(House.DESK, 0)),
                "expires_ms": note.expires_ms,
            }
            yield messages.HedgeInstruction, sided | terms
        elif isinstance(note, VenueFill):
            hedge.notional_units += self._terms.notional_units(market, note.price_ticks, note.lots)
            hedge.fee_units += note.fee_units
        else:
            del hedges[job]
            result = {
                "size_executed": self._terms.size(market, note.filled_lots),
                "notional": self._terms.amount(market, hedge.notional_units),
                "fee": self._terms.amount(market, hedge.fee_units),
            }
            if note.filled_lots:
                yield messages.HedgeCompleted, sided | result
            else:
                code = "VENUE_FAILED" if note.error else "HEDGE_PRICE_TOO_VOLATILE"
                reason = note.error or "nothing was offered within the slippage bound"
                yield messages.HedgeFailed, named | {"error_code": code, "reason": reason}

    def _liquidation(self, sequence: int, note: Liquidate) -> Told:
        under_way = self._memory.liquidations
        is_first = note.account not in self._memory.liquidations
        begun = under_way.setdefault(
            note.account, Liquidation(f"liquidation-{sequence}", note.asset)
        )
        asset = self._catalog.assets[begun.asset]
        named = {"command_id": begun.command_id, "account": note.account, "asset": asset.name}
        if is_first:
            symbol = self._terms.symbol(note.market) if note.market else None
            yield messages.LiquidationCommand, named | {"isolated_symbol": symbol}
        if note.step == Step.DONE:
            del under_way[note.account]
            profit = trimmed(begun.profit_units, asset.scale)
            ended = named | {"symbols": begun.symbols, "realised_profit": profit}
            if begun.debt_units:
                debt = trimmed(begun.debt_units, asset.scale)
                yield messages.LiquidationFailed, ended | {"bad_debt": debt}
            else:
                yield messages.LiquidationExecuted, ended

    def _count_if_forced(self, trade: Row) -> None:
        role = "buyer" if trade["taker_side"] == Side.BUY else "seller"
        if liquidation := self._memory.liquidations.get(trade[role]):
            liquidation.profit_units += trade[f"{role}_profit_units"]
            liquidation.symbols = sorted(
                {*liquidation.symbols, self._terms.symbol(trade["market"])}
            )

    def _mode(self, sequence: int, note: ConfigureDesk | ReviewDesk) -> Told:
        memory, old_mode = self._memory, self._memory.mode
        if isinstance(note, ConfigureDesk):
            memory.chosen_mode = convert(note.changes.get("mode", memory.chosen_mode), Mode)
            cause: dict[str, str | None] = {"trigger_reason": "OPERATOR", "operator": note.operator}
        else:
            memory.rule = note.reason
            code = DESK_REFUSALS[note.reason].code if note.reason else "RULE_CLEARED"
            cause = {"trigger_reason": code, "operator": None}
        if memory.mode != old_mode:
            change = {"command_id": f"mode-{sequence}", "old_mode": old_mode}
            yield messages.RoutingModeChanged, {**change, "new_mode": memory.mode, **cause}


def _direction(side: int) -> str:
    return "LONG" if side == Side.BUY else "SHORT"


def _event_type(trade: Row, command: Command, account: int, order_id: int) -> str:
    if trade["flags"] & Flag.LIQUIDATION:
        return "LIQUIDATED"
    if [row["size_lots"] for row in command.positions if row["account"] == account][-1] == 0:
        return "POSITION_CLOSED"
    statuses = [order["status"] for order in command.orders if order["order_id"] == order_id]
    return "ORDER_FILLED" if Status.FILLED in statuses else "PARTIAL_FILLED"
