"""The files that carry a transaction to the offline machine and back."""

from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, json

from connectors.chains.chain import Signed, Unsigned
from tapeline.errors import UserError
from tapeline.files import read_at_most

Transaction = TypeVar("Transaction", Unsigned, Signed)
_MAX_BYTES = 16 << 20


def read_transaction(path: Path, kind: type[Transaction]) -> Transaction:
    try:
        return json.decode(read_at_most(path, _MAX_BYTES), type=kind)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not the {kind.__name__.lower()} transaction: {error}") from None
