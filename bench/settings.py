"""What the command line chose. Each part is a process of its own, so this is in the environment."""

import os

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
CHOSEN_FLOWS = [name for name in os.environ.get("BENCH_FLOWS", "").split(",") if name]


def scaled(size: int, least: int = 1) -> int:
    return max(least, round(size * SCALE))


def samples(count: int, least: int) -> int:
    """For a duration, which a smoke run shortens, and in which more would show nothing new."""
    return min(count, scaled(count, least))


def with_a_tenth(size: int, least: int = 1) -> list[int]:
    """The size to scale, and a tenth of it. Another scale leaves the tenth to the usual run."""
    return [size, size // 10] if SCALE == 1 else [scaled(size, least)]
