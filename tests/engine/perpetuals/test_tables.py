"""Each table runs twice: unbroken, and with a restart from snapshots before every batch."""

import pytest

from tapeline.compiled import ROOT
from tests.engine.perpetuals.scenario import PerpetualScenario
from tests.engine.scenario import run_scenario
from tests.engine.scenario_text import read_folder, read_scenarios

TABLES = {}
for title, lines in read_folder("perpetuals").items():
    for mode in ["isolated", "cross"] if any("MODE" in each.text for each in lines) else [""]:
        in_mode = [line._replace(text=line.text.replace("MODE", mode)) for line in lines]
        TABLES[f"{title} {mode}".strip()] = in_mode


@pytest.mark.parametrize("crashes", [False, True], ids=["unbroken", "crashing"])
@pytest.mark.parametrize("title", TABLES)
def test_table(title, crashes):
    run_scenario(TABLES[title], PerpetualScenario(crashes))


def test_the_examples_in_the_docs(tmp_path):
    blocks = (ROOT / "docs/perpetuals.md").read_text().split("```")[1::2]
    path = tmp_path / "examples.txt"
    path.write_text("".join(block.removeprefix("text") for block in blocks))
    examples = read_scenarios(path)
    assert len(examples) >= len(blocks)
    for lines in examples.values():
        run_scenario(lines, PerpetualScenario())
