"""A gateway's sessions: each is given every batch of events once, and they commit together."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing

from api.fix.application import Dialect
from api.fix.logon import LogonTimes
from api.fix.rejects import LogoutError
from api.fix.session import Session
from api.fix.settings import FixSettings
from api.fix.store import State, Store
from api.service import Service
from engine.admission.order_state import OrderState
from engine.admission.view import View
from monitoring.clock import now_ms
from schemas.batches import EventBatch, UnknownFormatError
from schemas.snapshot import SnapshotError
from streams.log import Log, Position

MAX_SESSIONS = 10_000
_TIDY_S = 1
_FAREWELL_MS = 5_000  # For what an application does on a disconnect to be logged.
_SNAPSHOT_S = 120
_DAY_MS = 86_400_000

logger = logging.getLogger(__name__)


class Sessions:
    def __init__(
        self, service: Service, store: Store, dialect: Dialect, settings: FixSettings
    ) -> None:
        self.service = service
        self.dialect = dialect
        self.settings = settings
        self.logon_times = LogonTimes(service.exchange)
        self._store = store
        self._loop = asyncio.get_running_loop()
        self._failure: asyncio.Future[None] = self._loop.create_future()
        self._by_account: dict[int, dict[str, Session]] = {}
        self._changed: list[Session] = []
        self._grown: set[Session] = set()
        self._snapshot_due_s = 0.0
        for state in store.states():
            self._add(state)
        self._batch = self._saved_batch = store.batch() if self._by_account else 0

    def follow(self, events: Log) -> None:
        """Report what the view took while this store was not listening, and all from now on."""
        if self._by_account and self._batch < self.service.view.number:
            self._replay(events)
        self.service.exchange.listen(self._on_events)

    async def run(self) -> None:
        """Raises if the store fails, since a restart from the last commit loses nothing."""
        while not self._failure.done():
            self._write(self._tidy)
            await asyncio.wait([self._failure], timeout=_TIDY_S)
        self._failure.result()

    def close(self) -> None:
        self._commit()
        self._failure.cancel()
        self._store.close()

    def find_or_open(self, account: int, comp_id: str) -> Session:
        own = self._by_account.get(account, {})
        if comp_id in own:
            return own[comp_id]
        if len(own) >= self.settings.sessions_per_account:
            raise LogoutError(f"The limit is {len(own)} sessions: use one of {', '.join(own)}")
        if sum(map(len, self._by_account.values())) >= MAX_SESSIONS:
            raise LogoutError(f"The limit is {MAX_SESSIONS} sessions on one gateway")
        if not self._by_account:
            self._batch, self._snapshot_due_s = self.service.view.number, 0
        return self._add(State(account, comp_id, left_ms=now_ms()))

    def see_off(self, session: Session) -> None:
        """Tell the application that its client has gone, once it can act on that."""
        if session.line or session.state.left_ms or not self.service.exchange.is_ready:
            return
        if not session.seen_off_ms:
            session.seen_off_ms = now_ms()
            session.application.on_disconnect()
        elif now_ms() > session.seen_off_ms + _FAREWELL_MS:  # Until then a restart tells it again.
            session.state.left_ms = session.seen_off_ms
            session.touch()

    def _add(self, state: State) -> Session:
        session = Session(state, self._store, self.dialect, self._on_change)
        self._by_account.setdefault(state.account, {})[state.comp_id] = session
        return session

    def _all(self) -> list[Session]:
        return [session for own in self._by_account.values() for session in own.values()]

    def _replay(self, events: Log) -> None:
        """Only a view knows the client id of the order that an event is about."""
        try:
            view = View(self._store.view())
        except (SnapshotError, UnknownFormatError) as error:
            logger.warning("reading the events from their start, for FIX reports: %s", error)
            view = View()
        last = self.service.view.number
        with closing(events.reader(Position(view.number))) as reader:
            while view.number < last:
                records = reader.read()
                for record in records[: last - view.number]:
                    self._report(record.number, view.apply(EventBatch.decode(record.payload)))
                self._save()
                if not records:
                    reader.wait(_TIDY_S)

    def _on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        if events.notes:
            keys = self.service.view.registry.keys
            for session in self._all():
                if session.line and session.credentials.key.key_id not in keys:
                    session.line.log_out("The API key was revoked")
        self._report(events.number, changes)

    def _report(self, batch: int, changes: list[OrderState]) -> None:
        if batch <= self._batch:
            return
        self._batch = batch
        if not (by_account := self._by_account):
            return
        own: dict[int, list[OrderState]] = {}
        for order in changes:
            if order.account in by_account:
                own.setdefault(order.account, []).append(order)
        for account, orders in own.items():
            for session in by_account[account].values():
                session.application.on_changes(orders)

    def _on_change(self, session: Session) -> None:
        """A commit has a turn of the loop to itself, so it never falls inside a batch."""
        if not self._changed:
            self._loop.call_soon(self._commit)
        self._changed.append(session)

    def _commit(self) -> None:
        if self._changed:
            self._write(self._save)

    def _write(self, action: Callable[[], None]) -> None:
        """None follows one that failed: it would commit the batch without the lost reports."""
        if not self._failure.done():
            try:
                action()
            except Exception as error:
                self._failure.set_exception(error)

    def _save(self) -> None:
        changed, self._changed = self._changed, []
        view = self.service.view
        with self._store.commit(self._batch):
            for session in changed:
                session.save()
            if self._loop.time() >= self._snapshot_due_s and view.number == self._batch:
                self._store.save_view(view.snapshot())
                self._snapshot_due_s = self._loop.time() + _SNAPSHOT_S
        self._saved_batch = self._batch
        self._grown.update(changed)
        for waiter in [waiter for session in changed for waiter in session.take_saved()]:
            waiter()

    def _tidy(self) -> None:
        self.logon_times.forget_stale()
        if not self._by_account:
            return
        for session in self._all():
            self.see_off(session)
        if self._changed or self._batch != self._saved_batch:
            self._save()
        if not self._changed:  # Or the batch would be committed without their reports.
            self._drop_old()

    def _drop_old(self) -> None:
        oldest_ms = now_ms() - self.settings.kept_days * _DAY_MS
        expired = [session for session in self._all() if 0 < session.state.left_ms < oldest_ms]
        if not (expired or self._grown):
            return
        with self._store.commit(self._batch):
            for session in self._grown:
                up_to = session.state.next_out - 1 - self.settings.kept_messages
                if dropped := self._store.drop_sent(session.name, up_to):
                    session.state.last_dropped = dropped
                    session.save()
            for session in expired:
                self._store.drop_session(session.name)
                del self._by_account[session.account][session.comp_id]
        self._grown.clear()
        self._by_account = {account: own for account, own in self._by_account.items() if own}
