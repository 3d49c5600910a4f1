"""A client of a running exchange's admin API."""

import os
import pwd
import re
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlsplit

from msgspec import DecodeError, Struct, convert, json

from api.keys import OPERATOR_HEADER, admin_token, link_ticket
from monitoring.clock import now_us
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import read_master_key
from tapeline.lock import running_url

TOKEN_VARIABLE = "TAPELINE_TOKEN"
_TIMEOUT_S = 30


class InDoubtError(UserError):
    """The call may have been carried out."""


class NewAccount(Struct):
    account: int
    api_key: str
    secret: str


class _Failure(Struct):
    error: str


class AdminClient:
    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._headers = {"Authorization": f"Bearer {token}", OPERATOR_HEADER: quote(local_user())}

    @classmethod
    def as_owner(cls, folder: DataFolder, url: str) -> Self:
        return cls(url, admin_token(read_master_key(folder)))

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        timeout_s: int = _TIMEOUT_S,
        key: str = "",
    ) -> Any:
        """The answer's JSON. `path` follows `/admin/v1`, and `key` is an idempotency key."""
        headers = self._headers | ({"Idempotency-Key": quote(key, errors="replace")} if key else {})
        url = urlsplit(self._url)
        target = f"{url.path.rstrip('/')}/admin/v1{path}"
        # Not urllib, which would hand the token to any proxy that the environment names.
        open_to = HTTPSConnection if url.scheme == "https" else HTTPConnection
        try:
            with closing(open_to(url.netloc, timeout=timeout_s)) as connection:
                content = None if body is None else json.encode(body)
                connection.request(method, target, content, headers)
                response = connection.getresponse()
                answer = response.read()
        except UnicodeError:
            raise UserError("an argument is not valid text") from None
        except (OSError, HTTPException) as error:
            raise InDoubtError(f"the exchange at {self._url} did not answer: {error}") from None
        failure = InDoubtError if response.status >= 500 else UserError
        try:
            if response.status == 200:
                return json.decode(answer)
            raise failure(json.decode(answer, type=_Failure).error)
        except DecodeError:
            raise failure(f"{self._url} answered {response.status}, not as Tapeline") from None


def owner_link(folder: DataFolder, url: str) -> str:
    """No server or proxy is sent what follows the `#`, and once used it is worth nothing."""
    return f"{url}/console/#/enter/{link_ticket(read_master_key(folder), now_us())}"


def local_user() -> str:
    """By user id, since anyone can set `$USER`."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def connect(data: Path | None, url: str | None) -> AdminClient:
    if data is not None and url is None:
        return AdminClient.as_owner(DataFolder(data), running_url(DataFolder(data)))
    if data is not None or url is None:
        raise UserError(f"give either --data DIR, or --url URL with a token in {TOKEN_VARIABLE}")
    if not _keeps_secrets(url):
        raise UserError("--url must be https://HOST, or else http:// to a loopback address")
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch("[0-9a-z.-]+", token):
        raise UserError(f"{TOKEN_VARIABLE} must hold a token from `tapeline operator create`")
    return AdminClient(url, token)


def _keeps_secrets(url: str) -> bool:
    try:
        parts = urlsplit(url)
        if not parts.hostname or "@" in parts.netloc:
            return False
        if parts.scheme != "http":
            return parts.scheme == "https"
        return parts.hostname == "localhost" or ip_address(parts.hostname).is_loopback
    except ValueError:
        return False


def create_account(folder: DataFolder, url: str, funds: dict[str, str], tier: str) -> NewAccount:
    client = AdminClient.as_owner(folder, url)
    return convert(client.call("POST", "/accounts", {"fund": funds, "tier": tier}), NewAccount)
