"""An address is `host:port`, or the absolute path of a Unix socket for this user alone."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit


def listen(address: str) -> socket.socket:
    if not address.startswith("/"):
        host, port = host_and_port(address)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    path, listener = Path(address), socket.socket(socket.AF_UNIX)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.is_socket():  # Left by a process that was killed.
        path.unlink()
    with shortened(path) as short:
        listener.bind(short)
    path.chmod(0o600)
    listener.listen()
    return listener


def host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.port is None or parts.netloc != address or "@" in address:
        raise ValueError(f"{address!r} is neither host:port nor the absolute path of a socket")
    return parts.hostname, parts.port


@contextmanager
def shortened(path: Path) -> Iterator[str]:
    """An address holds about 100 bytes, so it goes through a descriptor of the folder."""
    descriptor = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{path.name}"
    finally:
        os.close(descriptor)
