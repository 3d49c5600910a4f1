"""How the house did, read from events in the same way whether they were recorded or rehearsed."""

from collections import Counter

from engine.desk.exposure import SOURCES
from engine.risk.watchlist import Watchlist
from schemas.batches import EventBatch
from schemas.codes import House
from schemas.desk_notes import VenueFill
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.rows import TradeCursor


class Score:
    def __init__(self) -> None:
        self._watchlist = Watchlist()
        self.exposure = self._watchlist.exposure
        self.unfilled_units = 0
        self._catalog = Catalog()
        self._volumes_units = Counter[int]()  # By the house's account.
        self._peak_units = self._peak_unhedged_units = 0

    def follow(self, events: EventBatch) -> None:
        self._watchlist.apply(events)
        for _, note in read_notes(events.notes):
            self._catalog.apply(note)
            if isinstance(note, VenueFill) and note.house == House.HEDGE:
                self._count(note.house, note.market, note.price_ticks, note.lots)
        trade = TradeCursor(events.trades)
        while trade.advance():
            if (house := min(trade.buyer, trade.seller)) < 0:
                self._count(house, trade.market, trade.price_ticks, trade.quantity_lots)
        for market in self.exposure.desk.markets:
            net_lots = self.exposure.users_net_lots(market)
            unhedged_lots = net_lots - self.exposure.held_lots(House.HEDGE, market)
            self._peak_units = max(self._peak_units, self.exposure.value_units(market, net_lots))
            self._peak_unhedged_units = max(
                self._peak_unhedged_units, self.exposure.value_units(market, unhedged_lots)
            )

    def figures_units(self) -> dict[str, int]:
        exposure = self.exposure
        return {
            **{
                source: sum(exposure.source_units(source, at) for at in exposure.desk.markets)
                for source in SOURCES
            },
            "profit": exposure.profit_units(),
            "peak_exposure": self._peak_units,
            "peak_unhedged": self._peak_unhedged_units,
            "internal_volume": self._volumes_units[House.DESK],
            "routed_volume": self._volumes_units[House.ROUTED],
            "hedge_volume": self._volumes_units[House.HEDGE],
            "unfilled_volume": self.unfilled_units,
        }

    def _count(self, house: int, market: int, ticks: int, lots: int) -> None:
        self._volumes_units[house] += self._catalog.markets[market].notional_units(ticks, lots)
