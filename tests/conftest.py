"""Settings for every test: the build must be fresh, and nothing may leave this machine."""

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

# These start first, so that no worker is left with a long job while the others have finished.
SLOWEST_FOLDERS = (
    "deployment",
    "console",
    "wallet",
    "venue",
    "program",
    "sandbox",
    "audit",
    "workers",
    "api",
    "market",
)


def pytest_addoption(parser):
    parser.addoption(
        "--interpreted", action="store_true", help="run engine/ and schemas/ from source"
    )


def pytest_configure(config):
    if config.getoption("--interpreted"):
        assert "schemas" not in sys.modules
        sys.path_hooks.insert(0, _source_only_finder)
    check_build()
    from schemas import rows

    assert rows.__file__.endswith(".py") == config.getoption("--interpreted")
    sys.addaudithook(refuse_other_hosts)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole file, or all the files that share a fixture of their folder."""
    sharing = {item.path for item in items if _uses_a_fixture_of_its_folder(item)}
    for item in items:
        group = item.path.parent if item.path in sharing else item.path
        item.add_marker(pytest.mark.xdist_group(str(group.relative_to(ROOT / "tests"))))
    rank = {folder: place for place, folder in enumerate(SLOWEST_FOLDERS)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, len(rank)))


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
