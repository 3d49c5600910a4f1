"""Each table runs twice: unbroken, and with a restart from snapshots before every batch."""

from pathlib import Path

import pytest

from tests.engine.custody.scenario import CustodyScenario
from tests.engine.scenario import run_scenario
from tests.engine.scenario_text import read_scenarios

FOLDER = Path(__file__).parents[1] / "scenarios/custody"
[OPENING] = read_scenarios(FOLDER / "opening.txt").values()
TABLES = {
    f"{path.stem}: {title}": lines
    for path in sorted(FOLDER.glob("*.txt"))
    if path.stem != "opening"
    for title, lines in read_scenarios(path).items()
}


@pytest.mark.parametrize("crashes", [False, True], ids=["unbroken", "crashing"])
@pytest.mark.parametrize("title", TABLES)
def test_table(title, crashes):
    run_scenario(OPENING + TABLES[title], CustodyScenario(crashes))
