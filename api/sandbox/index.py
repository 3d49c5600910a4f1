"""A sandbox's index prices, for the perpetuals that have no feed."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import dataclass

from api.exchange import Exchange
from engine.admission.order_state import OrderState
from engine.admission.request import Request, operate
from engine.risk.contract import Contract
from schemas.batches import EventBatch
from schemas.codes import Wallet
from schemas.note_codec import read_notes
from schemas.perpetual_notes import SetMark, Transfer
from schemas.rows import BalanceUpdateCursor
from schemas.specs import PERPETUAL_SUFFIX

# A mark names its source as its operator, which is how a pin outlasts the gateway.
SPOT, PINNED, STALE = "index:spot", "index:pinned", "index:stale"

_SPACING_S = 0.25
_REFRESH_S = 1.0
_TICK_S = 0.05


@dataclass
class _Index:
    source: str
    ticks: int  # The last that was sent.
    sent_at_s: float = float("-inf")


class SandboxIndex:
    """Each follows its own spot market's last trade, unless it is pinned or left to go stale."""

    def __init__(
        self, exchange: Exchange, fed_symbols: Collection[str], *, is_kept_elsewhere: bool = False
    ) -> None:
        """With several gateways, the sequencer's own keeps them fresh, and these go by the log."""
        self._fed_symbols = fed_symbols
        self._exchange = exchange
        self._view = exchange.view
        self._indexes: dict[int, _Index] = {}  # By market.
        self._is_wanted = False  # Nothing is refreshed until someone has used futures.
        exchange.listen(
            (lambda *_: self._indexes.clear()) if is_kept_elsewhere else self._on_events
        )

    def open(self) -> None:
        """Call it as the exchange opens, so that fresh prices go ahead of the first order."""
        row = BalanceUpdateCursor(self._view.balances.save())
        while not self._is_wanted and row.advance():
            self._is_wanted = row.wallet != Wallet.SPOT
        self._send_due()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            self._send_due()

    def is_fed(self, contract: Contract) -> bool:
        """A dealer market's index is its venue's."""
        return contract.market.is_dealer or contract.market.symbol in self._fed_symbols

    def choose(self, contract: Contract, source: str, pinned_ticks: int = 0) -> Request | None:
        """Change the source. Gives the request that logs this, if there is any price to log."""
        index = self._index(contract)
        index.source = source
        return self._marking(contract, pinned_ticks or self._price_ticks(contract) or index.ticks)

    def notice(self, note: object) -> None:
        """Take up a gateway's choice before it is logged, so that no refresh can overwrite it."""
        if isinstance(note, SetMark) and note.operator in (SPOT, PINNED, STALE):
            self._indexes[note.market] = _Index(note.operator, note.index_ticks, time.monotonic())

    def follow_move(self, contract: Contract, ticks: int) -> Request | None:
        """Go along with a sandbox's move, unless fed or stale. With no spot market, it is a pin."""
        index = self._index(contract)
        if self.is_fed(contract) or index.source == STALE:
            return None
        if not self._price_ticks(contract):
            index.source = PINNED
        return self._marking(contract, ticks)

    def _on_events(self, events: EventBatch, _: list[OrderState]) -> None:
        if not self._is_wanted and (
            events.positions
            or any(isinstance(note, Transfer) for _, note in read_notes(events.notes))
        ):
            self._is_wanted = True
            self._send_due()

    def _send_due(self) -> None:
        if not self._exchange.is_ready:
            self._indexes.clear()  # Another sequencer may be taking the choices meanwhile.
            return
        for contract in self._view.futures.contracts.values():
            if self.is_fed(contract):
                continue
            index, ticks = self._index(contract), self._price_ticks(contract)
            age_s = time.monotonic() - index.sent_at_s
            if ticks != index.ticks:
                is_due = age_s >= _SPACING_S
            else:
                is_kept_fresh = self._is_wanted or index.source == PINNED
                refresh_s = min(_REFRESH_S, contract.rules.index_lasts_us / 3e6)
                is_due = is_kept_fresh and age_s >= refresh_s
            if is_due and (request := self._marking(contract, ticks)):
                self._exchange.submit(request, lambda _: None)

    def _index(self, contract: Contract) -> _Index:
        if contract.market.id not in self._indexes:
            mark = contract.mark
            source = mark.operator if mark.operator in (PINNED, STALE) else SPOT
            self._indexes[contract.market.id] = _Index(source, mark.index_ticks)
        return self._indexes[contract.market.id]

    def _price_ticks(self, contract: Contract) -> int:
        """0 if its source has none."""
        index, perpetual = self._index(contract), contract.market.spec
        if index.source != SPOT:
            return index.ticks if index.source == PINNED else 0
        markets = self._view.registry.catalog.markets_by_symbol
        spot = markets.get(perpetual.symbol.removesuffix(PERPETUAL_SUFFIX))
        if spot is None:
            return 0
        price_units = self._view.depths[spot.id].last_price_ticks * spot.spec.tick_units
        return (price_units + perpetual.tick_units // 2) // perpetual.tick_units

    def _marking(self, contract: Contract, ticks: int) -> Request | None:
        if not ticks:
            return None
        index = self._index(contract)
        index.ticks, index.sent_at_s = ticks, time.monotonic()
        return operate(SetMark(contract.market.id, ticks, operator=index.source))
