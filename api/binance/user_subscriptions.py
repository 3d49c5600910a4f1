"""The private streams of one WebSocket API client, and the calls that start and end them."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

import msgspec

from api.binance.calls import Call
from api.binance.errors import BinanceError, Failure
from api.binance.params import Params
from api.binance.user_feed import UserFeed
from api.binance.vocabulary import Json
from api.hub.channel import Envelope
from api.hub.connection import Connection, frame
from api.keys import key_id_of
from monitoring.clock import now_ms
from schemas.notes import Permission

MAX_SUBSCRIPTIONS = 1000

_ACTIVE = Failure(-2035, "User Data Stream subscription already active.")
_INACTIVE = Failure(-2036, "User Data Stream subscription not active.")
_TOO_MANY = Failure(-2042, "A connection may have at most {} subscriptions.")


class _Subscription(NamedTuple):
    account: int
    key_id: str
    envelope: Envelope
    end: Callable[[], None]


class UserSubscriptions:
    def __init__(self, feed: UserFeed, connection: Connection) -> None:
        self._feed = feed
        self._connection = connection
        self._ids = count()
        self._by_id: dict[int, _Subscription] = {}

    def calls(self) -> dict[str, Call]:
        calls = [
            _call("userDataStream.subscribe.signature", self._subscribe, "read"),
            _call("userDataStream.unsubscribe", self._unsubscribe, None),
            _call("session.subscriptions", self._list, None),
        ]
        return {call.socket_method: call for call in calls}

    def end_all(self) -> None:
        for subscription_id in list(self._by_id):
            self._end(subscription_id)

    def _subscribe(self, account: int, params: Params) -> Json:
        if any(other.account == account for other in self._by_id.values()):
            raise BinanceError(_ACTIVE)
        if len(self._by_id) >= MAX_SUBSCRIPTIONS:
            raise BinanceError(_TOO_MANY.about(MAX_SUBSCRIPTIONS))
        new_id, key_id = next(self._ids), key_id_of(params["apiKey"])
        envelope = Envelope(b'{"subscriptionId":%d,"event":' % new_id, b"}")
        end = partial(self._end, new_id)
        self._by_id[new_id] = _Subscription(account, key_id, envelope, end)
        self._feed.channel.subscribe(account, envelope, self._connection)
        self._feed.on_revoked.setdefault(key_id, set()).add(end)
        return {"subscriptionId": new_id}

    def _unsubscribe(self, account: int, params: Params) -> Json:
        subscription_id = params.integer("subscriptionId")
        if subscription_id is None:
            self.end_all()
        elif subscription_id in self._by_id:
            self._end(subscription_id)
        else:
            raise BinanceError(_INACTIVE)
        return {}

    def _list(self, account: int, params: Params) -> list[Json]:
        return [{"subscriptionId": subscription_id} for subscription_id in self._by_id]

    def _end(self, subscription_id: int) -> None:
        account, key_id, envelope, end = self._by_id.pop(subscription_id)
        self._feed.channel.unsubscribe(account, envelope, self._connection)
        self._feed.on_revoked[key_id].remove(end)
        if not self._feed.on_revoked[key_id]:
            del self._feed.on_revoked[key_id]
        event = msgspec.json.encode({"e": "eventStreamTerminated", "E": now_ms()})
        self._connection.write(frame(envelope.before + event + envelope.after))


def _call(method: str, act: Callable[[int, Params], object], permission: Permission | None) -> Call:
    """It acts at once, so that no revocation can come between the check and the subscription."""

    async def answer(result: object) -> object:
        return result

    return Call("", method, lambda _, account, params: answer(act(account, params)), 2, permission)
