"""Numbers each topic's messages and writes them as JSON, many at a time."""

import polars as pl
import polars.selectors as cs
from msgspec import Struct, msgpack

from schemas.batches import EventBatch
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.snapshot import seal, unseal
from schemas.specs import MarketSpec
from sinks.topics.messages import VERSION
from sinks.topics.topics import TOPICS, Topic

_STATE_VERSION = 1
_PLAIN_AMOUNTS = cs.decimal().cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")


class Messages(Struct):
    topic: str
    keys: list[bytes]
    values: list[bytes]


class _State(Struct):
    markets: list[MarketSpec] = []
    last_sequences: dict[str, dict[str, int]] = {}  # By topic, then by key.


class Encoder:
    """The same events always give the same bytes, so a message sent twice is an exact repeat."""

    def __init__(self, snapshot: bytes | None) -> None:
        state = _State()
        if snapshot is not None:
            state = msgpack.decode(unseal(_STATE_VERSION, snapshot), type=_State)
        self._last_sequences = state.last_sequences
        self._catalog = Catalog()
        for spec in state.markets:
            self._catalog.add(spec)

    def process(self, batches: list[EventBatch]) -> list[Messages]:
        for _, note in read_notes(b"".join(batch.notes for batch in batches)):
            self._catalog.apply(note)
        return [
            self._encode(topic, rows)
            for topic in TOPICS
            if (rows := topic.rows(batches, self._catalog)) is not None
        ]

    def snapshot(self) -> bytes:
        state = _State(self._catalog.specs(), self._last_sequences)
        return seal(_STATE_VERSION, msgpack.encode(state))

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
