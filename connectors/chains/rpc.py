"""What both connectors' JSON-RPC clients share: errors that never hold the URL's secrets."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final
from urllib.parse import unquote, urlsplit

import msgspec
import requests
from msgspec import Struct

from connectors.chains.chain import NodeUnavailable

_MAX_MESSAGE_LENGTH: Final = 120
_MIN_SECRET_LENGTH: Final = 6
# These write URLs, and a provider's key is part of its URL.
_TALKATIVE: Final = (
    "urllib3.connection",
    "urllib3.connectionpool",
    "web3._utils.http_session_manager.HTTPSessionManager",
    "web3.providers.HTTPProvider",
)


class Fault(Struct):
    code: int
    message: str


class Refused(NodeUnavailable):
    """The node answered with an error. Callers catch those that they can make sense of."""

    def __init__(self, method: str, code: int, reason: str) -> None:
        super().__init__(f"the node refused {method}: {reason}")
        self.code = code
        self.reason = reason


class Reorganised(NodeUnavailable):
    def __init__(self) -> None:
        super().__init__("the chain changed while it was being read")


class Endpoint:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_http = False
        if not is_http:
            raise ValueError("a node's URL must be http:// or https://, then a host")
        values = [pair.rpartition("=")[2] for pair in parts.query.split("&")]
        pieces = [parts.password or "", *parts.path.split("/"), *values]
        secrets = [piece for piece in pieces if len(piece) >= _MIN_SECRET_LENGTH]
        self._secrets = [*secrets, *map(unquote, secrets)]
        for name in _TALKATIVE:
            logging.getLogger(name).disabled = True

    def refusal(self, method: str, fault: Fault) -> Refused:
        reason = fault.message
        for secret in self._secrets:
            reason = reason.replace(secret, "***")
        reason = "".join(filter(str.isprintable, reason[:_MAX_MESSAGE_LENGTH]))
        return Refused(method, fault.code, reason)


@contextmanager
def answering(method: str) -> Iterator[None]:
    """The libraries' own errors quote the URL, so none is passed on, even as a cause."""
    try:
        yield
    except requests.HTTPError as error:
        raise NodeUnavailable(f"{method} got HTTP {error.response.status_code}") from None
    except requests.RequestException as error:
        raise NodeUnavailable(f"no answer to {method} ({type(error).__name__})") from None
    except (ValueError, msgspec.DecodeError):
        raise NodeUnavailable(f"the answer to {method} is malformed") from None
