"""What crosses the link once both ends have proved themselves."""

from typing import NamedTuple, Self

from msgspec import DecodeError, Raw, Struct, msgpack

PROTOCOL = "tapeline.link.1"
STATUS_INTERVAL_S = 0.1
MAX_MESSAGE_BYTES = 1 << 20  # To a sequencer.
MAX_CHECKPOINT_BYTES = 1 << 30


class LinkError(Exception):
    """The other end has broken the protocol, or lacks the master key."""


class Message(Struct, array_like=True, tag=True, gc=False):
    pass


class Hello(Message, gc=False):
    name: str  # Random, and the same on each connection that one client makes.


class Submit(Message, gc=False):
    """Carried out in this term or not at all. Requests are numbered on from `first_id`."""

    term: int
    first_id: int
    requests: list[Raw]


class AskStatus(Message, gc=False):
    number: int


class AskCheckpoint(Message, gc=False):
    unless_before: int  # A view that has not reached this batch is not worth sending.


class Report(Message, gc=False):
    """From a worker to the sequencer. The topic names the body's type."""

    topic: str
    body: bytes


class Bulletin(Message, gc=False):
    """From a gateway or the sequencer to every other gateway."""

    topic: str
    body: bytes


class Status(Message, gc=False):
    """Sent on a timer, and when asked."""

    term: int = 0  # 0 unless it is admitting.
    batch: int = 0  # Its view's.
    unanswered_batches: int = 0
    problem: str = ""  # Why a gateway must take no calls.
    vouched: int = 0  # `batch` has all that was answered before the `AskStatus` of this number.


class Answers(Message, gc=False):
    batch: int  # A view that has this batch shows their effects.
    ids: list[int]
    answers: list[Raw]


class Checkpoint(Message, gc=False):
    snapshot: bytes  # Empty if none was worth sending.


class Side(NamedTuple):
    """One end of the link, and the messages that it takes."""

    name: bytes
    decoder: msgpack.Decoder[Message]

    @classmethod
    def taking(cls, name: bytes, messages: object) -> Self:
        return cls(name, msgpack.Decoder(messages))

    def decode(self, payload: bytes) -> Message:
        try:
            return self.decoder.decode(payload)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise LinkError(f"a message cannot be read: {error}") from None


SERVER = Side.taking(b"server", Hello | Submit | AskStatus | AskCheckpoint | Report | Bulletin)
CLIENT = Side.taking(b"client", Status | Answers | Checkpoint | Bulletin)
