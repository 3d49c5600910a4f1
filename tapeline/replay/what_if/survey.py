"""A first reading of the log, for what a rehearsal must know in advance."""

from collections import Counter
from collections.abc import Iterable

from schemas.amounts import MILLION
from schemas.batches import CommandBatch
from schemas.desk_notes import ConfigureDesk, Deal, VenueFill
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.notes import Note

DEFAULT_VENUE_FEE_PPM = 450  # What Hyperliquid charges a taker with no discount.


class Survey:
    def __init__(self, lists: Iterable[list[CommandBatch]]) -> None:
        self.routed_lots = Counter[int]()  # What customers came to get, by venue order.
        self.configurations: list[ConfigureDesk] = []
        self._catalog = Catalog()
        self._venue_volume_units = self._venue_fee_units = 0
        for batches in lists:
            for _, note in read_notes(b"".join(batch.notes for batch in batches)):
                self._follow(note)

    @property
    def has_desk(self) -> bool:
        return any(market.is_dealer for market in self._catalog.markets.values())

    @property
    def venue_fee_ppm(self) -> int:
        """The average that was paid."""
        if not self._venue_volume_units:
            return DEFAULT_VENUE_FEE_PPM
        return round(self._venue_fee_units * MILLION / self._venue_volume_units)

    def _follow(self, note: Note) -> None:
        self._catalog.apply(note)
        if isinstance(note, Deal) and note.venue_order:
            self.routed_lots[note.venue_order] += note.lots
        elif isinstance(note, VenueFill):
            market = self._catalog.markets[note.market]
            self._venue_volume_units += market.notional_units(note.price_ticks, note.lots)
            self._venue_fee_units += note.fee_units
        elif isinstance(note, ConfigureDesk):
            self.configurations.append(note)
