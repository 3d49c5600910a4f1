"""Ann loses on purpose to her friend Bob, in a book that nobody else trades in."""

from decimal import Decimal

import pytest

from schemas.codes import House, Wallet
from tapeline.demo.markets import DEMO_MARKETS
from tapeline.listing import DEFAULT_MARKETS
from tests.engine.perpetuals.scenario import PerpetualScenario
from tests.engine.scenario import run_scenario
from tests.engine.scenario_text import read_scenarios

OPENING = """
asset    BTC   0
asset    USDT  4
market   BTC/USDT  tick=0.01  lot=1  band={band:%}  tiers=50000:{leverage}x:{maintenance:%}
index    100
trader   bob  100000
insure   bob  10000
trader   ann  {margin}  {leverage}x

== The plot
"""
PLOTS = {
    "he bids at the band's edge for her liquidation": """
open     ann  bob  100 @ 100
index    {failing}
buy      bob  b1  limit  100 @ {failing_edge}  -> new
risk
""",
    "he fills her bid once the mark has left it behind": """
buy      ann  a1  limit  100 @ 100  -> new
index    {behind}
sell     bob  b1  limit  100 @ 100  -> filled
buy      bob  b2  limit  100 @ {behind_edge}  -> new
risk
""",
}


class Plot(PerpetualScenario):
    def expect_no_more_trades(self):
        """They differ with the terms. The referee checks each."""


def paid_by_the_fund(plot, rules, path):
    tier, cent = rules.perpetual.tiers[0], Decimal("0.01")
    band, maintenance = (Decimal(ppm) / 10**6 for ppm in (rules.band_ppm, tier.maintenance_ppm))
    margin = Decimal(10_000) / tier.max_leverage
    marks = {"failing": (100 - margin / 100) / (1 - maintenance) - cent, "behind": 100 / (1 + band)}
    marks |= {f"{name}_edge": mark * (1 - band) + cent for name, mark in marks.items()}
    prices = {name: price.quantize(cent, "ROUND_UP") for name, price in marks.items()}
    terms = {"band": band, "maintenance": maintenance, "leverage": tier.max_leverage}
    path.write_text((OPENING + plot).format(margin=margin, **terms, **prices))
    [lines] = read_scenarios(path).values()
    run_scenario(lines, scenario := Plot())
    asset = scenario.rows.assets["USDT"].id
    fund = scenario.pipeline.view.balances.find(House.INSURANCE, asset, Wallet.FUTURES)
    return 10_000 - Decimal(fund.available_units) / 10**4


@pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)
def test_what_drains_the_fund_at_100x_gets_nothing_by_default(plot, tmp_path):
    assert paid_by_the_fund(plot, DEMO_MARKETS[-1].rules, tmp_path / "plot.txt") > 900
    assert paid_by_the_fund(plot, DEFAULT_MARKETS[-1].rules, tmp_path / "plot.txt") <= 0
