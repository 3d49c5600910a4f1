"""Writes requests as commands, and keeps them until their events answer them."""

from collections import deque
from typing import Final, final

from mypy_extensions import i64

from engine.admission.order_checks import MAX_CLIENT_ID_LENGTH
from engine.admission.order_state import OrderState
from engine.admission.registry import Registry
from engine.admission.request import Request
from engine.admission.view import View
from schemas.batches import CommandBatch
from schemas.codes import Action
from schemas.drafts import Draft
from schemas.note_codec import write_note
from schemas.notes import CancelAll, Note, Operation, Refusal
from schemas.rows import write_command, write_label


@final
class Outbox:
    def __init__(self, view: View, registry: Registry, term: int) -> None:
        self._registry: Final = registry
        self.draft = Draft(view.last_sequence, view.time_us)
        self.drafted: list[Request] = []  # One for each command of the draft.
        self.unanswered: Final[deque[list[Request]]] = deque()
        self._number = view.number
        self._term: Final = term

    def begin(self, now_us: i64) -> None:
        self.draft = Draft(self.draft.last_sequence, max(now_us, self.draft.time_us))

    def seal(self) -> CommandBatch:
        self.unanswered.append(self.drafted)
        self.drafted = []
        self._number += 1
        return self.draft.seal(self._number, self._term)

    def write(self, request: Request, trade_group: i64 = 0) -> None:
        """Log a request about an order that has its id."""
        draft, conditions = self.draft, request.conditions
        sequence = draft.next_sequence()
        if request.client_id and request.action == Action.PLACE:
            write_label(draft.labels, order_id=sequence, client_id=request.client_id)
        write_command(
            draft.commands,
            sequence=sequence,
            time_us=draft.time_us,
            order_id=request.order_id,
            price_ticks=request.price_ticks,
            quantity_lots=request.quantity_lots,
            hold_units=request.hold_units,
            account=request.account,
            trade_group=trade_group,
            note_at=-1 if conditions is None else write_note(draft.notes, sequence, conditions),
            market=request.market,
            action=request.action,
            side=request.side,
            order_type=request.order_type,
            self_trade=request.self_trade,
            flags=request.flags,
            reason=request.cause,
        )
        self.drafted.append(request)

    def write_new(self, request: Request, trade_group: i64 = 0) -> None:
        request.order_id = self.draft.last_sequence + 1
        self.write(request, trade_group)

    def write_note(self, request: Request, note: Note) -> None:
        self.draft.add_note(note)
        request.note_sequence = self.draft.last_sequence
        self.drafted.append(request)

    def enact(self, request: Request, note: Note) -> None:
        """Log a note that takes effect at once, ahead of the view, and make it the answer."""
        request.note = note
        self._registry.apply(note)
        self.write_note(request, note)

    def refuse(self, request: Request, reason: i64) -> None:
        request.reason = reason
        self.write_refusal(request, reason)

    def write_refusal(self, request: Request, reason: i64) -> None:
        refusal = Refusal(
            reason=reason,
            action=request.action,
            account=request.account,
            market=request.market,
            order_id=request.order_id,
            client_id=request.client_id[:MAX_CLIENT_ID_LENGTH].encode(errors="replace").decode(),
            side=request.side,
            order_type=request.order_type,
            price_ticks=request.price_ticks,
            quantity_lots=request.quantity_lots,
            operator=request.note.operator
            if isinstance(request.note, (Operation, CancelAll))
            else "",
        )
        self.write_note(request, refusal)

    def answer(self, changes: list[OrderState], last_sequence: i64) -> list[Request]:
        """Answer the oldest unanswered batch, which ends at `last_sequence`."""
        requests = self.unanswered.popleft()
        first_sequence = last_sequence - len(requests) + 1
        for order in changes:
            index = order.sequence - first_sequence
            # A pair is carried out at its second command, and answered through its first.
            is_second_leg = index > 0 and requests[index - 1].other_leg is requests[index]
            request = requests[index - 1 if is_second_leg else index]
            principal = request.principal
            (request if principal is None else principal).record(order)
        return requests
