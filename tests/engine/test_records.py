"""Rows, batches, notes and snapshots: what is written is read back, or the reader stops."""

import re
import shutil
from contextlib import closing, suppress
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from librt.strings import BytesWriter
from msgspec import msgpack, to_builtins
from msgspec.structs import replace

from engine.admission.view import EventGapError, View
from engine.ledger.journal import BrokenPromiseError
from engine.ledger.settlement import Settlement
from engine.matching.lane import Lane, split
from schemas import layouts, rows
from schemas.batches import CommandBatch, EventBatch, UnknownFormatError
from schemas.codes import Action
from schemas.layout import Layout
from schemas.merge import merge_rows
from schemas.note_codec import read_notes
from schemas.notes import ListMarket
from schemas.snapshot import SnapshotError, seal, unseal
from tapeline import compiled
from tapeline.folder import DataFolder
from tests.engine.flow import random_request
from tests.engine.flow_notes import MARKETS
from tests.engine.pipeline import Core, opened
from tests.engine.rows import read_rows, rebatch
from tests.fuzz.cases import cases
from tests.recorded.record import FOLDER

NOT_SOURCE = shutil.ignore_patterns("*.so", "__pycache__")
LAYOUTS = [
    item
    for item in vars(layouts).values()
    if isinstance(item, type) and issubclass(item, Layout) and item is not Layout
]


@pytest.fixture(scope="module")
def busy():
    pipeline, random = opened(), Random(0)
    pipeline.execute(*(random_request(random, pipeline.referee.model) for _ in range(100)))
    return pipeline


def values_of(numpy_format):
    dtype = np.dtype(numpy_format)
    if dtype.kind == "S":
        return st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=dtype.itemsize)
    if dtype.kind == "f":
        return st.floats(allow_nan=False) | st.just(-113.0)
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    error_marker = -113 if low else 239  # What compiled functions return when they raise.
    return st.integers(low, high) | st.sampled_from([low, high, error_marker])


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=15)
@given(data=st.data())
def test_a_layouts_writer_cursor_and_dtype_agree(layout, data):
    snake_name = re.sub(r"\B([A-Z])", r"_\1", layout.__name__).lower()
    fields = {field.name: values_of(field.storage.numpy_format) for field in layout.fields()}
    written = data.draw(st.lists(st.fixed_dictionaries(fields), min_size=2, max_size=2))
    out = BytesWriter()
    for row in written:
        getattr(rows, f"write_{snake_name}")(out, **row)

    assert len(out) == 2 * getattr(rows, f"{snake_name.upper()}_BYTES")
    cursor = getattr(rows, f"{layout.__name__}Cursor")(out.getvalue())
    for row, from_numpy in zip(written, read_rows(layout, out.getvalue()), strict=True):
        assert cursor.advance()
        assert {name: getattr(cursor, name) for name in fields} == row
        assert list(from_numpy) == [
            row[name].encode() if isinstance(row[name], str) else row[name] for name in fields
        ]
    assert not cursor.advance()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3))))
def test_lanes_rows_merge_into_sequence_order(commands):
    tables, in_order = [b""] * 4, b""
    for sequence, (lane, row_count) in enumerate(commands, 1):
        table = np.array([(sequence, -113 - row) for row in range(row_count)], "<i8").tobytes()
        tables[lane] += table
        in_order += table
    assert merge_rows(tables, 16) == in_order


@pytest.mark.parametrize("kind", [CommandBatch, EventBatch])
def test_a_reader_stops_at_an_unknown_format_or_rules(kind):
    batch = kind(number=7, last_sequence=9, time_us=1)
    assert kind.decode(batch.encode()) == batch
    version, *fields = msgpack.decode(batch.encode())
    with pytest.raises(UnknownFormatError, match="a newer one may have written it"):
        kind.decode(msgpack.encode([version + 1, *fields]))
    with pytest.raises(UnknownFormatError, match=r"batch 7.*rules are version 99"):
        kind.decode(replace(batch, rules=99).encode())


def framed(body):
    return (5).to_bytes(8, "little") + len(body).to_bytes(4, "little") + body


@pytest.mark.parametrize("note", [{"type": "Withdraw"}, {"type": "OpenAccount", "frozen": True}])
def test_a_reader_stops_at_an_unknown_note_or_field(note):
    with pytest.raises(UnknownFormatError, match="command 5"):
        read_notes(framed(msgpack.encode(note)))


