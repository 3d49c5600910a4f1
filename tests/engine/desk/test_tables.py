"""Each table runs twice: unbroken, and with a restart from snapshots before every batch."""

import re
from decimal import Decimal

import pytest

from api.admin.desk_settings import shown_settings
from schemas.desk_notes import DeskSettings
from tapeline.compiled import ROOT
from tests.engine.desk.scenario import DeskScenario
from tests.engine.scenario import run_scenario
from tests.engine.scenario_text import SCENARIOS, read_folder, read_scenarios

[OPENING] = read_scenarios(SCENARIOS / "desk/opening.txt").values()
TABLES = read_folder("desk")


@pytest.mark.parametrize("crashes", [False, True], ids=["unbroken", "crashing"])
@pytest.mark.parametrize("title", TABLES)
def test_table(title, crashes):
    run_scenario(OPENING + TABLES[title], DeskScenario(crashes))


def test_the_docs_give_each_setting_with_its_bounds():
    rows = (ROOT / "docs/desk.md").read_text().partition("## Settings")[2].splitlines()
    for each in shown_settings(DeskSettings(), "USDT")[1:]:
        [row] = [row for row in rows if row.startswith(f"| `{each.name}`")]
        form = ".2%" if each.unit == "ratio" else ","
        cells = [format(Decimal(n), form) for n in (each.default, each.least, each.most)]
        assert row.endswith(re.sub(r"(\.00|0)%", "%", "| {} | {} | {} |".format(*cells)))


def test_the_example_in_the_docs(tmp_path):
    path = tmp_path / "example.txt"
    path.write_text((ROOT / "docs/desk.md").read_text().split("```")[1].removeprefix("text"))
    [lines] = read_scenarios(path).values()
    run_scenario(OPENING + lines, DeskScenario())
