"""What a subscription is to."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from api.hub.channel import Channel, Envelope
from api.hyperliquid.info.queries import OfUser, Query


class HoldingChannel(Channel):
    """Also keeps messages for those who wait for a snapshot, which has to come first."""

    def __init__(self) -> None:
        super().__init__()
        self._held: dict[object, tuple[int, list[object]]] = {}

    @property
    def is_watched(self) -> bool:
        return bool(self.audiences or self._held)

    def has_watchers(self, key: int) -> bool:
        return key in self.audiences or any(key == each for each, _ in self._held.values())

    @contextmanager
    def hold(self, key: int) -> Iterator[list[object]]:
        token, messages = object(), list[object]()
        self._held[token] = key, messages
        try:
            yield messages
        finally:
            del self._held[token]

    def publish(self, key: int, messages: Iterable[object]) -> None:
        burst = list(messages)
        for each, held in self._held.values():
            if each == key:
                held += burst
        super().publish(key, burst)


class Topic(NamedTuple):
    channel: HoldingChannel
    key: int
    envelope: Envelope


class Subscription(NamedTuple):
    topic: Topic
    state: Callable[[], object] | None = None  # Sent at once, unless it is None.
    # A whole message, with all that was published before the moment at which this starts.
    snapshot: Callable[[], Awaitable[object]] | None = None


class Kind(NamedTuple):
    shape: type[Query]
    subscription: Callable[[Any], Subscription]


def envelope(channel_name: str, opening: str = "") -> Envelope:
    """`opening` starts an object, whose last value is the message."""
    before = f'{{"channel":"{channel_name}","data":{opening}'
    return Envelope(before.encode(), b"}}" if opening else b"}")


def key_of(query: OfUser) -> int:
    """The address and not its account, so that revoking it ends what its holders are told."""
    return int(query.user, 16)
