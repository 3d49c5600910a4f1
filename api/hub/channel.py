"""Fan-out: a burst is encoded once, framed once for each envelope, and written to each client."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from api.hub.connection import Connection, frame


class Envelope(NamedTuple):
    """What a subscriber wants around each message."""

    before: bytes = b""
    after: bytes = b""


class Channel:
    """One kind of message, with an audience for each key, such as a market's or an account's id."""

    def __init__(self) -> None:
        # A key is here only while it has subscribers, so publishers can skip the work for others.
        self.audiences: dict[int, dict[Envelope, set[Connection]]] = {}

    def subscribe(self, key: int, envelope: Envelope, connection: Connection) -> None:
        self.audiences.setdefault(key, {}).setdefault(envelope, set()).add(connection)

    def unsubscribe(self, key: int, envelope: Envelope, connection: Connection) -> None:
        connection.forget((self, key, envelope))
        audience = self.audiences[key]
        audience[envelope].remove(connection)
        if not audience[envelope]:
            del audience[envelope]
        if not audience:
            del self.audiences[key]

    def publish(self, key: int, messages: Iterable[object]) -> None:
        """Each subscriber gets all of these, or is closed. They outdate any state held back."""
        if key not in self.audiences:
            return
        encoded = [msgspec.json.encode(message) for message in messages]
        for envelope, connections in self.audiences[key].items():
            (before, after), topic = envelope, (self, key, envelope)
            burst = b"".join([frame(before + message + after) for message in encoded])
            for connection in connections:
                connection.write(burst, topic)

    def publish_each(self, addressed: Iterable[tuple[int, object]]) -> None:
        """Messages with their keys. Each key's go out as one burst, in their order."""
        bursts: dict[int, list[object]] = {}
        for key, message in addressed:
            bursts.setdefault(key, []).append(message)
        for key, burst in bursts.items():
            self.publish(key, burst)

    def publish_latest(self, key: int, state: object) -> None:
        """For a message that replaces the one before: a reader that is behind gets the last."""
        if key not in self.audiences:
            return
        encoded = msgspec.json.encode(state)
        for envelope, connections in self.audiences[key].items():
            framed, topic = frame(envelope.before + encoded + envelope.after), (self, key, envelope)
            for connection in connections:
                connection.write_latest(framed, topic)
