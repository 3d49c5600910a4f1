"""Alternatives side by side with what was recorded."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from api.admin.desk_settings import parse_changes, with_changes
from schemas.amounts import format_units
from schemas.batches import CommandBatch, EventBatch
from schemas.desk_notes import DeskSettings
from tapeline.commands.common import parse_pairs
from tapeline.errors import UserError
from tapeline.replay.what_if.rehearsal import Changes, Rehearsal
from tapeline.replay.what_if.score import Score
from tapeline.replay.what_if.script import Script
from tapeline.replay.what_if.survey import Survey

MAX_ALTERNATIVES = 16
_BETWEEN_SETTINGS = re.compile(r",(?![0-9])\s*")  # Any other comma is in a number.


class Comparison:
    """The recorded settings are rehearsed too, which shows how much the assumptions matter."""

    def __init__(self, alternatives: Sequence[str], lists: Iterable[list[CommandBatch]]) -> None:
        if len(alternatives) > MAX_ALTERNATIVES:
            raise UserError(f"--what-if may be given at most {MAX_ALTERNATIVES} times")
        survey = Survey(lists)
        if not survey.has_desk:
            raise UserError("--what-if needs a dealer market, and none was listed")
        self._script = Script(survey.routed_lots)
        self._recorded = Score()
        changes = {"unchanged": {}, **{text: _parse(text, survey) for text in alternatives}}
        self._rehearsals = {
            name: Rehearsal(each, survey.venue_fee_ppm) for name, each in changes.items()
        }

    def follow(self, events: EventBatch) -> None:
        self._recorded.follow(events)
        if cues := self._script.cues(events):
            for rehearsal in self._rehearsals.values():
                rehearsal.play(cues, events.time_us)

    def figures(self) -> dict[str, dict[str, str]]:
        """Each column's exact amounts, in the settlement asset."""
        asset = self._recorded.exposure.desk.asset
        assert asset is not None
        scores = {name: rehearsal.score for name, rehearsal in self._rehearsals.items()}
        return {
            column: {name: format_units(n, asset.scale) for name, n in each.figures_units().items()}
            for column, each in ({"recorded": self._recorded} | scores).items()
        }

    def table(self) -> str:
        figures = self.figures()
        headings = {name: _BETWEEN_SETTINGS.split(name) for name in figures}
        depth = max(map(len, headings.values()))
        labels = [name.replace("_", " ").capitalize() for name in figures["recorded"]]
        columns = [_padded([""] * depth + labels, "<")]
        for name, amounts in figures.items():
            heading = ([""] * depth + headings[name])[-depth:]
            cells = [f"{Decimal(amount):,.2f}" for amount in amounts.values()]
            columns.append(_padded(heading + cells, ">"))
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _padded(cells: list[str], alignment: str) -> list[str]:
    width = max(map(len, cells))
    return [f"{cell:{alignment}{width}}" for cell in cells]


def _parse(text: str, survey: Survey) -> Changes:
    """As `desk set` reads them. They must suit the other settings at every moment."""
    stated = parse_pairs(_BETWEEN_SETTINGS.split(text), "SETTING=VALUE")
    try:
        changes = parse_changes(stated, DeskSettings())
        settings = with_changes(DeskSettings(), changes)
        for note in survey.configurations:
            settings = with_changes(settings, note.changes | changes)
    except ValueError as error:
        raise UserError(f"--what-if {text[:200]!r}: {error}") from None
    return changes
