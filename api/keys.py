"""Secrets, all derived from the master key, so that neither the log nor a snapshot holds one."""

import hmac
import secrets

OPERATOR_HEADER = "Tapeline-Operator"  # Who is using the data folder's own token.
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


def liabilities_key(master_key: bytes, sequence: int) -> bytes:
    return bytes.fromhex(_derive(master_key, f"liabilities:{sequence}"))


def totp_key(master_key: bytes, account: int, nonce: str) -> bytes:
    """160 bits, as RFC 4226 advises."""
    return bytes.fromhex(_derive(master_key, f"totp:{account}:{nonce}"))[:20]


def _derive(master_key: bytes, purpose: str) -> str:
    return hmac.digest(master_key, purpose.encode(), "sha256").hex()
