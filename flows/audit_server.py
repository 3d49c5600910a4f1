"""The audit flow on a ClickHouse server, which may be away, or be filled by another process."""

import logging
import re
import time
from collections.abc import Callable
from contextlib import closing

from clickhouse_connect.driver.exceptions import ClickHouseError

from flows.audit import fill_tables
from sinks.clickhouse.protocol import one_line
from sinks.clickhouse.remote import ClickHouseServer
from sinks.clickhouse.remote_store import RemoteProgress, RemoteStore, connect_writer, stored_on
from streams.broker import BrokerUnreachable
from streams.log import Log

_RETRY_INTERVAL_S = 1

logger = logging.getLogger(__name__)


def fill_server(
    commands: Log, events: Log, server: ClickHouseServer, *, stop: Callable[[], bool]
) -> None:
    """Follow until `stop()` is true. After any failure, the tables say again where to resume."""
    last_cause = ""
    while not stop():
        try:
            with (
                closing(connect_writer(server)) as client,
                closing(RemoteStore(client, commands, server.database)) as store,
            ):
                fill_tables(events, store, RemoteProgress(client), follow=True, stop=stop)
        except (ClickHouseError, BrokerUnreachable) as error:
            if (cause := one_line(re.sub(r"url: \S+", "", str(error)))[:400]) != last_cause:
                logger.warning("waiting to fill ClickHouse: %s", last_cause := cause)
            _stand_by(server, stop)


def _stand_by(server: ClickHouseServer, stop: Callable[[], bool]) -> None:
    """Pause, and for as long as another process is filling the tables."""
    now = stored_on(server)
    while not stop():
        time.sleep(_RETRY_INTERVAL_S)
        before, now = now, stored_on(server)
        if now == before or before is None:
            return
