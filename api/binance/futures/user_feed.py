"""An account's private events about perpetuals. Wallets and positions are as a batch left them."""

from collections import defaultdict
from collections.abc import Iterator

from api.binance.futures.order_events import order_events
from api.binance.futures.positions import entry_price, margin_type
from api.binance.vocabulary import Json
from api.hub.channel import Channel
from api.listing import symbol_of
from engine.admission.order_state import OrderState
from engine.admission.view import View
from engine.risk.position import Position
from monitoring.clock import now_ms
from schemas.amounts import format_units
from schemas.batches import EventBatch
from schemas.codes import Flag, Purpose, Wallet
from schemas.note_codec import read_notes
from schemas.perpetual_notes import ConfigurePosition, MarginCall
from schemas.rows import JournalLineCursor

_Placed = Iterator[tuple[int, int, Json]]  # Events, each with its sequence number and its account.


class FuturesUserFeed:
    def __init__(self, view: View) -> None:
        self.channel = Channel()  # The keys are accounts.
        self._view = view
        self._futures = view.futures
        self._catalog = view.registry.catalog

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        watched = self.channel.audiences
        if not watched:
            return
        orders = [o for o in changes if o.flags & Flag.PERPETUAL and o.account in watched]
        found = [*self._trading(orders), *self._orders(orders)]
        if events.notes:  # Each payment has one, so a batch of orders needs no search.
            found += [*self._payments(events.journal), *self._notices(events.notes)]
        found.sort(key=lambda placed: placed[0])
        self.channel.publish_each((account, event) for _, account, event in found)

    def _trading(self, orders: list[OrderState]) -> _Placed:
        """Ahead of the orders, so that a bot that hears of a fill has its position."""
        filled: defaultdict[int, list[OrderState]] = defaultdict(list)
        for order in orders:
            if order.fill is not None:
                filled[order.account].append(order)
        for account, fills in filled.items():
            positions = list(dict.fromkeys(map(self._position, fills)))
            assets = sorted({position.margin.asset for position in positions})
            wallets = [self._wallet(account, asset, 0) for asset in assets]
            yield fills[0].sequence, account, self._update("ORDER", wallets, positions)

    def _orders(self, orders: list[OrderState]) -> _Placed:
        for order in orders:
            for name, body in order_events(self._position(order), order):
                yield order.sequence, order.account, self._head(name, order.time_us) | {"o": body}

    def _payments(self, journal: bytes) -> _Placed:
        line = JournalLineCursor(journal)
        while line.advance():
            if line.account in self.channel.audiences and (event := self._payment(line)):
                yield line.sequence, line.account, event

    def _payment(self, line: JournalLineCursor) -> Json | None:
        if line.trade_id or line.wallet == Wallet.SPOT:
            return None
        account, asset, units = line.account, line.asset, line.amount_units
        if line.purpose == Purpose.TRANSFER:
            reason = "DEPOSIT" if units > 0 else "WITHDRAW"
            return self._update(reason, [self._wallet(account, asset, units)], [])
        position = self._futures.position(account, line.market)
        isolated = [position] if line.wallet == Wallet.ISOLATED else []
        if line.purpose == Purpose.FUNDING:
            wallet, market = self._wallet(account, asset, units), position.contract.market
            return self._update("FUNDING_FEE", [wallet], isolated, S=symbol_of(market))
        if line.purpose == Purpose.MARGIN and isolated:  # Both of its lines are the account's.
            return self._update("MARGIN_TRANSFER", [self._wallet(account, asset, 0)], isolated)
        return None

    def _notices(self, notes: bytes) -> _Placed:
        for sequence, note in read_notes(notes):
            if isinstance(note, MarginCall):
                found = self._margin_call(note)
            elif isinstance(note, ConfigurePosition) and sequence not in self._view.declined:
                found = self._settings(note)
            else:
                continue
            if note.account in self.channel.audiences:
                yield from ((sequence, note.account, event) for event in found)

    def _settings(self, note: ConfigurePosition) -> Iterator[Json]:
        position = self._futures.position(note.account, note.market)
        if note.leverage is not None:
            setting = {"s": symbol_of(position.contract.market), "l": note.leverage}
            yield self._head("ACCOUNT_CONFIG_UPDATE", self._view.time_us) | {"ac": setting}
        if note.is_isolated is not None:
            wallet = self._wallet(note.account, position.margin.asset, 0)
            yield self._update("MARGIN_TYPE_CHANGE", [wallet], [position])

    def _margin_call(self, note: MarginCall) -> Iterator[Json]:
        portfolio = self._futures.portfolio(note.account, note.asset)
        event: Json = {"e": "MARGIN_CALL", "E": now_ms()}
        if note.market:
            cover = portfolio.cover_of(self._futures.position(note.account, note.market))
        else:
            cover = portfolio.cross()
            event["cw"] = self._wallet(note.account, note.asset, 0)["cw"]
        if cover.positions:  # They may have closed since the risk flow looked.
            yield event | {"p": [_called_position(position) for position in cover.positions]}

    def _update(
        self, reason: str, wallets: list[Json], positions: list[Position], **more: str
    ) -> Json:
        body = {"m": reason, "B": wallets, "P": [*map(_changed_position, positions)], **more}
        return self._head("ACCOUNT_UPDATE", self._view.time_us) | {"a": body}

    def _wallet(self, account: int, asset_id: int, change_units: int) -> Json:
        asset = self._catalog.assets[asset_id]
        portfolio = self._futures.portfolio(account, asset_id)
        cross_units = portfolio.wallet.available_units
        isolated_units = sum(position.margin.available_units for position in portfolio.positions)
        return {
            "a": asset.name,
            "wb": format_units(cross_units + isolated_units, asset.scale),
            "cw": format_units(cross_units, asset.scale),
            "bc": format_units(change_units, asset.scale),
        }

    def _position(self, order: OrderState) -> Position:
        return self._futures.position(order.account, order.market)

    def _head(self, name: str, time_us: int) -> Json:
        return {"e": name, "E": now_ms(), "T": time_us // 1000}


def _position_fields(position: Position) -> Json:
    market = position.contract.market
    return {
        "s": symbol_of(market),
        "ps": "BOTH",
        "pa": market.format_quantity(position.size_lots),
        "up": market.format_quote(position.profit_units()),
        "iw": market.format_quote(position.margin.available_units),
    }


def _changed_position(position: Position) -> Json:
    price, asset = entry_price(position), position.contract.market.spec.quote.name
    more = {"ep": price, "bep": price, "cr": "0", "mt": margin_type(position), "ma": asset}
    return _position_fields(position) | more


def _called_position(position: Position) -> Json:
    market = position.contract.market
    return _position_fields(position) | {
        "mt": "ISOLATED" if position.is_isolated else "CROSSED",
        "mp": market.format_price(position.contract.mark_ticks),
        "mm": market.format_quote(position.maintenance_units()),
    }
