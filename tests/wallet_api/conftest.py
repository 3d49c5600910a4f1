from contextlib import closing

import pytest

from tests.running import Running, eventually
from tests.wallet_api.paper_chain import PaperChain


@pytest.fixture(scope="package")
def exchange(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("wallet") / "data") as running:
        eventually(lambda: running.get("/api/v3/trades?symbol=BTCUSDT")[0] == 200)  # History is up.
        yield running
        assert "Traceback" not in running.output


@pytest.fixture(scope="package", autouse=True)
def chain(exchange):
    with closing(PaperChain(exchange)) as paper:
        yield paper


@pytest.fixture
def new_customer(exchange):
    """Makes a ccxt client whose key can withdraw. Its `owner` is the account."""

    def make(**funds):
        owner = exchange.key(exchange.account(**funds), permissions=["read", "withdraw"])
        client = exchange.ccxt(owner)
        client.owner = owner
        return client

    return make


@pytest.fixture
def alice(new_customer):
    return new_customer(ETH=100, USDT=100)
