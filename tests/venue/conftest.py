import pytest

from schemas.desk_notes import VenueBalance
from tests.running import Running, eventually
from tests.venue.pair import Desk, Venue, futures_trader
from tests.venue.proxy import Proxy


@pytest.fixture(scope="package")
def venue(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("venue") / "data") as running:
        yield Venue(running)


@pytest.fixture(scope="package")
def proxy(venue):
    with Proxy(venue.running.url) as started:
        yield started


@pytest.fixture(scope="package")
def desk(venue, proxy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    with Running(folder / "data", "--config", venue.write_config(folder, proxy.url)) as running:
        made = Desk(running)
        running.admin("POST", "/desk/reserve", {"amount": "500000"})
        eventually(lambda: len({balance.house for balance in made.notes(VenueBalance)}) == 2)
        yield made
        assert "Traceback" not in running.output


@pytest.fixture
def user(desk, venue, proxy):
    """A new customer, with all orders routed, the market at 50,000, and no faults left over."""
    proxy.mend()
    desk.configure(mode="HL_MODE", venue_order_lasts_ms=20_000)
    venue.quote(50_000)
    desk.wait_for_quote(50_000)
    yield futures_trader(desk.running, 200_000)
    proxy.mend()
