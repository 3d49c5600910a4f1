"""Settings for every test: the build must be fresh, and nothing may leave this machine."""

import gc
import os
import sys
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path

import pytest
from hypothesis import settings

from tapeline.compiled import ROOT, check_build
from tests.api.clients import aimed
from tests.loopback import refuse_other_hosts

pytest_plugins = ["tests.brokers", "tests.chains.nodes"]

settings.register_profile("tapeline", derandomize=True, deadline=None, database=None)
settings.load_profile("tapeline")

MEMORY, ROOM_BYTES = "/dev/shm", 8 << 30
# These start first, so that no worker is left with a long job while the others have finished.
# A folder's name is its files that share a fixture, and with a slash it is the rest of them.
SLOWEST = """
    audit console deployment/test_faults.py venue sandbox wallet/test_served.py
    deployment/ program/ wallet/ audit/ console/ sandbox/ simulation/ engine/test_model.py
    test_docs.py replay/ admin/ workers/ api fix fapi monitoring/
""".split()  # noqa: SIM905


def pytest_addoption(parser):
    parser.addoption(
        "--interpreted", action="store_true", help="run engine/ and schemas/ from source"
    )


def pytest_configure(config):
    gc.disable()  # Until the tests are collected. What they import is large, and stays.
    if config.getoption("--interpreted"):
        assert "schemas" not in sys.modules
        sys.path_hooks.insert(0, _source_only_finder)
    check_build()
    _keep_folders_in_memory()
    from schemas import rows

    assert rows.__file__.endswith(".py") == config.getoption("--interpreted")
    sys.addaudithook(refuse_other_hosts)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole file, or all the files that share a fixture of their folder."""
    sharing = {item.path for item in items if _uses_a_fixture_of_its_folder(item)}
    ranks = {}
    for item in items:
        path = item.path.parent if item.path in sharing else item.path
        item.add_marker(pytest.mark.xdist_group(group := str(path.relative_to(ROOT / "tests"))))
        names = [name for name in (group, f"{item.path.parent.name}/") if name in SLOWEST]
        ranks[item] = SLOWEST.index(names[0]) if names else len(SLOWEST)
    items.sort(key=ranks.get)


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


def _keep_folders_in_memory():
    """An exchange syncs at every step, which on a disk is much of what a test costs."""
    room = os.statvfs(MEMORY)
    if room.f_bavail * room.f_frsize > ROOM_BYTES and not room.f_flag & os.ST_NOEXEC:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)


def _uses_a_fixture_of_its_folder(item):
    fixtures = item._fixtureinfo.name2fixturedefs.values()
    return any(definitions[-1].scope == "package" for definitions in fixtures)


def _source_only_finder(folder):
    if not any(Path(folder).is_relative_to(ROOT / core) for core in ("engine", "schemas")):
        raise ImportError
    return FileFinder(folder, (SourceFileLoader, SOURCE_SUFFIXES))


@pytest.fixture(scope="session")
def real_data():
    """The folder of captured order flow, which its licence keeps out of this repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data, with the Bitstamp capture, is absent")
    return folder


@pytest.fixture
def client(exchange, market):
    """python-binance, which holds its URLs in constants and calls out as it is made."""
    from binance import Client

    made = aimed(Client, exchange.url)(market.account.api_key, market.account.secret)
    yield made
    made.close_connection()
