import re
from html.parser import HTMLParser

import pytest

from sinks import export
from tapeline.errors import UserError
from tapeline.replay.command import Inquiry, replay
from tests.replay.samples import HEADER, SAMPLE


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]


def test_the_report_has_the_figures_and_charts_of_a_small_file(run, tmp_path):
    summary = run(SAMPLE, report=tmp_path / "report.html")["summary"]
    page = Page(tmp_path / "report.html")
    assert page.after("Digest") == summary["digest"]
    figures = [page.after(name) for name in ("Open", "High", "Low", "Close", "Volume")]
    assert figures == ["1,000.5", "1,001.0", "999.0", "999.0", "2.50001 BTC"]
    charts = [attributes["aria-label"] for tag, attributes in page.tags if tag == "svg"]
    assert charts == ["Price", "Volume", "Depth"]
    assert [each["class"] for tag, each in page.tags if tag == "polygon"] == ["buy"]


def test_a_symbol_stays_text_and_the_page_loads_nothing(run, tmp_path):
    symbol = "</h2><script src=x></script>{{7*7}}<img/src='y'>"
    run(SAMPLE.replace("BTCUSD", symbol), report=tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert symbol in page.texts
    assert not [tag for tag, each in page.tags if tag == "script" or {"src", "href"} & set(each)]


@pytest.mark.parametrize("days", [140, 5000])
def test_candles_widen_and_lose_nothing(run, tmp_path, monkeypatch, days):
    monkeypatch.setattr(export, "STRETCH_BYTES", 0)
    rows = (
        f"{day * 86_400_000},X,place,{day}{side},{side},limit,{day + 1},1,\n"
        for day in range(days)
        for side in ("buy", "sell")
    )
    run(HEADER + "".join(rows), report=tmp_path / "report.html")
    width = 1 if days == 140 else 64
    text = (tmp_path / "report.html").read_text()
    candles = re.findall(r"open ([\d,]+), high [\d,]+, low [\d,]+, close ([\d,]+)", text)
    firsts = range(1, days + 1, width)
    assert candles == [(f"{first:,}", f"{min(first + width - 1, days):,}") for first in firsts]
    assert Page(tmp_path / "report.html").after("Volume") == f"{days:,} X"


def test_the_report_never_replaces_the_source(tmp_path):
    source = tmp_path / "orders.csv"
    source.write_text(SAMPLE)
    with pytest.raises(UserError, match="choose another --report"):
        replay(str(source), None, "csv", 1, True, Inquiry(report=source))
    assert source.read_text() == SAMPLE
