"""`RemoteExchange` against real sequencers and cores, on file logs."""

import asyncio
import multiprocessing
import stat
from pathlib import Path

import pytest
from msgspec import msgpack

from engine.admission.order_state import Fill, OrderState
from engine.admission.request import cancel_all, operate, pair, place
from flows.core import run_core
from flows.findings import Findings
from flows.link import pending
from flows.link.line import Line
from flows.link.messages import AskStatus, Report
from flows.link.remote import RemoteExchange
from flows.link.server import LinkServer
from flows.live import LiveExchange
from schemas.codes import OrderType, Reason, Side, Status, Trigger
from schemas.notes import Alert, Conditions, Deposit, OpenAccount
from streams.sockets import listen
from tapeline.folder import DataFolder
from tapeline.identity import read_master_key
from tests.futures_streams.clients import run, until
from tests.link.parts import Lagging, remote_of, running
from tests.pausing import paused


def fields(item):
    if isinstance(item, OrderState | Fill):
        values = {name: getattr(item, name) for name in dir(item) if not name.startswith("_")}
        return {name: fields(value) for name, value in values.items() if not callable(value)}
    return item


def market_of(remote):
    return remote.view.registry.catalog.markets_by_symbol["ETHUSDT"].id


async def is_current(remote):
    remote.when_current((result := asyncio.Future()).set_result)
    return await result


def test_answers_are_whole_and_come_only_with_their_batch(exchange, tmp_path):
    seller, buyer = exchange.account(ETH=10).account, exchange.account(USDT=10_000).account
    folder = exchange.folder

    async def scenario():
        async with (
            remote_of(folder, tmp_path / "a") as first,
            remote_of(folder, tmp_path / "b", Lagging(folder.events, 0.1)) as slow,
        ):
            market, seen = market_of(first), []
            slow.listen(lambda _, changes: seen.extend(map(fields, changes)))
            await first.execute(place(seller, market, Side.SELL, OrderType.LIMIT, 100_000, 100))
            bid = place(buyer, market, Side.BUY, OrderType.LIMIT, 100_000, 300, "bid")
            await slow.execute(bid)
            assert fields(bid.order) in seen
            assert (bid.order.filled_lots, bid.order.client_id) == (100, "bid")
            assert [fields(fill) for fill in bid.fills] == [fields(bid.order.fill)]

            falls = Conditions(trigger=Trigger.STOP_LOSS, stop_ticks=99_000)
            stop = place(seller, market, Side.SELL, OrderType.LIMIT, 99_000, 100, conditions=falls)
            other = place(seller, market, Side.SELL, OrderType.POST_ONLY, 101_000, 100)
            await slow.execute(pair(stop, other))
            assert stop.order.other_leg_id == stop.other_order.order_id == other.order_id
            assert fields(stop.other_order) in seen

            [ended] = (await slow.execute(cancel_all(buyer))).cancels
            assert (ended.order.order_id, ended.order.status) == (bid.order_id, Status.CANCELED)
            opened = await slow.execute(operate(OpenAccount()))
            assert opened.note.account in slow.view.registry.accounts
            assert opened.note_sequence > bid.order_id
            huge = await slow.execute(operate(Deposit(buyer, 1, 1 << 70)))
            assert huge.reason == Reason.BAD_TERMS

    run(scenario)
    assert stat.S_IMODE(Path(folder.link_address).stat().st_mode) == 0o600


def test_a_new_gateway_skips_history_says_when_it_is_behind_and_is_bounded(
    exchange, tmp_path, monkeypatch
):
    exchange.account()
    events, history = Lagging(exchange.folder.events), exchange.folder.events.last_number()

    async def scenario():
        async with remote_of(exchange.folder, tmp_path / "view", events) as remote:
            assert events.started_after >= history - 1 > 0
            events.lag_s = 3600
            monkeypatch.setattr(pending, "MAX_IN_FLIGHT", 1)
            sent = [remote.execute(operate(OpenAccount())) for _ in "12"]
            reasons = [request.reason for request in await asyncio.gather(*sent)]
            assert reasons == [Reason.OUTCOME_UNKNOWN, Reason.OVERLOADED]
            assert remote.problem == "this gateway's view is behind"
            assert (await remote.execute(operate(OpenAccount()))).reason == Reason.NOT_READY
            assert not await is_current(remote)
            events.lag_s = 0
            await until(lambda: remote.is_ready)

    run(scenario)


