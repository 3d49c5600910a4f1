"""What processes and folders hold, and whether that stays flat."""

import fnmatch
import os
import re
from contextlib import suppress
from pathlib import Path
from statistics import median_low
from typing import NamedTuple


class Use(NamedTuple):
    megabytes: float
    files: int


class Trend(NamedTuple):
    early: Use
    late: Use

    @classmethod
    def of(cls, samples):
        """The medians of the second quarter and the last. In the first, caches are filling."""
        quarter = len(samples) // 4
        windows = samples[quarter : 2 * quarter], samples[-quarter:]
        return cls(*(Use(*map(median_low, zip(*window, strict=True))) for window in windows))

    def is_within(self, allowed):
        return all(late - early <= most for early, late, most in zip(*self, allowed, strict=True))


def process_use(pid):
    """Its own memory, without the libraries that it has mapped, and its open files."""
    kilobytes = re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return Use(sum(map(int, kilobytes)) / 1024, len(list(Path(f"/proc/{pid}/fd").iterdir())))


def folder_use(root, pattern):
    sizes = []
    for folder, _, names in os.walk(root):
        for name in fnmatch.filter(names, pattern):
            with suppress(FileNotFoundError):
                sizes.append(Path(folder, name).stat().st_size)
    return Use(sum(sizes) / 2**20, len(sizes))
