import pytest

from tests.chains.custodian import Custodian
from tests.chains.proxy import Proxy


@pytest.fixture(scope="package")
def nodes(anvil, litecoind):
    """Its scope keeps this folder's tests on one worker, with one pair of nodes."""
    return {"evm": anvil, "utxo": litecoind}


@pytest.fixture(params=["evm", "utxo"])
def world(request, nodes):
    return nodes[request.param]


@pytest.fixture
def ours(world):
    return Custodian(world)


@pytest.fixture
def proxy(world):
    with Proxy(world) as running:
        yield running
