import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from schemas.markets import Catalog
from schemas.specs import Asset, Fees, MarketRules, MarketSpec
from tapeline.config import Config, load_config
from tapeline.errors import UserError
from tapeline.listing import DEFAULT_MARKETS, markets_to_list

MARKET = '[[markets]]\nbase = "SOL"\nquote = "USDT"\ntick = 0.001\nlot = 0.01\n'
SOURCE = '{exchange = "binance", symbol = "SOL/USDT", url = "http://127.0.0.1:1"}'
INDEX = f"[indexes.SOLUSDT-PERP]\nsources = [{SOURCE}]\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "markets.toml"

    def load(text):
        path.write_text(text)
        return load_config(path)

    return load


def test_decimals_are_exact_past_what_a_float_holds(load):
    text = MARKET + 'min_notional = 9007199254.740993\nmaker_fee = 0.00029\ntaker_fee = "7e-4"\n'
    rules = MarketRules((Fees(290, 700),), 9007199254_740993, 0, 0, 10_000, 10**5, 10**7, 10**5)
    assert load(text + "[assets.USDT]\nscale = 6").markets == [
        MarketSpec("SOLUSDT", Asset("SOL", 8), Asset("USDT", 6), 1000, 1_000_000, rules)
    ]


def test_what_is_left_out_has_its_default(load):
    assert load("") == Config()
    usual = Config().access.standard
    stated = load("[access.standard]\nkey_weight_per_minute = 7").access.standard
    assert stated == replace(usual, key_weight_per_minute=7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("markets = [", "end of document"),
        ("markets = " + "[" * 5000, "recursion"),
        ("#" * 2**21, "is over 1048576 bytes"),
        ('_env_file = "x"\n' + MARKET, "_env_file: unknown key"),
        (MARKET + "tik = 1", "markets.0.tik: unknown key"),
        (MARKET + "maker_fee = 0.2", "a maker fee from -10% to 10%"),
        (MARKET + "maker_fee = -0.002", "rebate is paid from the taker's fee"),
        (MARKET + "max_quantity = 0.015", "multiple of the lot"),
        (MARKET + "band = true", "markets.0.band: give a whole number"),
        (MARKET + "taker_fee = 1e-7", "taker_fee: 1e-7 has more than 6 decimal places"),
        (MARKET + "min_notional = 1e999999999", "markets.0: min_notional"),
        (MARKET + "min_notional = 1e99", "min_notional_units is out of range"),
        (MARKET.replace("0.001", "nan"), "'nan' is not an unsigned decimal"),
        (MARKET.replace("0.001", "1e-9"), "more than 8 decimal places"),
        (MARKET.replace("0.001", "1e-7"), "tick x lot must be a whole number"),
        (MARKET.replace("SOL", "sol"), "capitals"),
        ("[access]\nproxies = []", "access: Object contains unknown field `proxies`"),
        ('[access]\ntrusted_proxies = ["nginx"]', "access: 'nginx' does not appear to be"),
        ("[access.standard]\nkey_weight_per_minute = 0", "standard.key_weight_per_minute"),
        (MARKET + "max_funding = 0.01", "max_funding: only a perpetual has this"),
        (MARKET + "perpetual = true\nmargin_tiers = []", "from 1 to 32 margin tiers"),
        (MARKET + 'perpetual = true\nphase = "auction"', "a perpetual has no auction"),
        (INDEX + "min_sources = 2", "indexes.SOLUSDT-PERP: min_sources is more than there are"),
        (INDEX + "max_deviation = 0", "max_deviation must be above 0"),
        (INDEX.replace("-PERP", ""), "indexes.SOLUSDT: name a perpetual"),
        (INDEX.replace(SOURCE, f"{SOURCE}, {SOURCE}"), "a source is there twice"),
        (INDEX.replace("//", "//me:secret@"), "sources.0.url"),
        ("[surveillance]\nwindow_s = 0", "surveillance: Expected `int` >= 1 - at `$.window_s`"),
        ("[surveillance]\nwindow = 1", "surveillance: Object contains unknown field `window`"),
        (MARKET + MARKET, "markets.1: SOLUSDT is there twice"),
        (MARKET + "[assets.USTD]\nscale = 6", "no market has 'USTD'"),
        (MARKET + "[assets.USDT]\nscale = 19", "assets.USDT.scale"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_file_names_its_cause(load, text, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        load(text)


@given(
    st.sampled_from(["tick", "min_notional", "maker_fee"]),
    st.decimals().map(str) | st.floats().map(str) | st.text('0123456789e-+._"[]{}nf'),
)
def test_any_value_is_taken_or_refused_in_one_line(load, key, value):
    try:
        [spec] = load(re.sub(f"{key} = .*\n", "", MARKET) + f"{key} = {value}").markets
    except UserError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert spec.symbol == "SOLUSDT"


def test_an_assets_scale_cannot_change(load):
    catalog = Catalog()
    catalog.add(DEFAULT_MARKETS[0])
    with pytest.raises(UserError, match=r"USDT differs .* its scale is 6, but .* with 8"):
        markets_to_list(catalog, load(MARKET + "[assets.USDT]\nscale = 6").markets)
