"""Numbers each topic's messages and writes them as JSON, many at a time."""

from typing import get_args

import polars as pl
import polars.selectors as cs
from msgspec import Struct, field, json, msgpack

from schemas.batches import EventBatch
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.snapshot import seal, unseal
from schemas.specs import MarketSpec
from sinks.topics.desk import DeskNarrator
from sinks.topics.desk_memory import DeskMemory
from sinks.topics.desk_messages import DESK_TOPICS
from sinks.topics.messages import VERSION
from sinks.topics.topics import TOPICS, Topic

_STATE_VERSION = 1
_DESK_KEY = "desk"  # One key, so that each of its topics is in the order of the log.
_DESK_TOPIC_OF = {kind: name for name, kinds in DESK_TOPICS.items() for kind in get_args(kinds)}
_PLAIN_AMOUNTS = cs.decimal().cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")


class Messages(Struct):
    topic: str
    keys: list[bytes]
    values: list[bytes]


class _State(Struct):
    markets: list[MarketSpec] = []
    last_sequences: dict[str, dict[str, int]] = {}  # By topic, then by key.
    desk: DeskMemory = field(default_factory=DeskMemory)


class Encoder:
    """The same events always give the same bytes, so a message sent twice is an exact repeat."""

    def __init__(self, snapshot: bytes | None) -> None:
        state = _State()
        if snapshot is not None:
            state = msgpack.decode(unseal(_STATE_VERSION, snapshot), type=_State)
        self._last_sequences = state.last_sequences
        self._catalog = Catalog()
        self._desk_memory = state.desk
        self._narrator = DeskNarrator(self._catalog, state.desk)
        for spec in state.markets:
            self._catalog.add(spec)

    def process(self, batches: list[EventBatch]) -> list[Messages]:
        for _, note in read_notes(b"".join(batch.notes for batch in batches)):
            self._catalog.apply(note)
        return [
            self._encode(topic, rows)
            for topic in TOPICS
            if (rows := topic.rows(batches, self._catalog)) is not None
        ] + self._encode_desk(batches)

    def snapshot(self) -> bytes:
        state = _State(self._catalog.specs(), self._last_sequences, self._desk_memory)
        return seal(_STATE_VERSION, msgpack.encode(state))

    def _encode_desk(self, batches: list[EventBatch]) -> list[Messages]:
        groups = {name: Messages(name, [], []) for name in DESK_TOPICS}
        for batch in batches:
            for kind, fields in self._narrator.tell(batch):
                group = groups[_DESK_TOPIC_OF[kind]]
                last = self._last_sequences.setdefault(group.topic, {_DESK_KEY: 0})
                last[_DESK_KEY] += 1
                group.keys.append(_DESK_KEY.encode())
                group.values.append(json.encode(kind(VERSION, last[_DESK_KEY], **fields)))
        return [group for group in groups.values() if group.values]

    def _encode(self, topic: Topic, rows: pl.DataFrame) -> Messages:
        key, last = pl.col(topic.key), self._last_sequences.setdefault(topic.name, {})
        before = key.replace_strict(last, default=0, return_dtype=pl.Int64)
        messages = rows.with_columns(
            version=VERSION,
            sequence=before + key.cum_count().over(key),
            command="sequence",
            time_us=pl.col("time").dt.epoch("us"),
        ).select(topic.message.__struct_fields__)
        last.update(messages.group_by(key).agg(pl.max("sequence")).rows())
        values = messages.with_columns(_PLAIN_AMOUNTS).write_ndjson().encode().splitlines()
        return Messages(topic.name, messages[topic.key].cast(pl.Binary).to_list(), values)
