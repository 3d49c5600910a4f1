import json
import subprocess
import sys

import pytest

from tests.loopback import GUARD, REFUSAL
from tests.running import ENVIRONMENT, Running, eventually, output_of

PAST_DAYS = 8  # Enough for each degree of detail.


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """A demo that was killed while it traded its past, and started again."""
    data = tmp_path_factory.mktemp("demo") / "data"
    first = Running(data, "--past-days", PAST_DAYS, command=["demo"]).launch()
    try:
        commands = first.folder.commands
        eventually(lambda: commands.directory.exists() and commands.last_number() > 200)
    finally:
        first.kill()
    assert commands.last_number() < 2 * 1440
    with Running(data, "--past-days", PAST_DAYS, command=["demo"]) as running:
        eventually(lambda: "fetch_balance" in running.output)
        yield running
        assert "Traceback" not in running.output
        assert "ASGI" not in running.output


def sandbox(demo, *arguments):
    return json.loads(output_of("sandbox", *arguments, "--data", demo.folder.root, "--json"))


def run_python(script, **variables):
    """What a script prints. It may reach nothing but loopback, and must not try."""
    command, environment = [sys.executable, "-c", GUARD + script], ENVIRONMENT | variables
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert REFUSAL not in result.stderr
    return result.stdout
