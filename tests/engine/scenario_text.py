"""Reading a file of scenarios, its numbers, and blaming its lines."""

from collections import namedtuple
from contextlib import contextmanager
from decimal import Context, Decimal
from fractions import Fraction
from pathlib import Path

import pytest

SCENARIOS = Path(__file__).with_name("scenarios")
Line = namedtuple("Line", "path number text")


def read_scenarios(path):
    """Each `== title` with its lines. Lines before the first title begin every scenario."""
    lines = shared = []
    scenarios = {}
    for number, text in enumerate(path.read_text().splitlines(), 1):
        if text.startswith("=="):
            lines = list(shared)
            assert scenarios.setdefault(text.strip("= "), lines) is lines, f"{text} is repeated"
        elif text.partition("#")[0].strip():
            lines.append(Line(path, number, text))
    return scenarios


def read_folder(name=""):
    """The scenarios of a folder, by file and title. Its `opening.txt` is none of them."""
    return {
        f"{path.stem}: {title}": lines
        for path in sorted((SCENARIOS / name).glob("*.txt"))
        if path.stem != "opening"
        for title, lines in read_scenarios(path).items()
    }


@contextmanager
def blame(line):
    try:
        yield
    except Exception as error:
        where = f"{line.path}:{line.number}"
        pytest.fail(f"{where}\n    {line.text}\n{type(error).__name__}: {error}", pytrace=False)


def expect(found, expected):
    assert found == expected, f"expected {show(expected)}, found {show(found)}"


def show(value):
    if isinstance(value, list | tuple):
        return f"[{' '.join(map(show, value))}]"
    if isinstance(value, Fraction):
        return f"{Context(prec=60).divide(Decimal(value.numerator), value.denominator):f}"
    return str(value)


def steps(text, step):
    steps = Fraction(text) / step
    assert steps.denominator == 1, f"{text} is not a multiple of {show(step)}"
    return int(steps)


def unit(asset):
    return Fraction(1, 10**asset.scale)


def tick_of(spec):
    return spec.tick_units * unit(spec.quote)


def lot_of(spec):
    return spec.lot_units * unit(spec.base)


def millionths(percent):
    return steps(percent.removesuffix("%"), Fraction(1, 10_000))


def microseconds(seconds):
    return steps(seconds.removesuffix("s"), Fraction(1, 10**6))


def code(kind, name):
    return getattr(kind, name.upper())
