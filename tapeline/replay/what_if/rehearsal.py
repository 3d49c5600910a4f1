"""A fresh exchange in one thread, whose own admission routes and hedges what a script gives it."""

from collections import deque
from collections.abc import Iterable

from engine.admission.admission import Admission
from engine.admission.request import Request, change_collateral, operate, place
from engine.admission.view import View
from engine.desk.watch import DeskWatch
from engine.ledger.settlement import Settlement
from engine.matching.lane import LANE_COUNT, Lane, split
from schemas.codes import OrderType
from schemas.desk_notes import ConfigureDesk, FundReserve
from schemas.notes import Deposit, ListMarket, Note
from schemas.perpetual_notes import ConfigurePosition, SettleFunding, Transfer
from tapeline.replay.what_if.score import Score
from tapeline.replay.what_if.script import Demand
from tapeline.replay.what_if.venue import QuotedVenue

Changes = dict[str, int | str]


class Rehearsal:
    """`changes` hold from the start, whatever operators later made of those settings."""

    def __init__(self, changes: Changes, venue_fee_ppm: int) -> None:
        self.score = Score()
        self._changes = changes
        self._view = View()
        self._admission = Admission(self._view, 1)
        self._lanes = [Lane(None) for _ in range(LANE_COUNT)]
        self._settlement = Settlement()
        self._watch = DeskWatch(self.score.exposure)
        self._venue = QuotedVenue(self._view, venue_fee_ppm)
        self._now_us = 0

    def play(self, cues: list[Note | Demand], now_us: int) -> None:
        self._now_us = now_us
        self._admission.report_risk(now_us)
        for cue in cues:
            self._take(cue)
        if self._view.registry.desk.quotes:  # Until then, the reserve may be yet to be funded.
            self._tell(self._watch.nominations(now_us))
        self._tell(self._venue.answers())

    def _take(self, cue: Note | Demand) -> None:
        match cue:
            case Demand():
                self._trade(cue)
            case SettleFunding():  # Admission pays customers' itself, in its next batch.
                self._execute([])
                self._tell(self._venue.payments(cue))
            case FundReserve():
                self._give(cue)
            case ConfigureDesk():
                self._tell([ConfigureDesk(cue.changes | self._changes)])
            case ListMarket() if cue.market.rules.dealer:
                self._tell([cue, ConfigureDesk(self._changes)])
            case _:
                self._tell([cue])

    def _trade(self, demand: Demand) -> None:
        """The customer is given all the margin needed, at the leverage that allows most size."""
        account, market, futures = demand.account, demand.market, self._view.futures
        position = futures.position(account, market)
        if position.leverage != 1:
            self._execute([change_collateral(ConfigurePosition(account, market, leverage=1))])
        lot_units, before_lots = position.contract.lot_value_units, position.size_lots
        available_units = futures.portfolio_of(position).available_units(True)
        if (lacking_units := 2 * demand.lots * lot_units - available_units) > 0:
            self._give(Transfer(account, position.margin.asset, lacking_units))
        self._execute([place(account, market, demand.side, OrderType.MARKET, 0, demand.lots)])
        self._tell(self._venue.answers())
        filled_lots = abs(position.size_lots - before_lots)
        self.score.unfilled_units += (demand.lots - filled_lots) * lot_units

    def _give(self, note: Transfer | FundReserve) -> None:
        deposit = Deposit(note.account, note.asset, note.amount_units)
        self._execute([operate(deposit), change_collateral(note)])

    def _tell(self, notes: Iterable[Note]) -> None:
        if requests := list(map(operate, notes)):
            self._execute(requests)

    def _execute(self, requests: list[Request]) -> None:
        inbox = deque(requests)
        while inbox or self._admission.has_work(self._now_us):
            for part in split(self._admission.admit(inbox, self._now_us)):
                for matched in self._lanes[part.lane].process(part):
                    for events in self._settlement.process(matched):
                        self._admission.answer(self._view.apply(events))
                        self.score.follow(events)
