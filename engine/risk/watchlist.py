"""Finds the accounts at risk without looking at every one on each mark.

Each position has a wake price. Its cover's spare equity is shared among its positions so that,
until one of their marks passes its wake price, the cover cannot need attention.
"""

from heapq import heappop, heappush
from typing import Final, final

from librt.strings import BytesWriter
from msgspec import msgpack

from engine.admission.view import check_follows
from engine.alarms import Alarms
from engine.desk.exposure import Exposure
from engine.desk.state import Desk
from engine.ledger.balances import Balances
from engine.records import SavedWatchlist
from engine.risk.futures import Futures
from engine.risk.margin import Cover
from schemas.batches import FIRST_DIGEST, EventBatch
from schemas.codes import Phase, Step, Wallet
from schemas.markets import Catalog
from schemas.note_codec import read_notes, write_note
from schemas.notes import ConfigureMarket, ListMarket
from schemas.perpetual_notes import Liquidate, MarginCall
from schemas.rows import BalanceUpdateCursor, PositionUpdateCursor
from schemas.snapshot import seal, unseal

RENOMINATE_US: Final = 1_000_000
CALL_AGAIN_US: Final = 3600 * 1_000_000
RESEND_CALL_US: Final = 10_000_000  # If the log does not show it by then, it was lost.
_SNAPSHOT_VERSION: Final = 1


