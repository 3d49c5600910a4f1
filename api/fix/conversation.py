"""The session layer's rules for what a client sends, from its Logon to its Logout."""

import time
from collections.abc import Callable, Iterator

from api.fix.codec import Message, fields, is_number
from api.fix.rejects import Fault, LogoutError, RejectError
from api.fix.resend import resend
from api.fix.session import COMP_ID, Session
from api.fix.sessions import Sessions
from api.fix.shapes import Shape
from monitoring.clock import now_ms

SENDING_WINDOW_MS = 120_000
_ASK_AGAIN_S = 2
_TEXT = "58", "354", "355"
_SHAPES = {
    "0": Shape(optional=["112"]),
    "1": Shape(["112"]),
    "2": Shape(["7", "16"]),
    "3": Shape(["45"], ["371", "372", "373", *_TEXT]),
    "4": Shape(["36"], ["123"]),
    "5": Shape(optional=_TEXT),
    "j": Shape(["372", "380"], ["45", "379", *_TEXT]),
}
_ORDER_KINDS = frozenset("DFGq")  # Their ClOrdID names the request itself.
_STANDARD_KINDS = frozenset(
    [*"6789BCDEFGHJKLMNPQRSTVWXYZabcdefghiklmnopqrstuvwxyz"]
    + [f"A{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    + [f"B{letter}" for letter in "ABCDEFGH"]
)
_UNSUPPORTED_MESSAGE_TYPE = 3
_FATAL = Fault.COMP_ID_PROBLEM, Fault.SENDING_TIME_ACCURACY_PROBLEM


class Conversation:
    """Its methods raise `LogoutError` to end it."""

    def __init__(
        self, sessions: Sessions, session: Session, stream: Callable[[Iterator[bytes]], None]
    ) -> None:
        self._session = session
        self._state = session.state
        self._shapes = sessions.dialect.shapes
        self._most_kept = sessions.settings.kept_messages
        self._stream = stream
        self._gap_end = self._asked_from = 0
        self._asked_s = 0.0

    def begin(self, logon: Message, heartbeat_s: int) -> None:
        session, state = self._session, self._state
        is_reset = logon.flag("141")
        if is_reset and logon.number != 1:
            raise LogoutError("MsgSeqNum must be 1 with ResetSeqNumFlag")
        if not is_reset and logon.number < state.next_in:
            raise self._too_low(logon)
        session.application.on_logon(logon)
        if is_reset:
            session.reset()
        state.left_ms = session.seen_off_ms = self._gap_end = 0
        answer = fields(("98", 0), ("108", heartbeat_s), ("141", "Y" if is_reset else None))
        session.send("A", answer, keep=False)
        if logon.number == state.next_in:
            state.next_in += 1
        else:
            self._ask_for_gap(logon)

    def take(self, message: Message) -> None:
        """It has its `number`, and is not a Logon that resets the numbers."""
        state, kind = self._state, message["35"]
        try:
            if kind == "4" and message.get("123") != "Y":
                self._check_header(message)
                self._take_own(message)  # Whatever its number.
            elif message.number == state.next_in:
                state.next_in += 1
                self._check_header(message)
                self._dispatch(kind, message)
            else:
                self._take_out_of_turn(kind, message)
        except RejectError as error:
            self._reject(message, error)
            if error.fault in _FATAL:
                raise LogoutError(str(error)) from None

    def _reject(self, message: Message, error: RejectError) -> None:
        self._session.chore_count += 1
        about = ("45", message.number), ("371", error.tag), ("372", message["35"][:8])
        self._session.send("3", fields(*about, ("373", error.fault.value), ("58", error)))

    def _check_header(self, message: Message) -> None:
        if message["49"] != self._state.comp_id or message["56"] != COMP_ID:
            raise RejectError(Fault.COMP_ID_PROBLEM)
        sent_ms = message.time_ms("52")
        if abs(sent_ms - now_ms()) > SENDING_WINDOW_MS:
            raise RejectError(Fault.SENDING_TIME_ACCURACY_PROBLEM, "52")
        is_dated = "43" in message and message.flag("43") and message["35"] != "4"
        if is_dated and message.time_ms("122") > sent_ms:
            raise RejectError(Fault.SENDING_TIME_ACCURACY_PROBLEM, "122")

    def _dispatch(self, kind: str, message: Message) -> None:
        shape = self._shapes.get(kind)
        if shape is None:
            self._take_own(message)
            return
        shape.check(message)
        may_be_answered = kind in _ORDER_KINDS and message.may_be_repeat
        if not (may_be_answered and self._session.has_answered(message["11"], self._most_kept)):
            self._session.application.on_message(message)

    def _take_out_of_turn(self, kind: str, message: Message) -> None:
        """What comes after a gap is dropped, as the request for the gap covers it too."""
        if message.number < self._state.next_in:
            if message.get("43") != "Y":
                raise self._too_low(message)
            self._check_header(message)
            return
        try:
            if kind in ("2", "5"):  # Or both sides would wait for the other's resend.
                self._check_header(message)
                self._take_own(message)
        finally:
            if kind != "5":
                self._ask_for_gap(message)

    def _ask_for_gap(self, message: Message) -> None:
        """Once, unless the resend has stalled."""
        due, now_s = self._state.next_in, time.monotonic()
        is_stalled = due == self._asked_from and now_s > self._asked_s + _ASK_AGAIN_S
        if due > self._gap_end or is_stalled:
            self._session.send("2", fields(("7", due), ("16", 0)), keep=False)
        if due != self._asked_from or is_stalled:
            self._asked_from, self._asked_s = due, now_s
        self._gap_end = max(self._gap_end, message.number)

    def _take_own(self, message: Message) -> None:
        self._session.chore_count += 1
        kind = message["35"]
        if kind == "A":
            raise RejectError(Fault.OTHER, text="The session is already logged on")
        if kind not in _SHAPES:
            self._refuse_kind(message)
            return
        _SHAPES[kind].check(message)
        if kind == "1":
            self._session.send("0", fields(("112", message["112"])), keep=False)
        elif kind == "2":
            self._resend(message)
        elif kind == "4":
            message.flag("123")
            if (number := message.integer("36")) < self._state.next_in:
                raise RejectError(Fault.VALUE_IS_INCORRECT, "36", "NewSeqNo may not go back")
            self._state.next_in = number
        elif kind == "5":
            raise LogoutError

    def _refuse_kind(self, message: Message) -> None:
        if (kind := message["35"]) not in _STANDARD_KINDS:
            raise RejectError(Fault.INVALID_MESSAGE_TYPE, "35")
        about = ("45", message.number), ("372", kind), ("380", _UNSUPPORTED_MESSAGE_TYPE)
        self._session.send("j", fields(*about, ("58", "Unsupported message type")))

    def _resend(self, request: Message) -> None:
        session, latest = self._session, self._state.next_out - 1
        first, last = request.integer("7"), min(request.integer("16") or latest, latest)
        if not 1 <= first <= last:
            raise RejectError(Fault.VALUE_IS_INCORRECT, "7", f"Messages go from 1 to {latest}")
        session.in_turn(lambda: self._stream(resend(session, first, last)))
        if first <= (dropped := self._state.last_dropped):
            text = f"Messages up to {dropped} are no longer kept, and are gap-filled"
            raise RejectError(Fault.VALUE_IS_INCORRECT, "7", text)

    def _too_low(self, message: Message) -> LogoutError:
        due = self._state.next_in
        return LogoutError(f"MsgSeqNum too low, expecting {due} but received {message.number}")


def read_number(message: Message) -> None:
    if not is_number(text := message.get("34", "")):
        raise LogoutError("MsgSeqNum is missing, or not a number")
    message.number = int(text)
