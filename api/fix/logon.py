"""Whose a Logon is, and whether it is fresh."""

import re

from msgspec import Struct

from api.access import Access, Caller, Credentials
from api.exchange import Bulletins, Exchange
from api.fix.codec import SOH, Message
from api.fix.rejects import LogoutError
from api.fix.session import COMP_ID, Session
from api.fix.shapes import Shape
from api.rate_limits import RateLimitedError
from monitoring.clock import now_ms

LOGON_WINDOW_MS = 30_000
LOGON_WEIGHT = 2
MAX_HEARTBEAT_S = 300

_SIGNED_TAGS = "52", "35", "34", "49", "56"
_COMP_ID = re.compile(r"[!-~]{1,64}")


class FixLogon(Struct, array_like=True):
    session: str
    sent_ms: int


class LogonTimes:
    """A signature serves once: a session's Logons must each be later than the last, anywhere."""

    def __init__(self, exchange: Exchange) -> None:
        self._elsewhere_ms: dict[str, int] = {}
        self._bulletins = exchange if isinstance(exchange, Bulletins) else None
        if self._bulletins:
            self._bulletins.subscribe(FixLogon, self._hear)

    def use(self, session: Session, sent_ms: int) -> None:
        if sent_ms <= max(session.state.logon_ms, self._elsewhere_ms.get(session.name, 0)):
            raise LogoutError("SendingTime must be later than that of the last Logon")
        session.state.logon_ms = sent_ms
        session.touch()
        if self._bulletins:
            self._bulletins.publish(FixLogon(session.name, sent_ms))

    def forget_stale(self) -> None:
        oldest_ms = now_ms() - LOGON_WINDOW_MS
        self._elsewhere_ms = {
            name: ms for name, ms in self._elsewhere_ms.items() if ms >= oldest_ms
        }

    def _hear(self, logon: FixLogon) -> None:
        known_ms = self._elsewhere_ms.get(logon.session, 0)
        self._elsewhere_ms[logon.session] = max(known_ms, logon.sent_ms)


def logon_shape(options: tuple[str, ...]) -> Shape:
    optional = "95", "96", "141", "383", "464", "553", "554", "789", "384"
    return Shape(("98", "108"), (*optional, *options), repeating=("372", "385"))


def heartbeat_s(logon: Message) -> int:
    if not 1 <= (interval_s := logon.integer("108")) <= MAX_HEARTBEAT_S:
        raise LogoutError(f"HeartBtInt must be from 1 to {MAX_HEARTBEAT_S}")
    return interval_s


def authenticate(access: Access, caller: Caller, logon: Message) -> Credentials:
    """A failure is charged to the address, or anyone could use up a key's allowance."""
    signer = None
    try:
        signer = _signer(access, caller, logon)
    finally:
        try:
            access.charge_weight(caller, signer, LOGON_WEIGHT)
        except RateLimitedError as error:
            raise LogoutError(f"Too many requests: try again in {error.retry_after_s} s") from None
    return signer


def _signer(access: Access, caller: Caller, logon: Message) -> Credentials:
    if logon["56"] != COMP_ID:
        raise LogoutError(f"TargetCompID must be {COMP_ID}")
    if not _COMP_ID.fullmatch(logon["49"]):
        raise LogoutError("SenderCompID must be at most 64 visible ASCII characters")
    if logon["98"] != "0":
        raise LogoutError("EncryptMethod must be 0")
    signer = access.credentials(logon["553"])
    if signer is None or not signer.allows("read", caller.address):
        raise LogoutError("Username is not an API key that may read here, from this address")
    signed = SOH.join(logon[tag] for tag in _SIGNED_TAGS)
    if not signer.has_signed(signed.encode("latin-1"), logon["96"].encode("latin-1")):
        raise LogoutError("RawData is not this Logon's signature")
    if abs(logon.time_ms("52") - now_ms()) > LOGON_WINDOW_MS:
        raise LogoutError(f"SendingTime is over {LOGON_WINDOW_MS // 1000} s from the exchange's")
    return signer
