"""One client's socket: its Logon, its timers, and how fast it is read."""

import asyncio
import logging
from typing import cast

from api.access import Caller
from api.fix.codec import Framer, Message, fields, frame, parse, timestamp
from api.fix.conversation import Conversation, read_number
from api.fix.logon import authenticate, heartbeat_s, logon_shape
from api.fix.rejects import LogoutError, RejectError
from api.fix.session import COMP_ID, MAX_UNANSWERED, Session
from api.fix.sessions import Sessions
from api.fix.wire import Wire
from monitoring.clock import now_ms

TICK_S = 0.25
# More than these wait for the next tick.
MAX_MESSAGES_PER_TICK = 25_000
MAX_CHORES_PER_TICK = 500
MAX_GARBLED_PER_TICK = 50  # More end the connection, as does one before the Logon.
_PATIENCE = 1.2  # Heartbeat intervals of silence before a TestRequest, and as many after it.

logger = logging.getLogger(__name__)


class Connection(asyncio.Protocol):
    def __init__(self, sessions: Sessions, address: str) -> None:
        self._loop = asyncio.get_running_loop()
        self.closed: asyncio.Future[None] = self._loop.create_future()
        self._sessions = sessions
        self._exchange = sessions.service.exchange
        self._caller = Caller(address)
        self._framer = Framer()
        self._session: Session | None = None
        self._heartbeat_s = self._message_count = 0
        self._heard_s = self._spoke_s = self._loop.time()
        self._is_ended = self._is_tested = self._is_paused = self._is_catching_up = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._wire = Wire(self._transport)
        self._timer = self._loop.call_later(TICK_S, self._tick)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if not self.closed.done():
            self.closed.set_result(None)
        self._end()

    def data_received(self, data: bytes) -> None:
        if self._is_ended:
            return
        self._framer.feed(data)
        if self._exchange.may_lag:
            self._is_catching_up = True
            self._pause()
            # The answer can come in the middle of a batch, before its reports are made.
            self._exchange.when_current(self._on_current)
        else:
            self._read()

    def write(self, data: bytes) -> None:
        self._spoke_s = self._loop.time()
        self._wire.write(data)

    def read_on(self) -> None:
        if self._is_paused and not self._is_catching_up:
            self._loop.call_soon(self._read)

    def log_out(self, text: str = "") -> None:
        if self._session is not None:
            self._session.send("5", fields(("58", text)), keep=False)
        self._end()

    def _end(self) -> None:
        if self._is_ended:
            return
        self._is_ended = True
        self._resume()
        session, self._session = self._session, None
        if session is None:
            self._wire.close()
        else:
            self._wire.end_resends()
            session.detach(self._wire.close)
            self._loop.call_soon(self._sessions.see_off, session)

    def _on_current(self, _: bool) -> None:
        self._is_catching_up = False
        self.read_on()

    def _pause(self) -> None:
        if not self._is_paused and not self._transport.is_closing():
            self._is_paused = True
            self._transport.pause_reading()

    def _resume(self) -> None:
        if self._is_paused and not self._transport.is_closing():
            self._is_paused = False
            self._transport.resume_reading()

    def _read(self) -> None:
        if self._is_catching_up:
            return
        try:
            self._take_messages()
        except (LogoutError, RejectError) as error:
            self.log_out(str(error))
        except Exception:
            logger.exception("a FIX message could not be answered")
            self.log_out("A message could not be answered")

    def _take_messages(self) -> None:
        framer, now_s = self._framer, self._loop.time()
        while not self._is_ended:
            session = self._session
            if session is not None and (
                len(session.unanswered) >= MAX_UNANSWERED
                or self._message_count >= MAX_MESSAGES_PER_TICK
                or session.chore_count >= MAX_CHORES_PER_TICK
            ):
                self._pause()
                return
            if (body := framer.next_body()) is None:
                self._resume()
                return
            self._heard_s, self._is_tested = now_s, False
            self._message_count += 1
            read_number(message := parse(body))
            if session is None:
                self._log_on(message)
            elif "141" in message and (message["35"], message["141"]) == ("A", "Y"):
                self._log_on_again(session, message)
            else:
                self._conversation.take(message)
                session.touch()

    def _log_on(self, logon: Message) -> None:
        if logon["35"] != "A" or not self._exchange.is_ready:
            raise LogoutError
        try:
            session = self._claim(logon)
        except (LogoutError, RejectError) as error:
            self._refuse(logon, str(error))
            raise
        self._session, session.line = session, self
        self._framer.garbled_allowance = MAX_GARBLED_PER_TICK
        self._conversation = Conversation(self._sessions, session, self._wire.stream)
        self._conversation.begin(logon, self._heartbeat_s)

    def _log_on_again(self, session: Session, logon: Message) -> None:
        """A session that never disconnects resets its numbers so."""
        if logon["49"] != session.comp_id:
            raise LogoutError("SenderCompID is not this session's")
        self._claim(logon)
        self._wire.end_resends()
        self._conversation.begin(logon, self._heartbeat_s)

    def _claim(self, logon: Message) -> Session:
        sessions = self._sessions
        logon_shape(sessions.dialect.logon_tags).check(logon)
        self._heartbeat_s = heartbeat_s(logon)
        signer = authenticate(sessions.service.access, self._caller, logon)
        if self._session is not None and signer.account.id != self._session.account:
            raise LogoutError("Username is not of this session's account")
        session = sessions.find_or_open(signer.account.id, logon["49"])
        session.application.check_signer(signer, self._caller.address)
        sessions.logon_times.use(session, logon.time_ms("52"))
        if session.line not in (None, self):
            raise LogoutError("The session is already logged on")
        sessions.see_off(session)
        session.credentials, session.caller = signer, self._caller
        return session

    def _refuse(self, logon: Message, text: str) -> None:
        """This Logout is in no session. A client that resumes one would count it as a report."""
        comp_id = logon.get("49", "")[:64]
        logger.info("refused a FIX Logon of %r from %s: %s", comp_id, self._caller.address, text)
        if logon.number == 1:
            header = ("35", 5), ("49", COMP_ID), ("56", comp_id), ("34", 1)
            self.write(frame(fields(*header, ("52", timestamp(now_ms())), ("58", text))))

    def _tick(self) -> None:
        self._timer = self._loop.call_later(TICK_S, self._tick)
        session, now_s = self._session, self._loop.time()
        if session is None:
            if now_s - self._heard_s > self._sessions.settings.logon_deadline_s:
                self._end()
            return
        self._message_count = session.chore_count = 0
        self._framer.garbled_allowance = MAX_GARBLED_PER_TICK
        if self._is_paused:  # The silence is ours.
            self._heard_s = now_s
            self.read_on()
        is_silent = now_s - self._heard_s > _PATIENCE * self._heartbeat_s
        if is_silent and self._is_tested:
            self.log_out("No answer to a TestRequest")
        elif is_silent:
            self._heard_s, self._is_tested = now_s, True
            session.send("1", fields(("112", timestamp(now_ms()))), keep=False)
        elif now_s - self._spoke_s > self._heartbeat_s - TICK_S:
            session.send("0", keep=False)
