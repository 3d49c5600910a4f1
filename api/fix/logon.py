"""Whose a Logon is, and whether it is fresh."""

import re

from api.access import Access, Caller, Credentials
from api.fix.codec import SOH, Message, now_ms
from api.fix.rejects import LogoutError
from api.fix.session import COMP_ID
from api.fix.shapes import Shape
from api.rate_limits import RateLimitedError

LOGON_WINDOW_MS = 30_000
LOGON_WEIGHT = 2
MAX_HEARTBEAT_S = 300

_SIGNED_TAGS = "52", "35", "34", "49", "56"
_COMP_ID = re.compile(r"[!-~]{1,64}")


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
