import pytest

from tapeline.compiled import ROOT
from tests.engine.scenario import run_scenario
from tests.engine.scenario_text import read_folder, read_scenarios

SCENARIOS = read_folder()

RIGHT = """\
asset   BTC   8
asset   USDT  8
market  BTC/USDT  tick=1  lot=1
account ann   5 BTC
account bob   500 USDT
== one trade
sell    ann  a1  limit  3 @ 100  -> new
buy     bob  b1  limit  1 @ 100  -> filled
trade   b1   a1         1 @ 100
book
        | 100 | 2
balance ann  4 BTC  held=2
"""


@pytest.mark.parametrize("title", SCENARIOS)
def test_scenario(title):
    run_scenario(SCENARIOS[title])


def test_the_example_in_the_docs(tmp_path):
    path = tmp_path / "example.txt"
    page = ROOT / "tests/engine/scenarios/README.md"
    path.write_text(page.read_text().split("```")[1].removeprefix("text"))
    [lines] = read_scenarios(path).values()
    run_scenario(lines)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("-> filled", "-> new", r"(?s):8\n.*expected \[new\], found \[filled\]"),
        ("-> filled", "", r"(?s):8\n.*expected \[ok\], found \[filled\]"),
        ("a1         1", "a1 2", r"(?s):9\n.*found \[b1 a1 1 100 0 0\]"),
        ("trade ", "# ", r"(?s):12\n.*unlisted trades"),
        ("| 100 | 2", "2 | 100 |", r"(?s):11\n.*found \[0 100 2\]"),
        ("| 100 | 2", "", r"(?s):12\n.*the book also has"),
        ("held=2", "held=1.5", r"(?s):12\n.*expected \[4 held 1.5\], found \[4 held 2\]"),
        ("book", "order a1 -> new", r"(?s):10\n.*found \[partially_filled\]"),
        ("balance", "balanse", r"(?s):12\n.*row_balanse"),
    ],
)
def test_a_wrong_table_fails_at_its_line(tmp_path, right, wrong, message):
    path = tmp_path / "wrong.txt"
    path.write_text(RIGHT.replace(right, wrong))
    with pytest.raises(pytest.fail.Exception, match=message):
        run_scenario(read_scenarios(path)["one trade"])
