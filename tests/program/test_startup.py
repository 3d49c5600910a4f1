"""What each process loads, which is most of what its start costs."""

import subprocess
import sys

import pytest

from tests.running import ENVIRONMENT

HEAVY = {
    *("aiohttp", "bytewax", "ccxt", "chdb", "clickhouse_connect", "confluent_kafka", "eth_account"),
    *("fastapi", "numpy", "pandas", "polars", "pyarrow", "pydantic", "web3", "websockets"),
}
_STORE_A_CHECKPOINT = """
from pathlib import Path
import flows.audit, sinks.clickhouse.answering
from tapeline.folder import DataFolder
from tapeline.store import open_store

with open_store(DataFolder(Path("data"))) as store:
    store.number = 1
    store.checkpoint()
"""


def heavy_libraries(code, cwd):
    command = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]
    loaded = subprocess.check_output(command, env=ENVIRONMENT, text=True, cwd=cwd)
    return HEAVY & set(loaded.split())


@pytest.mark.parametrize(
    ("modules", "needed"),
    [
        ("tapeline.cli, tapeline.admin, tapeline.serve, tapeline.child", set()),
        ("tapeline.sql, tapeline.processes.audit, tapeline.audit.schedule", {"websockets"}),
        ("flows.core, flows.risk, flows.market_data", {"bytewax"}),
        ("tapeline.replay.command", {"bytewax", "numpy", "polars"}),
        ("tapeline.processes.gateway", {"fastapi", "pydantic", "websockets"}),
    ],
)
def test_a_process_loads_only_the_libraries_that_it_needs(modules, needed, tmp_path):
    assert heavy_libraries(f"import {modules}", tmp_path) == needed


def test_making_and_filling_the_tables_needs_no_pandas(tmp_path):
    assert "pandas" not in heavy_libraries(_STORE_A_CHECKPOINT, tmp_path)
