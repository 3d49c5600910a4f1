"""How a message of the WebSocket API carries a call, its parameters and its signature."""

from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec

from api.binance import errors
from api.binance.errors import BinanceError, Failure
from api.binance.params import Params
from api.http import UNREADABLE

CallId = int | Annotated[str, msgspec.Meta(max_length=36)] | None

_INVALID_JSON = Failure(-1135, "Invalid JSON Request: {}")


class _FloatText(str):
    """A JSON number with a point or an exponent, as it was written. A float would round it."""


class SocketCall(msgspec.Struct):
    method: str
    id: CallId = None
    params: dict[str, Any] | None = None

    def read_params(self) -> Params:
        return params_from_json(self.params or {})

    def payloads(self, params: Params) -> Iterator[bytes]:
        """What the client may have signed: the parameters sorted by name, without the signature."""
        names = sorted(params)
        names.remove("signature")
        yield from _spellings([(name, params[name]) for name in names])
        # python-binance signs `str` of each value: `True`, `None`, and `1e-05` for 0.00001.
        sent = self.params or {}
        as_python = {n: float(v) if type(v) is _FloatText else v for n, v in sent.items()}
        yield from _spellings([(name, str(as_python[name])) for name in names])


class _Identified(msgspec.Struct):
    id: CallId = None


_decode = msgspec.json.Decoder(SocketCall, float_hook=_FloatText).decode


def read_call(message: bytes) -> SocketCall:
    try:
        return _decode(message)
    except UNREADABLE as error:
        raise BinanceError(_INVALID_JSON.about(error)) from None


def id_in(message: bytes) -> CallId:
    """For the answer to a message that is otherwise unreadable."""
    try:
        return msgspec.json.decode(message, type=_Identified).id
    except UNREADABLE:
        return None


def params_from_json(sent: dict[str, Any]) -> Params:
    params = Params(sent)
    for name, value in sent.items():
        if type(value) is not str:
            params[name] = _text(name, value)
    return params


def _text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | _FloatText):
        return str(value)
    if value is None:
        return ""
    if isinstance(value, list) and all(type(item) is str for item in value):
        return msgspec.json.encode(value).decode()
    raise BinanceError(errors.BAD_VALUE.about(name[:60]))


def _spellings(pairs: list[tuple[str, str]]) -> Iterator[bytes]:
    raw = "&".join(map("=".join, pairs))
    # A value with a separator in it could pass for two parameters that were signed.
    if raw.count("=") == len(pairs) == raw.count("&") + 1:
        yield raw.encode()
    yield urlencode(pairs).encode()
