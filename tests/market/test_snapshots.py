"""A busy day is kept in pages beside the flow's snapshot, and each page is written once."""

import sqlite3
from collections import deque
from contextlib import closing
from random import Random

import pytest

from engine.marketdata.paged_queue import PAGE_BYTES, PagedQueue
from engine.marketdata.reporter import Reporter
from flows.market_data import run_market_data
from flows.pages import PageStore
from streams.file_log import FileLog
from tests.market import reference
from tests.market.test_board import MARKETS, SECOND_US, Followed, batched, commands
from tests.streams.helpers import read_all


def busy_days(most_lots=1000):
    """About a day and a half."""
    start_us, gaps_us = reference.at_us("2024-01-01"), [SECOND_US, 15 * SECOND_US]
    return batched(commands(7, start_us, gaps_us, 16_000, most_lots))


def test_a_queue_gives_back_any_integers_through_saving_and_loading():
    pick, queue, expected = Random(1), PagedQueue(), deque()
    for _ in range(60):
        for _ in range(pick.choice([0, 1, 5000])):
            expected.append(pick.choice([1, -1]) * 2 ** pick.randrange(140) + pick.randint(-1, 1))
            queue.push(expected[-1])
        for _ in range(min(len(expected), pick.choice([1, 3000, 10**6]))):
            assert queue.pop() == expected.popleft()
        saved, pages, queue = queue.save(), queue.pages(), PagedQueue()
        queue.load(saved, pages)
        assert queue.is_empty == (not expected)


@pytest.mark.parametrize("most_lots", [1000, 2**60])
def test_a_busy_day_has_small_snapshots_and_exact_figures(most_lots):
    batches, followed, ever = busy_days(most_lots), Followed(), {}
    for done, batch in enumerate(batches, 1):
        followed.take(batch)
        if done % 1000 == 0:
            snapshot, pages = followed.reporter.snapshot(), followed.reporter.pages()
            assert len(snapshot) < len(MARKETS) * 4 * PAGE_BYTES
            followed.reporter, ever = Reporter(snapshot, pages), ever | pages
            for market in MARKETS:
                trades = reference.trades_of(batches[:done], market)
                reference.check_rolling(followed.board, trades, market)
    assert 0 < len(pages) < len(ever)
    assert followed.payloads == Followed(batches).payloads


def test_the_store_keeps_the_pages_of_the_last_two_snapshots_and_writes_each_once(tmp_path):
    store = PageStore(tmp_path)
    assert store.load() == {}
    for pages in [{1: b"a", 2: b"b"}, {2: b"again", 3: b"c"}, {3: b"again", 4: b"d"}]:
        store.save(pages)
    assert PageStore(tmp_path).load() == {2: b"b", 3: b"c", 4: b"d"}


@pytest.mark.parametrize(
    "harm", ["", "DELETE FROM pages", "UPDATE pages SET page = zeroblob(length(page))"]
)
def test_the_flow_resumes_from_its_pages_or_else_makes_them_again(tmp_path, caplog, harm):
    events, reports = (FileLog(tmp_path / name, durable=False) for name in ("events", "reports"))
    batches = busy_days()

    def run(more):
        with closing(events.writer()) as writer:
            for batch in more:
                writer.append(batch.encode())
        run_market_data(events, reports, tmp_path / "snapshots", follow=False)

    run(batches[:10_000])
    with closing(sqlite3.connect(tmp_path / "snapshots/pages.db")) as database, database:
        database.execute(harm)
    run(batches[10_000:])
    assert ("rebuilding" in caplog.text) == bool(harm)
    assert [record.payload for record in read_all(reports)] == Followed(batches).payloads
