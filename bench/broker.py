"""docker-compose.yml's roles as local processes: rates, latency, and what each role costs.

The broker is noida-db, unless TAPELINE_TEST_BROKER names a real one.
"""

import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from bench.gateway import answer_latencies_s, frames_of, send_all
from bench.measure import percentile, report
from bench.served import Server
from bench.settings import scaled
from bench.signed_orders import Traders
from tests.brokers import REAL_ADDRESS
from tests.deployment.compose import BASE
from tests.deployment.local import Deployment
from tests.running import eventually

SIZE = 200_000
_ROUND_CALLS = 20_000  # Signed together, so that none is older than its receive window.
_WINDOW = 900  # A socket may have 1,000 calls unanswered.
_FOLLOWERS = "market-data", "risk", "audit", "publisher"


def run() -> None:
    size = scaled(SIZE, 1000)
    with (
        TemporaryDirectory() as scratch,
        Deployment(Path(scratch), BASE, REAL_ADDRESS) as deployment,
    ):
        gateway = deployment.gateway("gateway")
        roles = {name: Server(gateway.port, p.pid) for name, p in deployment.processes.items()}

        def new_traders() -> Traders:
            return Traders(*(gateway.account(USDT="1e8", BTC="1e6") for _ in "12"))

        start_s = {name: role.cpu_s() for name, role in roles.items()}
        rate = _rate(roles["gateway"], new_traders, size)
        _await_followers(deployment)
        report(
            "Broker", f"over {'a real broker' if REAL_ADDRESS else 'noida-db'}", f"{rate:,.0f}/s"
        )
        for name, role in roles.items():
            cost_us, megabytes = (
                (role.cpu_s() - start_s[name]) / size * 1e6,
                role.resident_bytes() / 1e6,
            )
            report("Broker", f"{name}: CPU, memory", f"{cost_us:.1f} us", f"{megabytes:.0f} MB")
        for topic, size_bytes in _topic_bytes(deployment).items():
            report("Broker", f"topic {topic}", f"{size_bytes / size:.0f} B")
        latencies_s = answer_latencies_s(roles["gateway"], new_traders())
        p50_ms, p99_ms = (percentile(latencies_s, share) * 1000 for share in (0.5, 0.99))
        report("Broker", "answer at 1,000/s: p50, p99", f"{p50_ms:.2f} ms", f"{p99_ms:.2f} ms")


def _rate(gateway: Server, new_traders: Callable[[], Traders], size: int) -> float:
    elapsed_s = 0.0
    for done in range(0, size, _ROUND_CALLS):
        frames = frames_of(islice(new_traders().usual(), min(_ROUND_CALLS, size - done)))
        start_s = time.perf_counter()
        send_all(gateway, frames, _WINDOW)
        elapsed_s += time.perf_counter() - start_s
    return size / elapsed_s


def _await_followers(deployment: Deployment) -> None:
    last = deployment.health("gateway")["batch"]
    eventually(lambda: all(deployment.health(n)["batch"] >= last for n in _FOLLOWERS), 600)


def _topic_bytes(deployment: Deployment) -> dict[str, int]:
    """Keys and values, before any compression or framing."""
    settings = {"bootstrap.servers": deployment.broker_address, "enable.metrics.push": False}
    consumer = Consumer(settings | {"group.id": "bench", "enable.auto.commit": False})
    prefix, sizes = f"{deployment.topic_prefix}.", {}
    for name, topic in sorted(consumer.list_topics(timeout=30).topics.items()):
        if name.startswith(prefix):
            parts = [TopicPartition(name, number, OFFSET_BEGINNING) for number in topic.partitions]
            sizes[name.removeprefix(prefix)] = sum(_partition_bytes(consumer, p) for p in parts)
    consumer.close()
    return sizes


def _partition_bytes(consumer: Consumer, partition: TopicPartition) -> int:
    (offset, end), total = consumer.get_watermark_offsets(partition, timeout=30), 0
    consumer.assign([partition])
    while offset < end:
        for message in consumer.consume(10_000, timeout=0.1):
            assert not message.error(), message.error()
            offset = message.offset() + 1
            total += len(message.key() or b"") + len(message.value())
    return total
