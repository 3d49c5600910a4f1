"""Brokers for tests, on loopback. TAPELINE_TEST_BROKER=HOST:PORT puts a real one in their place.

The fixtures `broker` (each kind in turn) and `noida_broker` give a `Broker` with a fresh prefix.
`own_noida` is a server for one test alone, which it may pause, stop and start.
"""

import ctypes
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from importlib.resources import files
from uuid import uuid4

import pytest
from confluent_kafka import Producer, cimpl

from streams.broker import Broker

REAL_ADDRESS = os.environ.get("TAPELINE_TEST_BROKER")
KINDS = ["real"] if REAL_ADDRESS else ["mock", "noida"]


def fresh(address, **settings):
    return Broker(address, topic_prefix=f"test-{uuid4().hex[:12]}.", **settings)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Noida:
    """noida-db's Kafka server. As a context manager it is started, and killed at the end."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        program = files("noida_db") / "noida-db"  # Its script would stand between us and signals.
        program.chmod(0o755)
        where = ["--host", "127.0.0.1", "--kafka-port", str(self.port), "--data-dir", self.folder]
        self._process = subprocess.Popen(
            [program, "start", "--only", "kafka", *where],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 30
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.01)
        self.stop(signal.SIGKILL)
        raise RuntimeError(f"noida-db did not start: status {self._process.returncode}")

    def stop(self, how=signal.SIGINT):
        """SIGINT saves everything. SIGKILL may lose what it has acknowledged."""
        if self._process.poll() is None:
            self._process.send_signal(how)
            self._process.wait(30)

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def cut_off(self):
        """Connections stay open and nothing answers, as when a network fails."""
        self._process.send_signal(signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)


@contextmanager
def mock_cluster():
    """The address of librdkafka's mock, which lives in this process and keeps 5 MB a topic."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0, "enable.metrics.push": False})
    (node,) = host.list_topics(timeout=30).brokers.values()
    yield f"{node.host}:{node.port}"
    host.close()


@contextmanager
def faulty_mock():
    """A mock's address, and a function that has it answer the next produce late, with an error.

    Only the C interface can do that.
    """
    c = ctypes.CDLL(cimpl.__file__)
    c.rd_kafka_new.restype = c.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    c.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    host = ctypes.c_void_p(c.rd_kafka_new(0, None, None, ctypes.c_size_t(0)))
    cluster = ctypes.c_void_p(c.rd_kafka_mock_cluster_new(host, 1))

    def refuse_next_produce(code):
        node, api_key, count, delay_ms = 1, 0, 1, 200
        c.rd_kafka_mock_broker_push_request_error_rtts(
            cluster, node, api_key, count, code, delay_ms
        )

    try:
        yield c.rd_kafka_mock_cluster_bootstraps(cluster).decode(), refuse_next_produce
    finally:
        c.rd_kafka_mock_cluster_destroy(cluster)
        c.rd_kafka_destroy(host)


@pytest.fixture(scope="session")
def real_address():
    return REAL_ADDRESS


@pytest.fixture(scope="session")
def mock_address():
    with mock_cluster() as address:
        yield address


@pytest.fixture(scope="session")
def noida_address(tmp_path_factory):
    with Noida(tmp_path_factory.mktemp("noida")) as server:
        yield server.address


@pytest.fixture(params=KINDS)
def broker(request):
    return fresh(request.getfixturevalue(f"{request.param}_address"))


@pytest.fixture
def noida_broker(request):
    """For a test that needs topic settings or all history, which the mock lacks."""
    return fresh(REAL_ADDRESS or request.getfixturevalue("noida_address"))


@pytest.fixture
def own_noida(tmp_path):
    with Noida(tmp_path / "noida") as server:
        yield server
