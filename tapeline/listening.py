"""Ports to listen on, and the addresses of others'."""

import logging
import os
import re
import socket
from ipaddress import ip_address

from api.fix.settings import FixSettings
from tapeline.errors import UserError

_BACKLOG = 4096

logger = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError) as error:
        raise UserError(f"cannot listen on {host!r}: {error}") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(f"cannot listen on {host} port {port}: {cause}") from None


def listen_for_fix(host: str, port: int, settings: FixSettings) -> socket.socket:
    try:
        tls = settings.tls()
    except OSError as error:
        files = " and ".join(filter(None, (settings.certificate_file, settings.key_file)))
        raise UserError(f"cannot load a certificate and its key from {files}: {error}") from None
    listener = listen(host, port)
    logger.info("FIX on port %d, %s TLS", listener.getsockname()[1], "with" if tls else "without")
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def parse_addresses(option: str, text: str) -> tuple[str, ...]:
    for address in (addresses := tuple(text.split(","))):
        found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", address)
        if not found or not 0 < int(found[1]) < 1 << 16:
            raise UserError(f"{option} is HOST:PORT, or several with commas between: not {text!r}")
    return addresses


def is_loopback(address: str) -> bool:
    """Of a `HOST:PORT`. No name is looked up, since it might mean something else later."""
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
