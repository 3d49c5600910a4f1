"""`tapeline replay` as a process."""

import json
import os

import polars as pl
import pytest

from tests import warm
from tests.program.load import Load
from tests.replay.samples import SAMPLE
from tests.running import ENVIRONMENT, TAPELINE, Running, output_of, tapeline


def test_the_folder_of_a_busy_exchange_gives_every_order_answered_so_far(tmp_path):
    with Running(tmp_path / "data") as exchange, Load(exchange, threads=2) as load:
        load.await_answers(100)
        answered = set(load.answered.copy().items())
        summary = json.loads(output_of("replay", tmp_path / "data", "--out", tmp_path, "--json"))
        load.await_answers(10)
    assert not load.failed
    orders = pl.read_parquet(tmp_path / "orders.parquet")
    trades = pl.read_parquet(tmp_path / "trades.parquet")
    assert answered <= set(orders.select("client_order_id", "order_id").rows())
    assert orders["filled_quantity"].sum() == 2 * trades["quantity"].sum() > 0
    assert (summary["orders"], summary["trades"]) == (len(orders), len(trades))


@pytest.mark.parametrize("workers", [1, 2])
def test_an_error_inside_the_flow_is_one_line(tmp_path, workers):
    source = tmp_path / "orders.csv"
    source.write_text(SAMPLE + "".join(f"1,X,place,{n},sell,limit,1,2e18,u{n}\n" for n in range(4)))
    result = tapeline("replay", source, "--workers", workers)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.startswith(f"tapeline: {source}: line 11, column quantity")


def test_a_terminated_run_leaves_nothing_behind(tmp_path):
    source, out = tmp_path / "pipe", tmp_path / "out"
    os.mkfifo(source)
    with (
        warm.Popen([*TAPELINE, "replay", source, "--out", out], env=ENVIRONMENT) as process,
        source.open("wb"),  # Returns once replay is reading.
    ):
        assert list(out.iterdir())
        process.terminate()
    assert process.returncode != 0
    assert not list(out.iterdir())
