"""Real clients trade through two gateways while each part of the deployment fails.

TAPELINE_FAULTS=ROUNDS[:SEED] repeats the faults that many times, in a seeded order.
"""

import json
import os
import signal
import time
from random import Random

import pytest

from flows.checkpoint import load_view
from schemas.batches import digest_text
from tests.api.clients import ORDER, Raw
from tests.deployment.compose import FAILOVER
from tests.deployment.index_source import index_source
from tests.deployment.local import Deployment
from tests.deployment.traders import SYMBOL, Traders
from tests.running import eventually

_ROUNDS, _, _SEED = os.environ.get("TAPELINE_FAULTS", "1").partition(":")
ROUNDS, SEED = int(_ROUNDS), int(_SEED or 0)
GATEWAYS = "gateway", "gateway-2"
FLOWS = "market-data", "risk", "audit", "publisher"
FOLLOWERS = *FLOWS, "reconciler", "feed"

pytestmark = pytest.mark.timeout(300 * ROUNDS)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    root = tmp_path_factory.mktemp("failover")
    with index_source() as indexes, Deployment(root, FAILOVER, indexes=indexes) as running:
        yield running


@pytest.fixture
def gateways(deployment):
    yield [deployment.gateway(name) for name in GATEWAYS]
    print(deployment.all_logs())  # Shown if the test failed.


def active_and_standby(deployment, role):
    """Their names, once there is one of each and the standby has all that the other had."""

    def one_of_each():
        healths = {name: deployment.health(name) for name in (role, f"{role}-standby")}
        names = {health["state"]: name for name, health in healths.items()}
        return {"active", "standby"} == names.keys() and (names["active"], names["standby"])

    return eventually(one_of_each)


def kill_the_active(role, how):
    def fault(deployment, traders):
        active, standby = active_and_standby(deployment, role)
        status = deployment.kill(active, how)
        assert status == (0 if how == signal.SIGTERM else -how)
        eventually(lambda: deployment.health(standby)["state"] == "active")
        traders.await_answers()
        deployment.start(active)

    return fault


def pause_the_active(role):
    """It wakes after its successor has confirmed orders, and still takes itself for the one."""

    def fault(deployment, traders):
        active, standby = active_and_standby(deployment, role)
        with deployment.paused(active):
            eventually(lambda: deployment.health(standby)["state"] == "active")
            traders.await_answers()

    return fault


def kill_a_gateway(deployment, traders):
    deployment.kill("gateway")
    traders.await_answers(traders.gateways[1])
    deployment.start("gateway")


def pause_a_gateway(deployment, traders):
    with deployment.paused("gateway-2"):
        resent = traders.resent
        traders.until(lambda: traders.resent > resent)
        traders.await_answers(traders.gateways[0])


def kill_the_followers(deployment, traders):
    with deployment.paused(*FOLLOWERS):
        traders.await_answers()
    for name in FOLLOWERS:
        deployment.kill(name)
    deployment.clickhouse.kill()
    traders.await_answers()
    for name in FOLLOWERS:
        deployment.start(name)
    deployment.clickhouse.start()
    last = deployment.health("gateway")["batch"]
    eventually(lambda: all(deployment.health(name)["batch"] >= last for name in FLOWS))
    eventually(lambda: traders.gateways[0].has_logged("SetMark", last))


def cut_off_the_broker(deployment, traders):
    account = traders.gateways[0].account(USDT=1000)
    with deployment.broker.cut_off():
        check_orders_are_refused(deployment, traders, account)


def restart_the_broker(deployment, traders):
    account = traders.gateways[0].account(USDT=1000)
    deployment.stop_broker()
    check_orders_are_refused(deployment, traders, account)
    deployment.broker.start()


def check_orders_are_refused(deployment, traders, account):
    """An order that was left to wait would get 504. The outage lasts until the term has ended."""
    for gateway in traders.gateways:
        eventually(lambda gateway=gateway: gateway.get("/health")[0] == 503)
        name = f"refused-{account.account}-{gateway.port}"
        status, answer = Raw(gateway, account).call("POST", "order", **ORDER, newClientOrderId=name)
        assert (status, answer["code"]) == (503, -1001)
        traders.refused.add(name)
    sequencers = "sequencer", "sequencer-standby"
    eventually(lambda: all(deployment.health(name)["state"] != "active" for name in sequencers))


