"""The recorded flow under other settings, against desks that really had those settings."""

import json
from decimal import Decimal

import pytest

from engine.desk.exposure import SOURCES
from schemas.codes import Side
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.replay.command import Inquiry, replay
from tests.audit.desk import MARKET, USD, DeskTrading, eventful_desk
from tests.audit.trading import Trading
from tests.running import output_of


def record(path, **settings):
    desk = DeskTrading(DataFolder(path), **settings)
    desk.rally(40)
    desk.order(1, Side.SELL, 4000)  # Partly to the house, and partly to the venue.
    desk.quote(1.02)
    return desk


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return record(tmp_path_factory.mktemp("rally"))


@pytest.fixture
def what_if(capsys):
    def figures(trading, *alternatives, until=None):
        inquiry = Inquiry(until, what_ifs=alternatives)
        replay(str(trading.folder.root), None, "csv", 1, True, inquiry)
        columns = json.loads(capsys.readouterr().out)["what_if"]
        return {name: {k: Decimal(v) for k, v in each.items()} for name, each in columns.items()}

    return figures


@pytest.mark.parametrize("until", [None, "2023-11-14T22:14:45"])
def test_the_recorded_settings_give_back_the_recorded_result(desk, what_if, until):
    figures = what_if(desk, "hedge_from=50000", until=until)
    assert figures["recorded"] == figures["unchanged"] == figures["hedge_from=50000"]
    assert [name for name, amount in figures["recorded"].items() if not amount] == [
        "unfilled_volume"
    ]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("hedge_ratio=80%", {"hedge_ratio_ppm": 800_000}),
        ("hedge_from=120,000,normal_limit=30000", {"hedge_from": 120_000, "normal_limit": 30_000}),
        ("mode=BETTING_MODE, hourly_loss=100", {"mode": "BETTING_MODE", "hourly_loss": 100}),
        ("mode=HL_MODE", {"mode": "HL_MODE"}),
    ],
)
def test_an_alternative_gives_what_a_desk_with_its_settings_made(
    desk, what_if, tmp_path, name, settings
):
    figures, other = what_if(desk, name), record(tmp_path, **settings)
    assert figures[name] == what_if(other, name)["recorded"] != figures["recorded"]
    for source in SOURCES:
        assert figures[name][source] * USD == other.watchlist.exposure.source_units(source, MARKET)


def test_peak_exposure_is_at_the_mark_and_before_the_hedge(what_if, tmp_path):
    desk = DeskTrading(DataFolder(tmp_path), mode="BETTING_MODE", betting_limit=100_000)
    desk.quote()
    desk.order(1, Side.BUY, 1600)
    desk.quote(1.05)
    top = Decimal(desk.view.futures.contracts[MARKET].mark_ticks) / 10
    desk.order(1, Side.SELL, 1600)
    desk.quote(1.05)
    figures = what_if(desk, "betting_limit=10000")
    peaks = {name: (each["peak_exposure"], each["peak_unhedged"]) for name, each in figures.items()}
    assert peaks["recorded"] == (Decimal("1.6") * top, Decimal("1.6") * 50_002)
    assert peaks["betting_limit=10000"] == (0, 0)


def test_flow_that_a_desk_could_not_have_taken_is_shown(what_if, tmp_path):
    desk = DeskTrading(DataFolder(tmp_path))
    desk.price_ticks = 50_000
    desk.quote()
    desk.order(1, Side.BUY, 1)  # Too small for the venue.
    figures = what_if(desk, "mode=HL_MODE")
    assert [each["unfilled_volume"] for each in figures.values()] == [0, 0, Decimal("5.002")]


def test_a_troubled_venue_and_a_liquidation_leave_the_flow_whole(what_if, tmp_path):
    desk = eventful_desk(DataFolder(tmp_path))
    recorded, unchanged, _ = what_if(desk, "mode=HL_MODE").values()
    assert unchanged["unfilled_volume"] == 0
    volumes = [each["internal_volume"] + each["routed_volume"] for each in (recorded, unchanged)]
    assert volumes[1] == pytest.approx(volumes[0], rel=Decimal("0.01"))  # Prices differ a little.


def test_the_command_prints_a_column_for_each(desk):
    options = "--what-if", "mode=HL_MODE", "--what-if", "hedge_from=60000,normal_limit=9000"
    lines = output_of("replay", desk.folder.root, *options).partition("\n\n")[2].splitlines()
    assert lines[1].split() == ["recorded", "unchanged", "mode=HL_MODE", "normal_limit=9000"]
    profit = f"{Decimal(desk.watchlist.exposure.profit_units()) / USD:,.2f}"
    assert lines[7].split()[:3] == ["Profit", profit, profit]


@pytest.mark.parametrize(
    ("alternatives", "cause"),
    [
        (["hedge_ratio_ppm=1"], "'hedge_ratio_ppm'; the settings are mode, "),
        (["mode"], "SETTING=VALUE"),
        (["hedge_from=60000,hedge_from=70000"], "is there twice"),
        (["hedge_ratio=80"], "hedge_ratio: it must be from 0.1 to 0.9"),
        (["hedge_from=1"], "from 50000 to"),
        (["hedge_ratio=90%"], "top_hedge_ratio must not be below"),
        (["mode=HL_MODE"] * 17, "at most 16"),
    ],
)
def test_a_bad_alternative_is_refused_with_its_cause(desk, what_if, alternatives, cause):
    with pytest.raises(UserError, match=cause):
        what_if(desk, *alternatives)


def test_a_log_with_no_desk_is_refused(what_if, tmp_path):
    with pytest.raises(UserError, match="needs a dealer market"):
        what_if(Trading(DataFolder(tmp_path)), "mode=HL_MODE")
