"""The configuration file's `[fix]` table."""

import ssl
from typing import Annotated

from msgspec import Meta, Struct

from api.rate_limits import Limit


class FixSettings(Struct, frozen=True, forbid_unknown_fields=True):
    certificate_file: str = ""  # With this, the port speaks only TLS.
    key_file: str = ""  # Unless the key is in the certificate's file.
    sessions_per_account: Limit = 10
    kept_messages: Limit = 100_000  # For each session, to send again.
    kept_days: Limit = 7  # A session that is away for longer is forgotten.
    logon_deadline_s: Annotated[int, Meta(gt=0, le=60)] = 10

    def __post_init__(self) -> None:
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs certificate_file")

    def tls(self) -> ssl.SSLContext | None:
        if not self.certificate_file:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        # Given no password, OpenSSL would ask the terminal for one.
        context.load_cert_chain(self.certificate_file, self.key_file or None, password="")
        return context
