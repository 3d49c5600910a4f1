"""Who may open a socket: the limits on connections, and the refusal while recovering."""

import resource
from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.exceptions import HTTPException

from api.access import Access, subscriber
from api.allowances import HANDSHAKES_PER_MINUTE, Allowance
from api.sites import CROSS_SITE, UNKNOWN_HOST, is_cross_site, is_known_host, name_in

MAX_CONNECTIONS = 50_000  # With those of HTTP.
MAX_CONNECTIONS_PER_ADDRESS = 300
LOOPBACK = ("127.0.0.1", "::1", "::ffff:127.0.0.1")  # These have no limit of their own.
_SPARE_FILES = 200  # A gateway that cannot open its next log segment takes no orders.


class HandshakeError(Exception):
    """The URL cannot be served. The arguments are an HTTP status and a text."""


def raise_file_limit() -> None:
    """The usual soft limit, 1,024, would be the limit on connections."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def max_connections() -> int:
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(MAX_CONNECTIONS, files - _SPARE_FILES)


class Door:
    def __init__(
        self,
        access: Access,
        is_ready: Callable[[], bool],
        when_current: Callable[[Callable[[bool], None]], None] = lambda go_on: go_on(True),
        *,
        is_private: bool = False,
    ) -> None:
        self.when_current = when_current  # A URL may name what another gateway has just made.
        self._access = access
        self._is_private = is_private  # A sandbox on loopback.
        self._is_ready = is_ready
        self._max_connections = max_connections()
        self._open_by_address: Counter[str] = Counter()
        self._handshakes = Allowance(HANDSHAKES_PER_MINUTE, "handshakes from one address")
        self.open_count = self.slow_count = 0

    def check(self, peer: str, forwarded_for: str, connection_count: int) -> str:
        """The address of a client that may enter. Any other raises `HandshakeError`."""
        if not self._is_ready():  # Recovery replays old events, which must not pass for news.
            raise HandshakeError(503, "The exchange is not ready.\n")
        if connection_count > self._max_connections:
            raise HandshakeError(503, f"The limit is {self._max_connections} connections.\n")
        address = self._access.caller(peer, forwarded_for).address
        most = MAX_CONNECTIONS_PER_ADDRESS
        if address in LOOPBACK:
            return address
        try:
            self._handshakes.charge(subscriber(address))
        except HTTPException as error:
            raise HandshakeError(429, f"{error.detail.capitalize()}.\n") from None
        if self._open_by_address[subscriber(address)] >= most:
            raise HandshakeError(429, f"The limit is {most} connections from one address.\n")
        return address

    def check_site(self, host: str, origin: str, fetch_site: str) -> None:
        """Browsers let any page open a socket to any host, but say which page it is.

        websocket-client names the host that it dialled, which a proxy may have taken out of `Host`.
        """
        names = self._access.settings.host_names
        if name_in(origin.partition("://")[2]) in names:
            return
        if is_cross_site(host, origin, fetch_site):
            raise HandshakeError(403, f"{CROSS_SITE.capitalize()}.\n")
        if self._is_private and origin and not is_known_host(host, names):
            raise HandshakeError(403, f"{UNKNOWN_HOST.capitalize()}.\n")

    def enter(self, address: str) -> None:
        self._open_by_address[subscriber(address)] += 1
        self.open_count += 1

    def leave(self, address: str) -> None:
        counts, counted_as = self._open_by_address, subscriber(address)
        self.open_count -= 1
        counts[counted_as] -= 1
        if not counts[counted_as]:
            del counts[counted_as]

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("tapeline_sockets", "Open, WebSocket or FIX", self.open_count)
        yield GaugeMetricFamily("tapeline_max_sockets", "The most allowed", self._max_connections)
        yield CounterMetricFamily("tapeline_slow_sockets", "Closed as too slow", self.slow_count)
