"""`tapeline serve`: claims a data folder and a port, and runs the exchange's processes on them."""

import os
import socket
from collections.abc import Callable

from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import check_identity, establish_identity
from tapeline.lock import lock_folder
from tapeline.logs import log_as
from tapeline.plan import Config, Plan, Play, Traders
from tapeline.roles import ROLES
from tapeline.supervisor import Child, Supervisor

_BACKLOG = 4096


def serve(
    folder: DataFolder,
    host: str,
    port: int,
    *,
    sandbox: bool,
    config: Config,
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
        plan = Plan(str(folder.root.absolute()), listener.fileno(), sandbox, config, demo)
        own = {"gateway": [listener.fileno()]}
        children = [
            Child(
                name, [lock.shared_descriptor, *own.get(name, ())], role.is_vital, role.max_delay_s
            )
            for name, role in ROLES.items()
            if role.is_served(plan)
        ]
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
