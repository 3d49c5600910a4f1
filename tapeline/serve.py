"""`tapeline serve`: claims a data folder and a port, and runs the exchange's processes on them."""

import os
import socket
from collections.abc import Callable

from api.access import AccessSettings
from connectors.index_feed.records import IndexRule
from engine.surveillance.specs import Thresholds
from flows.channel import Channel
from schemas.specs import MarketSpec
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import check_identity, establish_identity
from tapeline.lock import lock_folder
from tapeline.logs import log_as
from tapeline.plan import AUDIT_INTERVAL_S, Plan, Play, Traders
from tapeline.supervisor import Child, Supervisor

_BACKLOG = 4096
_DEFAULT_ACCESS = AccessSettings()
_DEFAULT_THRESHOLDS = Thresholds()


def serve(
    folder: DataFolder,
    host: str,
    port: int,
    *,
    sandbox: bool,
    markets: list[MarketSpec] | None,
    access: AccessSettings = _DEFAULT_ACCESS,
    indexes: tuple[IndexRule, ...] = (),
    audit_interval_s: int = AUDIT_INTERVAL_S,
    surveillance: Thresholds = _DEFAULT_THRESHOLDS,
    demo: Traders | Play | None = None,
    on_ready: Callable[[str], None],
) -> None:
    """Run until stopped. `on_ready` is given the address once orders are first taken."""
    log_as("serve")
    supervisor = Supervisor()
    check_identity(folder, sandbox=sandbox)
    # The supervisor keeps the port, so connections wait while a gateway is started again.
    with lock_folder(folder) as lock, _listen(host, port) as listener:
        establish_identity(folder, sandbox=sandbox)
        lock.publish_url(url := _url_of(listener))
        root, risk, feed = str(folder.root.absolute()), Channel.open(), Channel.open()
        reconciler = Channel.open()
        settings = sandbox, markets, access, indexes, audit_interval_s
        plan = Plan(root, listener.fileno(), risk, feed, reconciler, *settings, demo, surveillance)
        gateway_ends = [channel.gateway_end for channel in (risk, feed, reconciler)]
        # They stop in this order, so each finishes what the one before it began.
        children = [
            Child("reconciler", [lock.shared_descriptor, reconciler.worker_end], is_vital=False),
            Child("gateway", [lock.shared_descriptor, listener.fileno(), *gateway_ends]),
            Child("core", [lock.shared_descriptor]),
            Child("risk", [lock.shared_descriptor, risk.worker_end], is_vital=False),
            Child("market-data", [lock.shared_descriptor], is_vital=False),
            Child("audit", [lock.shared_descriptor], is_vital=False, max_delay_s=15),
        ]
        if indexes:
            children.append(Child("feed", [feed.worker_end], is_vital=False))
        supervisor.run(plan, children, lambda: on_ready(url))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError) as error:
        raise UserError(f"cannot listen on {host!r}: {error}") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(f"cannot listen on {host} port {port}: {cause}") from None


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
