"""The desk's settings as people write them. Their names and bounds come from `DeskSettings`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from msgspec import ValidationError
from msgspec.inspect import IntType, StructType, type_info
from pydantic import BaseModel

from api.admin.fields import plain
from engine.desk.state import changed
from schemas.amounts import parse_units
from schemas.desk_notes import DeskSettings, Mode

MODES: tuple[Mode, ...] = get_args(Mode)

_RATIO_SCALES = {"ppm": 6, "percent": 2}  # By the end of a field's name.
_UNITS = {"ms": "ms", "leverage": "times"}  # The same. Other whole numbers are amounts.
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,_]\d{3})+")


class ShownSetting(BaseModel):
    name: str
    value: str
    default: str
    unit: str  # "ratio", "ms", "times", "mode", or the asset of an amount.
    least: str | None = None
    most: str | None = None
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Number:
    name: str
    field: str
    scale: int  # Above 0 for a ratio.
    least: int
    most: int

    def parse(self, text: str) -> int:
        bounds = f"from {plain(self.least, self.scale)} to {plain(self.most, self.scale)}"
        digits, scale = text, self.scale
        if scale and text.endswith("%"):
            digits, scale = text[:-1], scale - 2
        elif not scale and _THOUSANDS.fullmatch(text):
            digits = re.sub("[,_]", "", text)
        try:
            value = parse_units(digits, scale)
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}; it must be {bounds}") from None
        if not self.least <= value <= self.most:
            raise ValueError(f"{self.name}: it must be {bounds}, not {text}")
        return value

    def shown(self, settings: DeskSettings, asset: str) -> ShownSetting:
        return ShownSetting(
            name=self.name,
            value=plain(getattr(settings, self.field), self.scale),
            default=plain(getattr(DeskSettings(), self.field), self.scale),
            unit="ratio" if self.scale else _UNITS.get(self.name.rpartition("_")[2], asset),
            least=plain(self.least, self.scale),
            most=plain(self.most, self.scale),
        )


def _numbers() -> dict[str, _Number]:
    settings, numbers = type_info(DeskSettings), {}
    assert isinstance(settings, StructType)
    for field in settings.fields:
        if isinstance(kind := field.type, IntType):
            assert kind.ge is not None
            assert kind.le is not None
            stem, _, ending = field.name.rpartition("_")
            scale = _RATIO_SCALES.get(ending, 0)
            name = stem if scale else field.name
            numbers[name] = _Number(name, field.name, scale, kind.ge, kind.le)
    return numbers


_NUMBERS = _numbers()


def shown_settings(settings: DeskSettings, asset: str) -> list[ShownSetting]:
    mode = ShownSetting(
        name="mode", value=settings.mode, default=DeskSettings().mode, unit="mode", choices=MODES
    )
    return [mode, *(number.shown(settings, asset) for number in _NUMBERS.values())]


def shown_changes(changes: Mapping[str, int | str]) -> dict[str, str]:
    """The reverse of `parse_changes`."""
    numbers, shown = {number.field: number for number in _NUMBERS.values()}, {}
    for field, value in changes.items():
        if isinstance(value, int):
            shown[numbers[field].name] = plain(value, numbers[field].scale)
        else:
            shown[field] = value
    return shown


def parse_changes(stated: Mapping[str, str], settings: DeskSettings) -> dict[str, int | str]:
    """What `ConfigureDesk` takes. Raises `ValueError`, which names the setting and its bound."""
    changes: dict[str, int | str] = {}
    for name, text in stated.items():
        if name in _NUMBERS:
            changes[_NUMBERS[name].field] = _NUMBERS[name].parse(text)
        elif name != "mode":
            known = ", ".join(["mode", *_NUMBERS])
            raise ValueError(f"unknown setting {name[:40]!r}; the settings are {known}")
        elif text in MODES:
            changes[name] = text
        else:
            raise ValueError(f"mode: it must be one of {', '.join(MODES)}")
    if not changes:
        raise ValueError("name something to change")
    with_changes(settings, changes)
    return changes


def with_changes(settings: DeskSettings, changes: dict[str, int | str]) -> DeskSettings:
    """Raises `ValueError` if two settings disagree."""
    try:
        return changed(settings, changes)
    except ValidationError as error:
        raise ValueError(str(error).replace("_ppm", "")) from None
