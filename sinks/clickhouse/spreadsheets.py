"""Keeps the text of ClickHouse's CSV from being run as a formula."""

_FORMULA_STARTS = b"=+-@\t\r"


def is_csv(output_format: str) -> bool:
    return output_format.lower().startswith("csv")


class CsvGuard:
    """Puts an apostrophe before text that starts like a formula, in a result given piece by piece.

    ClickHouse quotes all text and no number, and doubles a quote that is inside text.
    """

    def __init__(self) -> None:
        self._is_quoted = False
        self._follows_quote = False
        self._starts_text = False

    def guarded(self, piece: bytes) -> bytes:
        runs = piece.split(b'"')
        for place, run in enumerate(runs):
            if place:
                self._is_quoted = not self._is_quoted
                self._starts_text = self._is_quoted and not self._follows_quote
                self._follows_quote = True
            if run:
                if self._starts_text and run[0] in _FORMULA_STARTS:
                    runs[place] = b"'" + run
                self._starts_text = self._follows_quote = False
        return b'"'.join(runs)