@pytest.mark.parametrize("is_logged", [True, False], ids=["logged", "in its socket"])
def test_nothing_is_read_until_what_a_paused_sequencer_was_sent_is_decided(
    exchange, tmp_path, is_logged
):
    account, pids = exchange.account(USDT=10_000).account, exchange.pids()

    async def first_read(remote):
        while not await is_current(remote):
            await asyncio.sleep(0.005)
        return len(remote.view.orders[account].oldest_first())

    async def scenario():
        async with remote_of(exchange.folder, tmp_path / "view") as remote:
            order = place(account, market_of(remote), Side.BUY, OrderType.LIMIT, 90_000, 100)
            with paused(pids["core"]):
                sent = asyncio.create_task(remote.execute(order))
                if is_logged:
                    await asyncio.sleep(0)
                    assert await is_current(remote)  # The sequencer has read up to here.
                with paused(pids["gateway"]):
                    assert (await sent).reason == Reason.OUTCOME_UNKNOWN
                reading = asyncio.create_task(first_read(remote))
                await asyncio.wait([reading], timeout=0.5)
            shown = await reading
            assert (await remote.execute(operate(OpenAccount()))).reason == Reason.NONE
            assert len(remote.view.orders[account].oldest_first()) == shown >= is_logged

    run(scenario)


def test_orders_are_refused_while_the_core_is_behind(exchange, tmp_path):
    async def scenario():
        async with remote_of(exchange.folder, tmp_path / "view") as remote:
            with paused(exchange.pids()["core"]):
                logged = asyncio.create_task(remote.execute(operate(OpenAccount())))
                await until(lambda: remote.problem == "the core is behind")
                remote.submit(operate(OpenAccount()), (answers := []).append)
                assert [answer.reason for answer in answers] == [Reason.NOT_READY]
            assert (await logged).reason == Reason.NONE

    run(scenario)


def test_an_alert_that_comes_while_the_core_is_behind_is_logged_later(exchange, tmp_path):
    alert = Alert("wash_trade", "late", "sent while the core was behind")

    async def scenario():
        async with remote_of(exchange.folder, tmp_path / "view") as remote:
            line = Line(exchange.folder.link_address, read_master_key(exchange.folder))
            async with running(line.run()):
                with paused(exchange.pids()["core"]):
                    await until(lambda: line.status.problem == "the core is behind")
                    findings = Findings(line.status.term, [], alerts=(alert,))
                    await line.pipe.send(Report("Findings", msgpack.encode(findings)))
                    await line.pipe.send(AskStatus(1))
                    await until(lambda: line.status.vouched)
                await until(lambda: remote.view.registry.has_alert(alert))

    run(scenario)


@pytest.fixture
def folder(tmp_path):
    """With a core at work on it."""
    folder = DataFolder(tmp_path)
    arguments = folder.commands, folder.events, folder.core_snapshot_dir
    core = multiprocessing.get_context("spawn").Process(target=run_core, args=arguments)
    core.start()
    yield folder
    core.kill()
    core.join()


def test_a_read_waits_while_the_sequencer_may_have_been_replaced(folder, tmp_path):
    async def scenario():
        live = LiveExchange(folder.commands, folder.events, tmp_path / "live", standby=True)
        listener = listen(folder.link_address)
        remote = RemoteExchange([folder.link_address], b"key", folder.events, tmp_path / "view")
        async with running(live.run(), LinkServer(live, b"key").run(listener), remote.run()):
            await until(lambda: remote.is_ready)
            live.sequencer.commit = lambda _: None  # As on waking: it has yet to try a write.
            await until(lambda: not live.is_surely_alone)
            reading = asyncio.create_task(is_current(remote))
            await asyncio.wait([reading], timeout=0.3)
            assert not reading.done()
            del live.sequencer.commit
            assert await reading

    run(scenario)


def test_it_moves_to_the_sequencer_that_takes_over(folder, tmp_path):
    key = b"master"

    async def scenario():
        logs, listeners = (folder.commands, folder.events), [listen("127.0.0.1:0") for _ in "12"]
        old, new = (LiveExchange(*logs, tmp_path / name, standby=True) for name in "ab")
        addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
        remote = RemoteExchange(addresses, key, folder.events, tmp_path / "view")
        links = [LinkServer(old, key).run(listeners[1]), LinkServer(new, key).run(listeners[0])]
        async with running(remote.run(), old.run(), *links):
            await until(lambda: remote.is_ready)
            sent = [asyncio.create_task(remote.execute(operate(OpenAccount()))) for _ in range(99)]
            await until(lambda: old.unanswered_batches or sent[0].done())
            await old.hand_over()
            assert {request.reason for request in await asyncio.gather(*sent)} == {Reason.NONE}
            async with running(new.run()):
                await until(lambda: new.is_ready)
                while (opened := await remote.execute(operate(OpenAccount()))).reason:
                    assert opened.reason == Reason.NOT_READY
                    await asyncio.sleep(0.01)
                assert opened.note.account == 100

    run(scenario)