@pytest.mark.parametrize("inside", [None, "base", "rules"])
def test_a_reader_stops_at_an_unknown_field_of_a_market(inside):
    note = to_builtins(ListMarket(MARKETS[0]))
    note["market"].get(inside, note["market"])["added_later"] = True
    with pytest.raises(UnknownFormatError, match="added_later"):
        read_notes(framed(msgpack.encode(note)))


def garbled(random, payload):
    at = random.randrange(len(payload))
    noise = random.choice([random.randbytes(random.randrange(5)), b"\xff" * 4, b"\x91" * 9999])
    return payload[:at] + noise + payload[at + random.choice([0, len(noise), len(payload)]) :]


@pytest.mark.fuzz
def test_a_garbled_batch_or_note_is_read_or_refused_with_no_other_error(tmp_path):
    with closing(DataFolder(shutil.copytree(FOLDER.root, tmp_path / "d")).commands.reader()) as log:
        core = Core()
        batches = [core.process(CommandBatch.decode(record.payload)) for record in log.read()]
    noted, outcomes = [batch.notes for batch in batches if batch.notes], set()
    for random in cases(1000):
        with suppress(UnknownFormatError):
            batch = EventBatch.decode(garbled(random, random.choice(batches).encode()))
            assert EventBatch.decode(batch.encode()) == batch
        try:
            read_notes(garbled(random, random.choice(noted)))
            outcomes.add("read")
        except UnknownFormatError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.fuzz
def test_a_garbled_snapshot_is_refused(busy):
    states = [busy.view, busy.core.settlement, busy.core.lanes[1]]
    saved = [(type(state), state.snapshot()) for state in states]
    for random in cases(300):
        kind, whole = random.choice(saved)
        if (damaged := garbled(random, whole)) != whole:
            with pytest.raises(SnapshotError):
                kind(damaged)


@pytest.mark.parametrize("kind", [View, Settlement, Lane])
def test_a_snapshot_that_is_cut_short_or_has_any_byte_changed_is_refused(busy, kind):
    states = {View: busy.view, Settlement: busy.core.settlement, Lane: busy.core.lanes[1]}
    saved = states[kind].snapshot()
    kind(saved)
    for at in range(len(saved)):
        for damaged in (saved[:at], saved[:at] + bytes([saved[at] ^ 1]) + saved[at + 1 :]):
            with pytest.raises(SnapshotError):
                kind(damaged)


def test_a_snapshot_of_another_version_is_refused():
    assert unseal(1, seal(1, b"state")) == b"state"
    with pytest.raises(SnapshotError, match="another release"):
        unseal(2, seal(1, b"state"))


def test_a_lane_restored_from_an_older_snapshot_than_the_ledgers_is_noticed(busy):
    first, second, third, *_ = rebatch(busy.log, [40])
    core = Core()
    core.process(first)
    older = core.snapshot()
    core.process(second)
    with pytest.raises(SnapshotError, match="different batches"):
        Settlement(core.snapshot()[0]).process(
            next(Lane(older[2]).process(part)[0] for part in split(third) if part.lane == 1)
        )


def test_the_view_refuses_events_that_were_changed(busy):
    events = Core().process(next(rebatch(busy.log, [4096])))
    for table in ("notes", "labels", "orders", "trades", "deltas", "journal", "balances"):
        with pytest.raises(EventGapError):
            View().apply(replace(events, **{table: b"\xff" + getattr(events, table)[1:]}))


def test_the_ledger_stops_at_a_hold_that_does_not_fit(busy):
    log = [
        command._replace(hold_units=2**62) if command.action == Action.PLACE else command
        for command in busy.log
    ]
    with pytest.raises(BrokenPromiseError, match="below zero"):
        Core().process(next(rebatch(log, [4096])))


def test_a_build_is_stale_once_a_source_changes(tmp_path, monkeypatch):
    for folder in ("engine", "schemas"):
        shutil.copytree(compiled.ROOT / folder, tmp_path / folder, ignore=NOT_SOURCE)
    monkeypatch.setattr(compiled, "ROOT", tmp_path)
    compiled.check_build()
    with (tmp_path / "engine/matching/lane.py").open("a") as source:
        source.write("\n")
    with pytest.raises(SystemExit, match="make build"):
        compiled.check_build()
