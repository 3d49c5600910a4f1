import subprocess
import sys

import pytest

from tests.soak.gauges import Trend, Use, process_use

PROGRAM = "import os, sys\nkept = []\nfor step, _ in enumerate(sys.stdin):\n  {}\n  print()"


@pytest.mark.parametrize(
    ("step", "is_flat"),
    [
        ("kept.append(b'x' * 500_000)", False),
        ("kept.append(os.dup(0))", False),
        ("kept = [*kept[-2:], b'x' * 1_000_000]", True),
        ("kept = b'x' * 9_000_000 * (step == 20)", True),
    ],
)
def test_a_leak_is_told_from_a_cache_and_a_spike(step, is_flat):
    command, samples = [sys.executable, "-uc", PROGRAM.format(step)], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for _ in range(24):
            child.stdin.write(b"\n")
            child.stdin.flush()
            child.stdout.readline()
            samples.append(process_use(child.pid))
    assert Trend.of(samples).is_within(Use(3, 3)) == is_flat
