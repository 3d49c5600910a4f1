"""One client: its subscriptions, pings and posts."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Literal

from msgspec import Raw, Struct, json
from websockets.frames import CloseCode

from api.access import Caller
from api.http import UNREADABLE
from api.hub.connection import Connection, frame
from api.hyperliquid.exchange import act
from api.hyperliquid.http import CALL_ERRORS, HttpError, failure_of
from api.hyperliquid.info.calls import HEAVY, inform
from api.hyperliquid.info.queries import OfUser, Typed, Whole
from api.hyperliquid.signed import Context
from api.hyperliquid.ws.topics import Kind, Subscription, Topic
from api.service import RefusedError
from schemas.codes import Reason
from sinks.history import HistoryUnavailable

MAX_SUBSCRIPTIONS = 1000
MAX_USERS = 10
MAX_PENDING_POSTS = 100
_SNAPSHOT_RETRY_S = 2


class _Ping(Struct, tag_field="method", tag="ping"):
    pass


class _Subscribe(Struct, tag_field="method", tag="subscribe"):
    subscription: Raw


class _Unsubscribe(Struct, tag_field="method", tag="unsubscribe"):
    subscription: Raw


class _Request(Struct):
    type: Literal["info", "action"]
    payload: Raw


class _Post(Struct, tag_field="method", tag="post"):
    id: Whole
    request: _Request


class _MessageError(Exception):
    pass


_decode = json.Decoder(_Ping | _Subscribe | _Unsubscribe | _Post).decode


class HyperliquidSession:
    max_frames_per_s = 2000

    def __init__(self, context: Context, kinds: Mapping[str, Kind], connection: Connection) -> None:
        self._context = context
        self._service = context.service
        self._kinds = kinds
        self._connection = connection
        self._users: dict[Topic, str] = {}  # Every subscription, with its address if it has one.
        self._starting: dict[Topic, asyncio.Task[None]] = {}  # Those that await their snapshot.
        self._posts: set[asyncio.Task[None]] = set()

    def on_message(self, message: bytes) -> None:
        try:
            call = _decode(message)
            if isinstance(call, _Ping):
                self._send({"channel": "pong"})
            elif isinstance(call, _Post):
                self._post(call)
            else:
                self._change(call)
        except UNREADABLE as error:
            self._refuse(f"Error parsing JSON into valid websocket request: {error}")
        except _MessageError as error:
            self._refuse(str(error))
        except CALL_ERRORS as error:
            self._refuse(failure_of(self._service, error)[1])

    def on_close(self) -> None:
        """Posts run on, as half of an action is worse than all of it."""
        for topic in list(self._users):
            self._end(topic)

    def _change(self, call: _Subscribe | _Unsubscribe) -> None:
        text = str(call.subscription, "utf-8")
        name = json.decode(text, type=Typed).type
        if name not in self._kinds:
            raise _MessageError(f"Invalid subscription {text}")
        query = json.decode(text, type=self._kinds[name].shape)
        try:
            subscription = self._kinds[name].subscription(query)
        except HttpError:
            raise _MessageError(f"Invalid subscription {text}") from None
        topic, is_adding = subscription.topic, isinstance(call, _Subscribe)
        if (topic in self._users) == is_adding:
            raise _MessageError(f"Already {'' if is_adding else 'un'}subscribed: {text}")
        if is_adding:
            self._admit(subscription, query.user.lower() if isinstance(query, OfUser) else "")
        else:
            self._end(topic)
        self._send({"channel": "subscriptionResponse", "data": call})
        if is_adding:
            self._begin(subscription)

    def _admit(self, subscription: Subscription, user: str) -> None:
        if len(self._users) >= MAX_SUBSCRIPTIONS:
            raise _MessageError(f"Cannot subscribe to more than {MAX_SUBSCRIPTIONS} channels.")
        if user and len({user, *self._users.values()} - {""}) > MAX_USERS:
            raise _MessageError(f"Cannot track more than {MAX_USERS} total users.")
        self._charge(HEAVY if subscription.snapshot else 1)
        self._users[subscription.topic] = user

    def _begin(self, subscription: Subscription) -> None:
        topic = subscription.topic
        if subscription.snapshot:
            self._starting[topic] = asyncio.create_task(self._start(topic, subscription.snapshot))
            return
        is_live = not self._service.exchange.problem
        state = subscription.state() if subscription.state and is_live else None
        self._join(topic, [] if state is None else [state])

    async def _start(self, topic: Topic, snapshot: Callable[[], Awaitable[object]]) -> None:
        """A client that missed the snapshot would never know, so it is closed, and comes again."""
        try:
            while (later := await self._send_snapshot(topic, snapshot)) is None:
                await asyncio.sleep(_SNAPSHOT_RETRY_S)
                self._charge(HEAVY)
        except CALL_ERRORS as error:
            self._connection.close(CloseCode.TRY_AGAIN_LATER, failure_of(self._service, error)[1])
        else:
            del self._starting[topic]
            self._join(topic, later)

    async def _send_snapshot(
        self, topic: Topic, snapshot: Callable[[], Awaitable[object]]
    ) -> list[object] | None:
        """Gives what came after it, or None while history is slow, which spares the other feeds."""
        if not await self._service.catch_up():
            raise RefusedError(Reason.NOT_READY)
        with topic.channel.hold(topic.key) as later:
            try:
                self._send(await snapshot())
            except HistoryUnavailable:
                self._service.traffic.refusals["history_unavailable"] += 1
                return None
        return later

    def _charge(self, weight: int) -> None:
        self._service.access.charge_weight(Caller(self._connection.address), None, weight)

    def _join(self, topic: Topic, first: list[object]) -> None:
        before, after = topic.envelope
        for message in first:
            self._connection.write(frame(before + json.encode(message) + after))
        topic.channel.subscribe(topic.key, topic.envelope, self._connection)

    def _end(self, topic: Topic) -> None:
        del self._users[topic]
        if task := self._starting.pop(topic, None):
            task.cancel()
        else:
            topic.channel.unsubscribe(topic.key, topic.envelope, self._connection)

    def _post(self, call: _Post) -> None:
        if len(self._posts) >= MAX_PENDING_POSTS:
            raise _MessageError(f"too many pending post requests id={call.id}")
        task = asyncio.create_task(self._answer(call))
        self._posts.add(task)
        task.add_done_callback(self._posts.discard)

    async def _answer(self, call: _Post) -> None:
        kind: str = call.request.type
        caller, body = Caller(self._connection.address), bytes(call.request.payload)
        self._service.traffic.requests += 1
        payload: object
        try:
            if kind == "action":
                payload = await act(self._context, caller, body)
            else:
                content = await inform(self._context, caller, body)
                payload = {"type": json.decode(body, type=Typed).type, "data": content}
        except CALL_ERRORS as error:
            kind, payload = "error", "{} {}".format(*failure_of(self._service, error))
        response = {"type": kind, "payload": payload}
        self._send({"channel": "post", "data": {"id": call.id, "response": response}})

    def _refuse(self, text: str) -> None:
        self._send({"channel": "error", "data": text[:300]})

    def _send(self, message: object) -> None:
        self._connection.write(frame(json.encode(message)))
