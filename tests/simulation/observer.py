"""Sees the durable log and every request, and holds the exchange to its promises."""

from collections import Counter, defaultdict
from types import SimpleNamespace

from engine.admission.request import cancel
from engine.admission.view import View
from schemas.batches import CommandBatch
from schemas.codes import Action, Reason
from schemas.notes import CancelAll, Refusal
from tests.engine.model.admission import SPOT_NOTES, objections
from tests.engine.pipeline import Core
from tests.engine.referee import Referee
from tests.engine.rows import Logged, commands_of, other_leg_id, rebatch

FROM_THE_SEQUENCER = (Reason.NOT_READY, Reason.OVERLOADED, Reason.OUTCOME_UNKNOWN)
_FORETOLD = SPOT_NOTES | None
_FIELDS = [name for name in Logged._fields if hasattr(cancel(1, 1, 1), name)]


class Observer:
    def __init__(self, commands, other_referees=()):
        self.referee, self._others = Referee(), other_referees
        # Each request as sent, and for each reason to refuse it the commands after which it held.
        self.pending = {}
        self._judged = []  # Those of them that may get a refusal which the model foretells.
        self._commands = commands
        self._core = Core()  # Never lags, reorders or crashes.
        self._batches = []  # The payload, commands and events of each durable batch.
        self._sequence = 0
        self._last_admitted = defaultdict(int)  # By account.
        self._settled_from = {}  # For each refusal, its account's last command before it.
        self._unanswered = Counter()  # Logged commands, by their terms.
        self._in_doubt = Counter()  # Requests whose client was left not knowing.
        self._answered = set()
        self._derived = set()  # The commands that follow from another, or from the time.
        self._cancelling = None  # The account of the cancel-all whose cancels are going by.

    def catch_up(self):
        for payload in self._commands.payloads[len(self._batches) : self._commands.synced]:
            batch = CommandBatch.decode(payload)
            events = self._core.process(batch)
            self._cancelling = None
            self._judged = [
                (sent, true_after)
                for request, (sent, true_after) in self.pending.items()
                if not _is_admitted_order(request) and self._is_foretold(sent)
            ]
            self._judge()
            self.referee.check(batch, events, self._after_command)
            for referee in self._others:
                referee.check(batch, events)
            self._batches.append((payload, commands_of(batch), events))

    def check_view(self, view):
        for referee in self.referee, *self._others:
            referee.check_view(view)

    def submitted(self, request):
        self.pending[request] = _as_sent(request), defaultdict(list)

    def emitted(self, events):
        assert events.number <= len(self._batches), "promise 3: events came before their sync"
        assert events == self._batches[events.number - 1][2], "promise 2: the events differ"

    def answered(self, requests, view):
        """Admission's own requests come here too, though nobody submitted them."""
        assert len(set(requests) - self._answered) == len(requests), "a request was answered twice"
        self._answered.update(requests)
        if any(request.reason in FROM_THE_SEQUENCER for request in requests):
            assert all(request.reason in FROM_THE_SEQUENCER for request in requests)
            in_doubt = (each for each in requests if each.reason == Reason.OUTCOME_UNKNOWN)
            self._in_doubt.update(_terms(each) for each in in_doubt if each in self.pending)
        elif requests:
            assert view.number <= self._commands.synced, "promise 3: an answer came before its sync"
            self.check_view(view)  # Promise 6: it shows what is being answered.
            for request, command in zip(requests, self._batches[view.number - 1][1], strict=True):
                self._check_answer(request, command)
        for request in requests:
            self.pending.pop(request, None)

    def was_answered(self, request):
        return request in self._answered

    def lost(self, requests):
        """Their sequencer died."""
        self._in_doubt.update(map(_terms, requests))
        for request in requests:
            del self.pending[request]

    def finish(self, view, random):
        assert not self.pending, f"{len(self.pending)} requests were never answered"
        assert self._unanswered <= self._in_doubt, "a request was logged, but not said to be"
        assert [batch[0] for batch in self._batches] == self._commands.payloads, "a batch was lost"
        core, replayed = Core(), View()
        log = [command for batch in self._batches for command in batch[1]]
        for batch in rebatch(log, [random.randint(1, 200)]):
            replayed.apply(core.process(batch))
        assert replayed.digest == view.digest, "promise 1: the log alone gives other events"

    def _check_answer(self, request, command):
        assert _terms(request) == _terms(command), "an answer is not for its own command"
        for referee in self.referee, *self._others:
            referee.check_answer(request, command)
        if command.sequence in self._derived:
            return
        if self._is_spot_order(command):
            assert request in self.pending, f"nobody asked for {command}"
            self._unanswered[_terms(command)] -= 1
        sent, true_after = self.pending.get(request, (None, None))
        if isinstance(command.note, Refusal) and sent and self._is_foretold(sent):
            settled = range(self._settled_from[command.sequence], command.sequence + 1)
            assert any(sequence in settled for sequence in true_after[command.note.reason]), (
                f"promise 6: {command.note} was true on no settled state since it was sent"
            )

    def _after_command(self, command):
        self._sequence = command.sequence
        if self._is_derived(command):
            self._derived.add(command.sequence)
        elif self._is_spot_order(command):
            self._unanswered[_terms(command)] += 1
        if isinstance(command.note, Refusal):
            self._settled_from[command.sequence] = self._last_admitted[command.note.account]
        elif command.action != Action.NOTE:
            self._last_admitted[command.account] = command.sequence
        self._judge()

    def _is_derived(self, command):
        if isinstance(command.note, CancelAll):
            self._cancelling = command.note.account
            return command.note.reason != Reason.NONE
        if (command.action, command.account) == (Action.CANCEL, self._cancelling):
            return True
        self._cancelling = None
        return command.reason != Reason.NONE or 0 < other_leg_id(command) < command.sequence

    def _is_spot_order(self, command):
        return _terms(command)[0] != Action.NOTE and not self.referee.is_of_a_perpetual(command)

    def _is_foretold(self, sent):
        """The model knows why a spot request may be refused, and no other."""
        return isinstance(sent.note, _FORETOLD) and not self.referee.is_of_a_perpetual(sent)

    def _judge(self):
        for sent, true_after in self._judged:
            for reason in objections(self.referee.model, sent):
                true_after[reason].append(self._sequence)


def _is_admitted_order(request):
    """Were it refused after all, no state would be on record to bear that out."""
    return request.action == Action.PLACE and request.order_id and not request.order


def _as_sent(request):
    """A copy, as admission writes into a request."""
    other_leg = request.other_leg and _as_sent(request.other_leg)
    return SimpleNamespace(
        other_leg=other_leg, **{name: getattr(request, name) for name in _FIELDS}
    )


def _terms(item):
    """What a request has in common with its command, or with the note of its refusal."""
    if isinstance(item.note, Refusal):
        item = item.note
    if item.action == Action.NOTE:
        return (Action.NOTE,)
    return item.action, item.account, item.market, item.side, item.price_ticks, item.quantity_lots
