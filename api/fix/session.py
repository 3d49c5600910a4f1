"""A session: all that outlasts a connection, and all that an application can do with it."""

import re
from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from api.access import Caller, Credentials
from api.fix.application import Dialect
from api.fix.codec import Message, frame, timestamp
from api.fix.store import State, Store
from monitoring.clock import now_ms

COMP_ID = "TAPELINE"
MAX_UNANSWERED = 1000  # With this many held, no more is read from the client.

_RUN_MESSAGES = 250  # In one row of the store, which is what a resend takes at a time.
# A ClOrdID, or the same in the BusinessMessageReject of a request that trades.
_CLIENT_ID = re.compile(rb"\x01(?:11|372=[DFGq]\x01379)=([^\x01]+)")


class Line(Protocol):
    """A session's connection."""

    def write(self, data: bytes) -> None: ...

    def read_on(self) -> None: ...

    def log_out(self, text: str) -> None: ...


class Session:
    # Those of the latest Logon, which every message comes after.
    credentials: Credentials
    caller: Caller

    def __init__(
        self, state: State, store: Store, dialect: Dialect, on_change: Callable[["Session"], None]
    ) -> None:
        self.state = state
        self.account = state.account
        self.comp_id = state.comp_id
        self.name = f"{state.account}/{state.comp_id}"
        self.memory = store.memory(self.name)  # Changed only by `remember` and `forget`.
        self.line: Line | None = None
        self.seen_off_ms = 0
        self.chore_count = 0  # Messages of this tick that no rate limit holds back.
        self.unanswered: dict[int, Message] = {}  # By number, lowest first.
        self._store = store
        self._on_change = on_change
        self._is_changed = self._is_reset = False
        self._route = f"\x0149={COMP_ID}\x0156={state.comp_id}\x0134="
        self._time = ""  # The SendingTime of all that leaves after the next commit.
        self._outbox: list[bytes] = []
        self._steps: list[Callable[[], None]] = []
        self._unsaved: list[tuple[int, bytes]] = []
        self._memory_changes: dict[str, bytes | None] = {}
        self._waiters: list[Callable[[], None]] = []
        self._client_ids: set[bytes] = set()  # Of the kept messages before `_unsearched`.
        self._unsearched = 1
        self.application = dialect.open(self)

    def send(self, kind: str, body: str = "", *, keep: bool = True) -> None:
        """Number a message of this MsgType, whose `body` has SOH after each field.

        It leaves after the next commit, or else when the client returns and asks for it. One that
        is not kept, such as market data, is gap-filled in a resend.
        """
        state = self.state
        if not self._is_changed:
            self.touch()
        framed = frame(f"35={kind}{self._route}{state.next_out}\x0152={self._time}\x01{body}")
        if keep:
            self._unsaved.append((state.next_out, framed))
        if self.line is not None:
            self._outbox.append(framed)
        state.next_out += 1

    def hold(self, message: Message) -> None:
        """Until its `release`, a restart asks the client for this message again."""
        self.unanswered[message.number] = message

    def release(self, message: Message) -> None:
        """Its outcome is in the view, or its answer has been sent."""
        if self.unanswered.get(message.number) is message:  # Unless the numbers were reset.
            del self.unanswered[message.number]
            if not self._is_changed:
                self.touch()

    def remember(self, key: str, value: bytes) -> None:
        """Saved in the same commit as what is sent in this turn of the loop."""
        self.memory[key] = self._memory_changes[key] = value
        self.touch()

    def forget(self, key: str) -> None:
        if self.memory.pop(key, None) is not None:
            self._memory_changes[key] = None
            self.touch()

    def when_saved(self, waiter: Callable[[], None]) -> None:
        """Call back once all so far is committed. Calls come in the order asked."""
        self._waiters.append(waiter)
        self.touch()

    # The rest is for the session layer.

    def touch(self) -> None:
        if not self._is_changed:
            self._is_changed, self._time = True, timestamp(now_ms())
            self._on_change(self)

    def reset(self) -> None:
        self.state.next_in = self.state.next_out = self._unsearched = 1
        self.state.last_dropped = 0
        self.unanswered.clear()
        self._unsaved.clear()
        self._is_reset = True
        self.touch()

    def in_turn(self, step: Callable[[], None]) -> None:
        """Act on the connection after all that has been sent, and before all that will be."""
        if self.line is not None and self._outbox:
            self._steps.append(partial(self.line.write, b"".join(self._outbox)))
            self._outbox = []
        self._steps.append(step)
        self.touch()

    def detach(self, close: Callable[[], None]) -> None:
        self.in_turn(close)
        self.line = None
        self._client_ids, self._unsearched = set(), 1

    def kept_from(self, number: int) -> tuple[int, bytes] | None:
        return None if self._is_reset else self._store.sent_from(self.name, number)

    def has_answered(self, client_id: str, most_kept: int) -> bool:
        """Repeats are rare, so the kept messages are searched only when one comes."""
        if len(self._client_ids) > 2 * most_kept:
            self._client_ids, self._unsearched = set(), 1
        while run := self.kept_from(self._unsearched):
            self._client_ids.update(_answered_ids(run[1]))
            self._unsearched = run[0] + 1
        wanted = client_id.encode("latin-1")
        field = b"=%b\x01" % wanted
        unsaved = b"".join(framed for _, framed in self._unsaved if field in framed)
        return wanted in self._client_ids or wanted in _answered_ids(unsaved)

    def save(self) -> None:
        """Inside a commit."""
        store, state = self._store, self.state
        if self._is_reset:
            store.drop_sent(self.name)
        for start in range(0, len(self._unsaved), _RUN_MESSAGES):
            run = self._unsaved[start : start + _RUN_MESSAGES]
            store.add_sent(self.name, run[-1][0], b"".join([framed for _, framed in run]))
        if self._memory_changes:
            store.save_memory(self.name, self._memory_changes)
        first_unanswered = next(iter(self.unanswered), state.next_in)
        store.save_state(self.name, replace(state, next_in=first_unanswered))
        self._unsaved, self._memory_changes = [], {}
        self._is_changed = self._is_reset = False

    def take_saved(self) -> list[Callable[[], None]]:
        """After that commit: write what waited for it, and give up the waiters."""
        for step in self._steps:
            step()
        if self.line is not None:
            if self._outbox:
                self.line.write(b"".join(self._outbox))
            self.line.read_on()
        waiters, self._waiters, self._outbox, self._steps = self._waiters, [], [], []
        return waiters


def _answered_ids(messages: bytes) -> list[bytes]:
    """A status report is no answer: it may say that the order never came."""
    answers = (
        each for each in messages.split(b"\x0110=") if b"\x01150=I\x01" not in each + b"\x01"
    )
    return [found[1] for answer in answers if (found := _CLIENT_ID.search(answer))]
