import signal
from contextlib import contextmanager
from dataclasses import replace
from uuid import uuid4

import pytest

from tapeline.folder import DataFolder
from tests.audit.custody import eventful_custody
from tests.audit.desk import eventful_desk
from tests.audit.perpetuals import PerpetualTrading
from tests.audit.processes import Audit, folder_with
from tests.audit.trading import Trading
from tests.clickhouse_http import HttpClickHouse


@pytest.fixture
def trading(tmp_path):
    return Trading(DataFolder(tmp_path / "data"))


@pytest.fixture
def start_audit(trading):
    started = []

    def start(**options):
        started.append(Audit(trading.folder, **options))
        return started[-1]

    yield start
    for audit in started:
        audit.kill()


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """One audit process for the tests that only ask, in a folder too deep for a socket address."""
    trading = Trading(DataFolder(tmp_path_factory.mktemp("served") / ("deep " * 30)))
    trading.trade(30)
    with _following(trading):
        yield trading


@pytest.fixture(scope="package")
def http(tmp_path_factory):
    server = HttpClickHouse(tmp_path_factory.mktemp("http"))
    yield server
    server.kill()


@pytest.fixture(scope="package")
def on_server(http, tmp_path_factory):
    """Makes a folder with a database of its own."""
    return lambda: folder_with(
        tmp_path_factory.mktemp("remote"), replace(http.server, database=f"t{uuid4().hex}")
    )


@pytest.fixture(scope="package")
def served_remotely(on_server):
    trading = Trading(on_server())
    trading.trade(30)
    with _following(trading):
        yield trading


@pytest.fixture(scope="package", params=["served", "served_remotely"])
def either(request):
    return request.getfixturevalue(request.param)


@contextmanager
def _following(trading):
    audit = Audit(trading.folder)
    try:
        audit.wait_until_caught_up()
        yield
    finally:
        audit.kill()


@pytest.fixture(scope="package")
def perpetuals(tmp_path_factory):
    """Filled by audit processes that were killed between inserts, before and after checkpoints."""
    trading = PerpetualTrading(DataFolder(tmp_path_factory.mktemp("perpetuals")))
    for group_bytes, inserts in [(150_000, 19), (90_000, 20)]:
        killed = Audit(trading.folder, group_bytes, die_after_inserts=inserts)
        _, errors = killed.process.communicate()
        assert killed.process.returncode == -signal.SIGKILL, errors
    with _following(trading):
        yield trading


@pytest.fixture(scope="package")
def desk(tmp_path_factory):
    """Filled by an audit process that was killed between inserts, and then by another."""
    trading = eventful_desk(DataFolder(tmp_path_factory.mktemp("desk")))
    killed = Audit(trading.folder, 60_000, die_after_inserts=25)
    _, errors = killed.process.communicate()
    assert killed.process.returncode == -signal.SIGKILL, errors
    with _following(trading):
        yield trading


@pytest.fixture(scope="package")
def custody(tmp_path_factory):
    trading = eventful_custody(DataFolder(tmp_path_factory.mktemp("custody")))
    with _following(trading):
        yield trading
