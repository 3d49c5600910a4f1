"""Checks every batch of events against the plain model, and against the design's promises."""

from collections import Counter, defaultdict
from itertools import count

from schemas.codes import Action, Change, House, OrderType, Reason, Wallet
from schemas.layouts import BalanceUpdate, BookDelta, JournalLine, OrderEvent, Trade
from schemas.notes import Conditions, Refusal
from tests.engine.invariants import check_admitted, check_between_batches, covered_by
from tests.engine.model.admission import SPOT_NOTES
from tests.engine.model.commands import carry_out
from tests.engine.model.state import Model
from tests.engine.rows import commands_of, names, other_leg_id, read_rows
from tests.engine.states import change_of, fills_of, nonzero, state_of_model, state_of_view

OUTSIDE = House.CUSTODY, House.ON_CHAIN, House.NETWORK_FEES  # Where money comes from.
_OF_SPOT = SPOT_NOTES | Refusal | None


class Referee:
    def __init__(self):
        self.model = Model()
        self.trades = []
        self.seen = Counter()  # Each kind of outcome, to show what a generated flow reaches.
        self._states = [state_of_model(self.model)]  # After each batch.
        self._commands, self._outcomes = {}, {}  # An outcome is a command's changes and trades.
        self._journal_totals = Counter()
        self._update_ids = defaultdict(lambda: count(1))

    def check(self, batch, events, after_each_command=lambda command: None):
        assert batch.number == events.number == len(self._states)
        assert batch.last_sequence == events.last_sequence
        model, changes, trades, doomed = self.model, [], [], set()
        lines = defaultdict(list)
        for line in read_rows(JournalLine, events.journal):
            lines[line.sequence].append(line)
        for command in commands_of(batch):
            doomed.update(covered_by(model, command.note))
            self._run_model(command, lines[command.sequence])
            stamp = (command.sequence, command.time_us)
            changes += [(*stamp, *change) for change in model.changes]
            trades += [(*stamp, *trade) for trade in model.trades]
            after_each_command(command)
        model.now_us = batch.time_us
        found = [
            (event.sequence, event.time_us, *change_of(event))
            for event in read_rows(OrderEvent, events.orders)
            if event.market not in model.perpetuals
        ]
        assert found == changes, "order events differ from the model's"
        found = [t for t in read_rows(Trade, events.trades) if t.market not in model.perpetuals]
        assert found == trades, "trades differ from the model's"
        self.trades += found
        self._check_money(events)
        for delta in read_rows(BookDelta, events.deltas):
            assert delta.update_id == next(self._update_ids[delta.market]), "promise 7: a gap"
        assert doomed.isdisjoint(model.open_orders()), "a cancel-all left an order open"
        check_between_batches(model)
        self._states.append(state_of_model(model) if batch.commands else self._states[-1])

    def check_view(self, view):
        """Promise 5 is in this, as the model's holds are what its open orders need."""
        assert state_of_view(view) == self._states[view.number], "the view is not the model's"

    def check_answer(self, request, command):
        """The answer must be what the model says that this command did."""
        if self.is_of_a_perpetual(command):
            return
        if isinstance(command.note, Refusal) and command.note.reason == Reason.REPEAT:
            self._check_outcome(request, self._commands[command.note.order_id])
        elif isinstance(command.note, Refusal):
            assert (request.reason, request.order, request.fills) == (command.note.reason, None, [])
        elif not (self._is_for_others(command) or 0 < other_leg_id(command) < command.sequence):
            assert request.note == command.note
            self._check_outcome(request, command)

    def is_of_a_perpetual(self, item):
        return getattr(item.note or item, "market", 0) in self.model.perpetuals

    def _is_for_others(self, command):
        """Perpetuals, the desk and custody have referees of their own."""
        return not isinstance(command.note, _OF_SPOT) or self.is_of_a_perpetual(command)

    def _check_outcome(self, request, command):
        changes, trades = self._outcomes[max(command.sequence, other_leg_id(command))]
        order_id = command.sequence if command.action == Action.PLACE else command.order_id
        last = {change[0]: change for change in changes}
        own, other = last.get(order_id), None
        if own and own[1] != Change.UNCHANGED:
            other = last.get(other_leg_id(self._commands[order_id]))
        failed = (Change.UNCHANGED, Change.REJECTED)
        failures = [change[2] for change in filter(None, [own, other]) if change[1] in failed]
        assert request.reason in (set(failures) - {Reason.OTHER_LEG} or {Reason.NONE})
        found = [order and change_of(order) for order in (request.order, request.other_order)]
        assert found == [None if own and own[1] == Change.UNCHANGED else own, other]
        assert fills_of(request.fills) == [
            (*trade[:3], fee, command.side != taker_side)
            for *trade, taker_side, _, buyer_fee, seller_fee, _, _ in trades
            for party, fee in zip(trade[3:5], (buyer_fee, seller_fee), strict=True)
            if party == order_id
        ]

    def _run_model(self, command, lines):
        model = self.model
        assert command.sequence == len(self._outcomes) + 1, "promise 7: a command is missing"
        assert command.time_us >= model.now_us, "logged time went back"
        model.now_us = command.time_us
        model.changes, model.trades = [], []
        if not self.is_of_a_perpetual(command):
            check_admitted(model, command)
            carry_out(model, command)
        for line in lines if self._is_for_others(command) else ():
            model.owned[line.account, line.asset] += line.amount_units * (
                line.wallet == Wallet.SPOT
            )
        self._commands[command.sequence] = command
        self._outcomes[command.sequence] = model.changes, model.trades
        self._tally(command)

    def _tally(self, command):
        if isinstance(command.note, Refusal):
            self.seen["refused", Change.UNCHANGED, command.note.reason] += 1
        for order_id, change, reason, *_ in self.model.changes:
            kinds = ["change"] if change == Change.UNCHANGED else _kinds(self._commands[order_id])
            if command.action == Action.NOTE:
                kinds.append("auction")
            elif order_id != command.sequence:
                kinds.append("resting")
            self.seen.update((kind, change, reason) for kind in kinds)

    def _check_money(self, events):
        entries = Counter()
        for line in read_rows(JournalLine, events.journal):
            entries[line.entry, line.asset] += line.amount_units
            if line.wallet == Wallet.SPOT:
                self._journal_totals[line.account, line.asset] += line.amount_units
        assert not any(entries.values()), "promise 4: an entry does not sum to zero"
        assert nonzero(self._journal_totals) == nonzero(self.model.owned), (
            "the journal is not the model's"
        )
        for row in read_rows(BalanceUpdate, events.balances):
            is_negative = min(row.available_units, row.held_units) < 0
            may_be = row.wallet != Wallet.SPOT or row.account in OUTSIDE
            assert may_be or not is_negative, f"promise 5: {row}"


def _kinds(command):
    """An order's type, and the name of each condition that it has."""
    conditions = command.conditions or Conditions()
    used = [name for name in Conditions.__struct_fields__ if getattr(conditions, name)]
    return [names(OrderType)[command.order_type], *used]
