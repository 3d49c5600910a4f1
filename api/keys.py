"""Secrets, all derived from the master key, so that neither the log nor a snapshot holds one."""

import hmac
import secrets
from base64 import urlsafe_b64encode

OPERATOR_HEADER = "Tapeline-Operator"  # Who is using the data folder's own token.
LINK_LASTS_S = 900
_TAIL_DIGITS = 32
_SECOND_HAND = "via-"


def new_key_id() -> str:
    return secrets.token_hex(16)


def api_key_of(master_key: bytes, key_id: str) -> str:
    """Only the id is logged, since an API key alone opens its account's futures stream."""
    return key_id + _derive(master_key, f"api key:{key_id}")[:_TAIL_DIGITS]


def key_id_of(api_key: str) -> str:
    return api_key[:-_TAIL_DIGITS]


def new_operator_key(*, by_a_key: bool) -> str:
    return (_SECOND_HAND if by_a_key else "") + secrets.token_hex(8)


def is_first_hand(operator_key: str) -> bool:
    """Whether the data folder's token issued it, so that no other operator has seen its token."""
    return bool(operator_key) and not operator_key.startswith(_SECOND_HAND)


def secret_of(master_key: bytes, api_key: str) -> str:
    return _derive(master_key, f"api secret:{api_key}")


def signing_key_of(master_key: bytes, key_id: str) -> str:
    """A secp256k1 private key."""
    return "0x" + _derive(master_key, f"signing key:{key_id}")


def listen_key_of(master_key: bytes, api_key: str, nonce: str) -> str:
    return _derive(master_key, f"listen key:{nonce}:{api_key}")


def admin_token(master_key: bytes) -> str:
    return _derive(master_key, "admin token")


def operator_token(master_key: bytes, operator_key: str) -> str:
    return f"{operator_key}.{_derive(master_key, f'operator token:{operator_key}')}"


def login_cookie(master_key: bytes, key_id: str) -> str:
    return f"{key_id}.{_derive(master_key, f'login cookie:{key_id}')}"


def browser_cookie(master_key: bytes, account: int, password_version: int, browser_id: str) -> str:
    purpose = f"browser cookie:{account}:{password_version}:{browser_id}"
    return f"{browser_id}.{_derive(master_key, purpose)}"


def link_ticket(master_key: bytes, made_us: int) -> str:
    """Signs the owner in to the console, once."""
    return f"{made_us}-{_derive(master_key, f'link:{made_us}')}"


def password_sealing_key(master_key: bytes) -> bytes:
    return urlsafe_b64encode(bytes.fromhex(_derive(master_key, "password hashes")))


def liabilities_key(master_key: bytes, sequence: int) -> bytes:
    return bytes.fromhex(_derive(master_key, f"liabilities:{sequence}"))


def totp_key(master_key: bytes, account: int, nonce: str) -> bytes:
    """160 bits, as RFC 4226 advises."""
    return bytes.fromhex(_derive(master_key, f"totp:{account}:{nonce}"))[:20]


def _derive(master_key: bytes, purpose: str) -> str:
    return hmac.digest(master_key, purpose.encode(), "sha256").hex()