@final
class Watchlist:
    """`apply` every batch, and ask for `nominations` only when caught up."""

    def __init__(self, snapshot: bytes | None = None) -> None:
        self.number = 0
        self.term = 0
        self.time_us = 0
        self._digest = FIRST_DIGEST
        self._catalog: Final = Catalog()
        self._balances: Final = Balances()
        self._futures: Final = Futures(self._catalog, self._balances)
        self._desk: Final = Desk()
        self.exposure: Final = Exposure(self._desk, self._futures, self._balances)
        self._alarms: Final[dict[tuple[int, bool], Alarms]] = {}  # By market and is-long.
        self._changed: Final[dict[tuple[int, int], None]] = {}  # Accounts and assets to look at.
        self._called_us: Final[dict[tuple[int, int, int], int]] = {}
        self._nominated_us: Final[dict[int, int]] = {}
        self._liquidating: Final[dict[int, Liquidate]] = {}  # By account.
        self._reminders: Final[list[tuple[int, int, int]]] = []  # A heap of time, account, asset.
        if snapshot is not None:
            saved = msgpack.decode(unseal(_SNAPSHOT_VERSION, snapshot), type=SavedWatchlist)
            self._load(saved.state)
            for account, asset, market, time_us in saved.calls_us:
                self._remember_call(MarginCall(account, asset, market), time_us)

    def apply(self, events: EventBatch) -> None:
        check_follows(events, self.number, self._digest)
        self.term = events.term
        self._load(events)

    def nominations(self, limit: int) -> list[Liquidate | MarginCall]:
        """Look at up to `limit` accounts. Send the notes, and call again while `has_more`."""
        self._wake()
        notes: list[Liquidate | MarginCall] = []
        for _ in range(min(limit, len(self._changed))):
            account, asset = self._changed.popitem()[0]
            if account in self._liquidating:
                continue
            for cover in self._futures.portfolio(account, asset).covers():
                if cover.positions:
                    self._examine(cover, notes)
        return notes

    @property
    def has_more(self) -> bool:
        return len(self._changed) > 0

    @property
    def has_positions(self) -> bool:
        return any(contract.open_interest_lots for contract in self._futures.contracts.values())

    def snapshot(self) -> bytes:
        notes = BytesWriter()
        listings = map(ListMarket, self._catalog.specs())
        marks, liquidations = self._futures.marks(), self._liquidating.values()
        for note in [*listings, *marks, *liquidations, *self._desk.as_notes()]:
            write_note(notes, 0, note)
        state = EventBatch(
            number=self.number,
            last_sequence=0,
            time_us=self.time_us,
            notes=notes.getvalue(),
            balances=self._balances.save(),
            positions=self._futures.save(),
            digest=self._digest,
        )
        calls = [(key[0], key[1], key[2], time_us) for key, time_us in self._called_us.items()]
        return seal(_SNAPSHOT_VERSION, msgpack.encode(SavedWatchlist(state, calls)))

    def _load(self, events: EventBatch) -> None:
        self.number, self.time_us, self._digest = events.number, events.time_us, events.digest
        for _, note in read_notes(events.notes):
            self._catalog.apply(note)
            self._futures.apply(note)
            self._desk.apply(note)
            if type(note) is MarginCall:
                self._remember_call(note, events.time_us)
            elif type(note) is Liquidate:
                self._follow_liquidation(note)
            elif type(note) is ConfigureMarket and note.market in self._futures.contracts:
                for position in self._futures.open_positions(note.market):
                    self._changed[position.account, position.margin.asset] = None
        balance = BalanceUpdateCursor(events.balances)
        while balance.advance():
            if balance.wallet == Wallet.FUTURES or balance.wallet == Wallet.ISOLATED:
                self._balances.load_row(balance)
                if balance.account > 0:
                    self._changed[balance.account, balance.asset] = None
        row = PositionUpdateCursor(events.positions)
        while row.advance():
            position = self._futures.position(row.account, row.market)
            is_same = position.size_lots == row.size_lots and position.cost_units == row.cost_units
            if row.account > 0 and not is_same:
                self._changed[position.account, position.margin.asset] = None
            position.load(row)

    def _follow_liquidation(self, note: Liquidate) -> None:
        """Admission has the account until it is done, and then all its covers need a look."""
        if note.step != Step.DONE:
            self._liquidating[note.account] = note
            return
        self._liquidating.pop(note.account, None)
        self._nominated_us.pop(note.account, None)
        for asset in self._futures.settlement_assets():
            self._changed[note.account, asset] = None

    def _wake(self) -> None:
        """The most endangered are noted last, as those are looked at first."""
        while self._reminders and self._reminders[0][0] <= self.time_us:
            _, account, asset = heappop(self._reminders)
            self._changed[account, asset] = None
        for (market, is_long), alarms in self._alarms.items():
            contract = self._futures.contracts[market]
            for account in reversed(
                alarms.ringing(-contract.mark_ticks if is_long else contract.mark_ticks)
            ):
                key = account, int(contract.market.quote_id)
                self._changed.pop(key, None)  # To the front, if it was waiting for a routine look.
                self._changed[key] = None

    def _examine(self, cover: Cover, notes: list[Liquidate | MarginCall]) -> None:
        account, asset = cover.purse.account, cover.purse.asset
        if cover.is_failing:
            is_due = self._nominated_us.get(account, -RENOMINATE_US) + RENOMINATE_US <= self.time_us
            if is_due and self._can_trade(cover):
                self._nominated_us[account] = self.time_us
                notes.append(Liquidate(account))
            heappush(self._reminders, (self.time_us + RENOMINATE_US, account, asset))
            return
        called_us = self._called_us.get((account, asset, cover.purse.market), -CALL_AGAIN_US)
        may_call = called_us + CALL_AGAIN_US <= self.time_us
        if may_call and cover.equity_units < cover.call_level_units:
            call = MarginCall(account, asset, cover.purse.market)
            self._remember_call(call, self.time_us - CALL_AGAIN_US + RESEND_CALL_US)
            notes.append(call)
            may_call = False
        self._set_alarms(cover, cover.call_level_units if may_call else cover.maintenance_units)

    def _can_trade(self, cover: Cover) -> bool:
        """Otherwise admission would log a refusal each second, for as long as that lasts."""
        return all(
            p.contract.is_fresh(self.time_us) and p.contract.market.phase == Phase.TRADING
            for p in cover.positions
        )

    def _set_alarms(self, cover: Cover, level_units: int) -> None:
        """A short counts double, as its maintenance margin grows while its equity falls."""
        spare_units = max(
            0, cover.equity_units - level_units - 2 * len(cover.positions)
        )  # Less rounding.
        exposed_units = sum(
            p.notional_units() * (1 if p.size_lots > 0 else 2) for p in cover.positions
        )
        for position in cover.positions:
            mark_ticks, is_long = position.contract.mark_ticks, position.size_lots > 0
            room_ticks = mark_ticks * spare_units // exposed_units
            alarms = self._alarms.get((position.market, is_long))
            if alarms is None:
                alarms = self._alarms[position.market, is_long] = Alarms()
            # One that rings sooner is still safe, and ringing in vain costs one look.
            alarms.set(position.account, (-mark_ticks if is_long else mark_ticks) + room_ticks + 1)

    def _remember_call(self, call: MarginCall, time_us: int) -> None:
        self._called_us[call.account, call.asset, call.market] = time_us
        heappush(self._reminders, (time_us + CALL_AGAIN_US, call.account, call.asset))
