"""Where an exchange's broker, ClickHouse and master key are. It names files, never secrets."""

from pathlib import Path

from msgspec import Struct

from tapeline.errors import UserError

_MAX_PASSWORD_BYTES = 4096


class Services(Struct, frozen=True, omit_defaults=True):
    """`Services()` is the embedded exchange, which has everything in its folder."""

    broker: str | None = None
    topic_prefix: str = "tapeline"
    broker_tls: bool = False
    broker_ca_file: str | None = None
    sasl_user: str | None = None
    sasl_password_file: str | None = None
    sasl_mechanism: str = "SCRAM-SHA-256"
    clickhouse: str | None = None
    clickhouse_user: str = "default"
    clickhouse_password_file: str | None = None
    master_key_file: str | None = None


def read_password(path: str | None) -> str:
    if path is None:
        return ""
    with Path(path).open("rb") as file:
        password = file.read(_MAX_PASSWORD_BYTES + 1).rstrip(b"\r\n")
    if not 0 < len(password) <= _MAX_PASSWORD_BYTES or not password.isascii():
        raise UserError(f"{path} must hold a password of 1 to {_MAX_PASSWORD_BYTES} ASCII bytes")
    return password.decode()
