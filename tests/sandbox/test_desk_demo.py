import json
import re
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

from tests.running import Running, eventually, is_alive, output_of, tapeline

HEDGED = "SELECT * FROM exposure WHERE symbol = 'BTCUSDT-PERP' ORDER BY time"


def descendants(pid):
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


def hedge_now(demo):
    return Decimal(demo.admin("GET", "/desk")["markets"][0]["hedge_held"])


def first_long_hedge(demo):
    """What customers held and the hedge became at each of its changes, once its end is stored."""
    changes, last = [], 0
    for row in demo.sql(HEDGED):
        if (held := Decimal(str(row["hedge_held"]))) != last:
            if held <= 0:
                return changes
            changes.append((Decimal(str(row["users_net"])), last := held))
    return None


def test_the_hedge_follows_the_customers_up_and_after_a_kill_down_again(tmp_path):
    with Running(tmp_path / "data", "--desk", command=["demo"]) as demo:
        eventually(lambda: "tapeline connect" in demo.output)
        assert len(set(re.findall(r"http://127\.0\.0\.1:\d+", demo.output))) == 2
        eventually(lambda: hedge_now(demo) > 0)
        assert "reserve" not in str(demo.admin("GET", "/alerts"))
        what_if = output_of("replay", demo.folder.root, "--what-if=mode=BETTING_MODE", "--json")
        assert Decimal(json.loads(what_if)["what_if"]["mode=BETTING_MODE"]["routed_volume"]) == 0
        processes = descendants(demo.process.pid)
        demo.kill("supervisor")
        eventually(lambda: not any(map(is_alive, processes)))

        demo.start()
        eventually(lambda: "tapeline connect" in demo.output)
        commands = re.findall("^tapeline (?!sandbox)(.*)", demo.output, re.MULTILINE)
        with ThreadPoolExecutor() as pool:
            assert all(pool.map(lambda command: output_of(*shlex.split(command)), commands))
        eventually(lambda: hedge_now(demo) <= 0)
        first_swing = eventually(lambda: first_long_hedge(demo))
        assert all(net > 0 for net, _ in first_swing)
        assert any(abs(held / net - Decimal("0.5")) < Decimal("0.05") for net, held in first_swing)
        routes = demo.sql("SELECT DISTINCT venue_order_id > 0 AS is_routed FROM deal_terms")
        assert len(routes) == 2

        processes = descendants(demo.process.pid)
        demo.stop(signal.SIGINT)
        assert not any(map(is_alive, processes))
        assert "Traceback" not in demo.output


def test_a_desk_cannot_play_a_file():
    result = tapeline("demo", "--desk", "--play", __file__)
    assert result.returncode
    assert "cannot go with --play" in result.stderr
