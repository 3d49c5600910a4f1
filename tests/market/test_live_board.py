"""No fault in the market-data log stops or holds up the loop that takes orders."""

import asyncio
import threading
from contextlib import closing
from unittest.mock import Mock

from api.live_board import LiveBoard
from schemas.reports import Report
from streams.file_log import FileLog


def report(number):
    return Report(number, number, 0, [], [], None).encode()


def run_until(live, is_done):
    async def watch():
        async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
            running = tasks.create_task(live.run())
            while not is_done():
                await asyncio.sleep(0.001)
            running.cancel()

    asyncio.run(watch())


def test_a_report_from_a_newer_release_is_neither_fatal_nor_skipped(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("api.live_board._RETRY_S", 0)
    log = FileLog(tmp_path, durable=False)
    with closing(log.writer()) as writer:
        for payload in (report(1), b"[999]", report(3)):
            writer.append(payload)
    live, seen = LiveBoard(log, 0), []
    live.listen(lambda each, _: seen.append(each.number))
    run_until(live, lambda: caplog.text.count("a newer one may have written it") > 1)
    assert seen == [1]


def test_a_silent_broker_is_not_waited_for_on_the_loop():
    askers = []
    log = Mock()

    def last_number():
        askers.append(threading.current_thread())
        raise OSError("no answer")

    log.last_number = last_number
    run_until(LiveBoard(log, 0), lambda: askers)
    assert threading.current_thread() not in askers
