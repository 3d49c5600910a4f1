"""A batch's notes as bytes: for each, its command's sequence number, its size and its body."""

from typing import Final

from librt.strings import BytesWriter, read_i32_le, read_i64_le, write_i32_le, write_i64_le
from msgspec import DecodeError, msgpack
from mypy_extensions import i64

from schemas import all_notes
from schemas.batches import UnknownFormatError
from schemas.notes import Note

_HEADER_BYTES: Final = 12
_ENCODER: Final = msgpack.Encoder()
_DECODER: Final = msgpack.Decoder(all_notes.AnyNote)


def write_note(out: BytesWriter, sequence: i64, note: Note) -> i64:
    """Append a note, and return the `note_at` for its command."""
    note_at = len(out)
    body = _ENCODER.encode(note)
    write_i64_le(out, sequence)
    write_i32_le(out, len(body))
    out.write(body)
    return note_at


def read_note(data: bytes, note_at: i64) -> Note:
    try:
        note: Note = _DECODER.decode(data[note_at + _HEADER_BYTES : _end_of(data, note_at)])
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnknownFormatError(f"command {read_i64_le(data, note_at)}", error) from error
    return note


def read_notes(data: bytes) -> list[tuple[int, Note]]:
    """Every note, with its sequence number."""
    found: list[tuple[int, Note]] = []
    note_at: i64 = 0
    while note_at < len(data):
        end = _end_of(data, note_at)
        found.append((read_i64_le(data, note_at), read_note(data, note_at)))
        note_at = end
    return found


def _end_of(data: bytes, note_at: i64) -> i64:
    start = note_at + _HEADER_BYTES
    if start <= len(data):
        end = start + i64(read_i32_le(data, note_at + 8))
        if start <= end <= len(data):
            return end
    raise UnknownFormatError("a note", "its size does not fit its batch")
