"""Each table runs twice: unbroken, and with a restart from snapshots before every batch."""

import pytest

from tests.engine.custody.scenario import CustodyScenario
from tests.engine.scenario import run_scenario
from tests.engine.scenario_text import SCENARIOS, read_folder, read_scenarios

[OPENING] = read_scenarios(SCENARIOS / "custody/opening.txt").values()
TABLES = read_folder("custody")


@pytest.mark.parametrize("crashes", [False, True], ids=["unbroken", "crashing"])
@pytest.mark.parametrize("title", TABLES)
def test_table(title, crashes):
    run_scenario(OPENING + TABLES[title], CustodyScenario(crashes))
