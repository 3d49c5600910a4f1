"""The calls that start, renew and end a listen key, and the sockets that take one as a stream."""

import secrets
from functools import partial

import msgspec
from websockets.frames import CloseCode

from api.binance.errors import BAD_KEY, BinanceError, Failure
from api.binance.params import Params
from api.binance.stream_table import StreamTable
from api.binance.streams import StreamSession
from api.binance.vocabulary import Json
from api.hub.channel import Channel
from api.hub.connection import Connection, frame
from api.keys import key_id_of
from api.listen_keys import LASTS_S, Lease
from api.service import RefusedError, Service
from engine.admission.request import operate
from monitoring.clock import now_ms
from schemas.codes import Reason
from schemas.notes import SetListenKey

_NO_LISTEN_KEY = Failure(-1125, "This listenKey does not exist.")


async def start(service: Service, account: int, params: Params) -> Json:
    return {"listenKey": await _set_listen_key(service, params["apiKey"], LASTS_S)}


async def renew(service: Service, account: int, params: Params) -> Json:
    _check_has_key(service, params)
    return await start(service, account, params)


async def stop(service: Service, account: int, params: Params) -> Json:
    _check_has_key(service, params)
    await _set_listen_key(service, params["apiKey"], 0)
    return {}


async def _set_listen_key(service: Service, api_key: str, lasts_s: int) -> str:
    note = SetListenKey(key_id_of(api_key), lasts_s * 1_000_000, secrets.token_hex(16))
    try:
        logged = (await service.execute(operate(note))).note
    except RefusedError as error:
        if error.reason == Reason.UNKNOWN_KEY:  # It was revoked meanwhile.
            raise BinanceError(BAD_KEY) from None
        raise
    assert isinstance(logged, SetListenKey)
    return service.listen_keys.listen_key(logged)


def _check_has_key(service: Service, params: Params) -> None:
    """ccxt names no listen key. A client that names an old one must not be told that it works."""
    lease = service.listen_keys.of(params["apiKey"])
    if lease is None or (
        params.get("listenKey") and service.listen_keys.find(params["listenKey"]) is not lease
    ):
        raise BinanceError(_NO_LISTEN_KEY)


class FuturesSession(StreamSession):
    def __init__(
        self,
        service: Service,
        users: Channel,
        table: StreamTable,
        connection: Connection,
        streams: str,
        *,
        is_combined: bool,
    ) -> None:
        self._service = service
        self._users = users
        self._leases: dict[str, Lease] = {}  # By listen key.
        self._is_closed = False
        super().__init__(table, connection, streams, is_combined=is_combined)

    def on_message(self, message: bytes) -> None:
        """It may name a listen key that another gateway has just made."""
        self._service.exchange.when_current(partial(self._resume, message))

    def on_close(self) -> None:
        self._is_closed = True
        super().on_close()

    def _resume(self, message: bytes, is_current: bool) -> None:
        if not self._is_closed:
            super().on_message(message)

    def _find(self, stream: str) -> tuple[Channel, int]:
        lease = self._service.listen_keys.find(stream)
        holder = self._service.access.credentials(lease.api_key) if lease else None
        if holder is not None and holder.allows("read", self._connection.address):
            return self._users, holder.key.account
        return super()._find(stream)

    def _subscribe(self, streams: list[str]) -> None:
        super()._subscribe(streams)
        for lease in filter(None, map(self._service.listen_keys.find, streams)):
            self._leases[lease.listen_key] = lease
            lease.on_end.add(self._expire)

    def _unsubscribe(self, streams: list[str]) -> None:
        super()._unsubscribe(streams)
        for listen_key in self._leases.keys() & streams:
            self._leases.pop(listen_key).on_end.remove(self._expire)

    def _expire(self, listen_key: str) -> None:
        before, after = self._envelope(listen_key)
        event = {"e": "listenKeyExpired", "E": now_ms(), "listenKey": listen_key}
        self._connection.write(frame(before + msgspec.json.encode(event) + after))
        self._unsubscribe([listen_key])
        if not self._streams:
            self._connection.close(CloseCode.NORMAL_CLOSURE, "The listen key has ended.")
