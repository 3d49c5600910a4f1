"""What the desk's notes have set up. Its money and positions are in the ledger, as the house's."""

from typing import Final, final

from msgspec import convert
from msgspec.structs import asdict, replace

from schemas.codes import Side
from schemas.desk_notes import (
    ConfigureDesk,
    Deal,
    DeskSettings,
    DeskTally,
    Mode,
    Quote,
    ReviewDesk,
    VenueBalance,
    VenueDone,
    VenueFill,
    VenueFunding,
    VenueOrder,
)
from schemas.notes import ListMarket, Note
from schemas.specs import DAY_US, HOUR_US, Asset

BALANCE_LASTS_US: Final = 60_000_000


def changed(settings: DeskSettings, changes: dict[str, int | str]) -> DeskSettings:
    """Raises msgspec's `ValidationError`, which names the setting and its bound."""
    return convert(asdict(settings) | changes, DeskSettings)


def filled_lots(order: VenueOrder) -> int:
    return sum(lots for _, lots in order.fills)


@final
class Desk:
    def __init__(self) -> None:
        self.settings = DeskSettings()
        self.asset: Asset | None = None  # What every dealer market settles in.
        self.markets: Final[list[int]] = []
        self.quotes: Final[dict[int, Quote]] = {}  # By market.
        self.venue_orders: Final[dict[int, VenueOrder]] = {}  # Those not yet done, by id.
        self.balances: Final[dict[int, VenueBalance]] = {}  # By house.
        self.fundings: Final[dict[tuple[int, int], VenueFunding]] = {}  # By house and market.
        self.unasked_fills: Final[dict[int, list[VenueFill]]] = {}  # The latest moment's, by house.
        self.review = ReviewDesk(0, 0)
        self.tally = DeskTally()

    @property
    def mode(self) -> Mode:
        return "HL_MODE" if self.review.reason else self.settings.mode

    def units(self, amount: int) -> int:
        """One of the settings' amounts."""
        assert self.asset is not None
        return amount * int(10**self.asset.scale)

    def fresh_quote(self, market: int, now_us: int) -> Quote | None:
        quote = self.quotes.get(market)
        if quote is None or now_us - quote.time_us > self.settings.quote_lasts_ms * 1000:
            return None
        return quote if quote.bids and quote.asks else None

    def fresh_balance(self, house: int, now_us: int) -> VenueBalance | None:
        balance = self.balances.get(house)
        return balance if balance and now_us - balance.time_us <= BALANCE_LASTS_US else None

    def has_margin(self, house: int, now_us: int) -> bool:
        """Whether a venue account may take on new risk."""
        balance = self.fresh_balance(house, now_us)
        if balance is None:
            return False
        return balance.equity_units * 100 > balance.margin_units * self.settings.min_margin_percent

    def sent_by(self, house: int, market: int, account: int = 0) -> list[VenueOrder]:
        """An account's orders at the venue or, for account 0, the house's own."""
        return [
            order
            for order in self.venue_orders.values()
            if order.account == account and order.market == market and order.house == house
        ]

    def volumes_units(self, now_us: int) -> tuple[int, int]:
        """The new risk taken on in this hour, and in this day."""
        tally = self.tally
        return (
            tally.hour_units if tally.time_us // HOUR_US == now_us // HOUR_US else 0,
            tally.day_units if tally.time_us // DAY_US == now_us // DAY_US else 0,
        )

    def has_booked(self, fill: VenueFill) -> bool:
        if fill.venue_order:
            order = self.venue_orders.get(fill.venue_order)
            return order is None or fill.fill_id in dict(order.fills)
        return any(
            fill.time_ms < latest.time_ms or fill.fill_id == latest.fill_id
            for latest in self.unasked_fills.get(fill.house, [])
        )

    def apply(self, note: Note) -> None:
        if type(note) is ListMarket and note.market.rules.dealer is not None:
            self.asset = note.market.quote
            self.markets.append(note.market.id)
        elif self.markets:
            self._apply_own(note)

    def _apply_own(self, note: Note) -> None:
        if type(note) is Quote:
            self.quotes[note.market] = note
        elif type(note) is Deal:
            self._add_deal(note)
        elif type(note) is VenueOrder:
            self.venue_orders[note.id] = note
            self.tally = replace(self.tally, nonce_ms=note.nonce_ms)
        elif type(note) is VenueFill:
            self._add_fill(note)
        elif type(note) is VenueDone:
            del self.venue_orders[note.venue_order]
        elif type(note) is VenueFunding:
            self.fundings[note.house, note.market] = note
        elif type(note) is VenueBalance:
            self.balances[note.house] = note
        elif type(note) is ReviewDesk:
            self.review = note
        elif type(note) is DeskTally:
            self.tally = note
        elif type(note) is ConfigureDesk:
            self.settings = changed(self.settings, note.changes)
            if "hourly_loss" in note.changes or "daily_loss" in note.changes:
                self.review = replace(self.review, tripped_until_us=0)

    def _add_deal(self, deal: Deal) -> None:
        if deal.sweep_side is not None:
            quote = self.quotes[deal.market]
            dealt_lots = list(quote.dealt_lots)
            dealt_lots[deal.sweep_side] += deal.lots
            self.quotes[deal.market] = replace(quote, dealt_lots=tuple(dealt_lots))
        if deal.opened_units:
            hour_units, day_units = self.volumes_units(deal.time_us)
            units, nonce_ms = deal.opened_units, self.tally.nonce_ms
            self.tally = DeskTally(deal.time_us, hour_units + units, day_units + units, nonce_ms)

    def _add_fill(self, fill: VenueFill) -> None:
        if fill.venue_order:
            order = self.venue_orders[fill.venue_order]
            fills = (*order.fills, (fill.fill_id, fill.lots))
            self.venue_orders[order.id] = replace(order, fills=fills)
        else:
            latest = self.unasked_fills.get(fill.house, [])
            peers = [other for other in latest if other.time_ms == fill.time_ms]
            self.unasked_fills[fill.house] = [*peers, fill]

    def as_notes(self) -> list[Note]:
        """Notes that rebuild this, after those that list its markets."""
        if not self.markets:
            return []
        return [
            ConfigureDesk(asdict(self.settings)),
            *self.quotes.values(),
            *self.venue_orders.values(),
            *self.balances.values(),
            *self.fundings.values(),
            *[fill for fills in self.unasked_fills.values() for fill in fills],
            self.review,
            self.tally,
        ]


def signed(side: int, lots: int) -> int:
    return lots if side == Side.BUY else -lots