FAULTS = {
    "pause the sequencer": pause_the_active("sequencer"),
    "kill the sequencer": kill_the_active("sequencer", signal.SIGKILL),
    "pause the core": pause_the_active("core"),
    "kill the core": kill_the_active("core", signal.SIGKILL),
    "kill a gateway": kill_a_gateway,
    "pause a gateway": pause_a_gateway,
    "kill the followers": kill_the_followers,
    "cut off the broker": cut_off_the_broker,
    "restart the broker": restart_the_broker,
    "stop the sequencer": kill_the_active("sequencer", signal.SIGTERM),
    "stop the core": kill_the_active("core", signal.SIGTERM),
}


def test_a_key_that_one_gateway_has_revoked_is_refused_by_the_other(gateways):
    first, second = gateways
    account = first.account(USDT=1000)
    Raw(second, account).place()
    first.revoke(account)
    assert Raw(second, account).call("POST", "order", **ORDER)[0] == 401
    assert Raw(second, account).call("GET", "account")[0] == 401


def test_a_key_that_has_spent_its_weight_at_one_gateway_has_none_at_the_other(gateways):
    def is_limited_at_both():
        """It can be false when a new minute starts meanwhile."""
        account = gateways[0].account(tier="standard")
        first, second = (Raw(gateway, account) for gateway in gateways)
        eventually(lambda: first.call("GET", "openOrders")[0] == 429)
        for _ in range(20):  # These weigh far too little to reach the limit by themselves.
            if second.call("GET", "account")[0] == 429:
                return True
            time.sleep(0.1)
        return False

    assert is_limited_at_both() or is_limited_at_both()


def test_no_fault_loses_or_doubles_an_order(deployment, gateways):
    with Traders(gateways, SEED) as traders:
        traders.await_answers()
        for number in range(ROUNDS):
            names = list(FAULTS)
            if ROUNDS > 1:
                Random(f"{SEED} {number}").shuffle(names)
            for name in names:
                print(name, flush=True)
                FAULTS[name](deployment, traders)
                traders.await_answers()
        traders.finish()
        check_the_watchers_are_right(traders)
    assert traders.resent > 0
    deployment.await_health()
    check_the_record(deployment, traders)
    check_replay_gives_the_live_digest(deployment, gateways)


def check_the_watchers_are_right(traders):
    first = traders.gateways[0]
    first.ccxt(first.account(USDT=100)).create_order(SYMBOL, "limit", "buy", 0.01, 994)
    client = first.ccxt(first.account(BTC=1))
    [trade] = client.create_order(SYMBOL, "limit", "sell", 0.01, 994)["trades"]
    book = client.fetch_order_book(SYMBOL)
    for gateway in traders.gateways:
        traders.until(lambda g=gateway: traders.last_trade_ids[g] == int(trade["id"]))
        for side in ("bids", "asks"):
            traders.until(lambda g=gateway, side=side: list(traders.books[g][side]) == book[side])


def check_the_record(deployment, traders):
    def tapeline(*arguments):
        return deployment.execute("gateway", "tapeline", *arguments).stdout

    tapeline("audit", "--data", "/data")
    query = "SELECT client_order_id, order_id FROM orders"
    rows = tapeline("sql", "--data", "/data", "--format", "JSONCompactEachRow", query)
    stored = [json.loads(row) for row in rows.splitlines()]
    order_ids = dict(stored)
    assert len(order_ids) == len(stored)
    assert traders.answered.items() <= order_ids.items()
    assert traders.refused.isdisjoint(order_ids)


def check_replay_gives_the_live_digest(deployment, gateways):
    """Stops the exchange, as each gateway then saves its view."""
    for name in reversed(active_and_standby(deployment, "sequencer")):
        assert deployment.kill(name, signal.SIGTERM) == 0
    core, _ = active_and_standby(deployment, "core")
    eventually(lambda: len({deployment.health(n)["batch"] for n in (core, *GATEWAYS)}) == 1)
    for name in GATEWAYS:
        assert deployment.kill(name, signal.SIGTERM) == 0
    replay = deployment.execute("gateway", "tapeline", "replay", "kafka://redpanda:9092", "--json")
    live = {digest_text(load_view(each.folder.gateway_checkpoint).digest) for each in gateways}
    assert live == {json.loads(replay.stdout)["digest"]}
