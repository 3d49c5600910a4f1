"""Where a Kafka broker is, how to reach it, and what its topics must be like."""

# ruff: noqa: N818 (the errors are named for what happened)

import logging
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic
from msgspec import Struct

from streams.log import LogError

REQUEST_TIMEOUT_S = 3.0
MAX_MESSAGE_BYTES = 1_000_000  # Kafka and Redpanda take 1 MiB unless told otherwise.

SaslMechanism = Literal["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"]
_Client = TypeVar("_Client", Consumer, Producer, AdminClient)
_Answer = TypeVar("_Answer")
_RETRY_S = 0.05

_logger = logging.getLogger(__name__)


class BrokerUnreachable(OSError):
    """The broker did not do as asked: it is away, too slow, or will not let us in."""


class TopicUnfit(LogError):
    """A topic cannot be made, or is set up so that it could lose records."""


class Broker(Struct, frozen=True, forbid_unknown_fields=True):
    """Holds no secret, only the paths of files that do, so it is safe to print and to store."""

    address: str  # HOST:PORT, or several with commas between.
    topic_prefix: str = "tapeline."
    replication: int = 1
    tls: bool = False
    tls_ca_file: str | None = None  # The system's authorities otherwise.
    tls_certificate_file: str | None = None
    tls_key_file: str | None = None
    sasl_mechanism: SaslMechanism = "SCRAM-SHA-256"
    sasl_username: str | None = None
    sasl_password_file: str | None = None

    def __post_init__(self) -> None:
        for each in self.address.split(","):
            found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", each)
            if not found or not 0 < int(found[1]) < 1 << 16:
                raise ValueError("a broker's address is HOST:PORT, or several with commas between")
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}", self.topic_prefix):
            raise ValueError("a topic prefix is up to 200 letters, digits, '.', '_' and '-'")
        if self.replication < 1:
            raise ValueError("replication must be at least 1")
        if self.sasl_mechanism not in get_args(SaslMechanism):
            raise ValueError(f"the SASL mechanism is one of {', '.join(get_args(SaslMechanism))}")
        if bool(self.sasl_username) != bool(self.sasl_password_file):
            raise ValueError("SASL needs both a user name and a password file")
        if bool(self.tls_certificate_file) != bool(self.tls_key_file):
            raise ValueError("a client certificate needs both its file and its key's")
        if not self.tls and (self.tls_ca_file or self.tls_certificate_file):
            raise ValueError("TLS files are given, but TLS is off")
        if not self.tls and self.sasl_username and self.sasl_mechanism == "PLAIN":
            raise ValueError("SASL PLAIN sends the password as it is, so it needs TLS")

    def topic(self, name: str) -> str:
        return self.topic_prefix + name

    def client_settings(self) -> dict[str, Any]:
        """For any librdkafka client. They hold the password: never print them."""
        settings = {
            "bootstrap.servers": self.address,
            "client.id": "tapeline",
            "security.protocol": ("sasl_" if self.sasl_username else "")
            + ("ssl" if self.tls else "plaintext"),
            "ssl.ca.location": self.tls_ca_file,
            "ssl.certificate.location": self.tls_certificate_file,
            "ssl.key.location": self.tls_key_file,
            "log_level": 0,  # It would write to stderr. Errors reach us through `error_cb`.
            "enable.metrics.push": False,
            "allow.auto.create.topics": False,
            "socket.nagle.disable": True,
            "socket.keepalive.enable": True,
            "socket.timeout.ms": 5000,
            "socket.connection.setup.timeout.ms": 5000,
            "reconnect.backoff.ms": 20,
            "reconnect.backoff.max.ms": 250,
            "retry.backoff.ms": 20,
            "retry.backoff.max.ms": 250,
        }
        if self.sasl_password_file:
            settings["sasl.mechanism"] = self.sasl_mechanism
            settings["sasl.username"] = self.sasl_username
            settings["sasl.password"] = Path(self.sasl_password_file).read_text().rstrip("\r\n")
        return {name: value for name, value in settings.items() if value is not None}

    def prepare_topic(self, name: str, *, durable: bool = False) -> None:
        """Create the topic if it is missing. Raise `TopicUnfit` if it could lose records."""
        topic = self.topic(name)
        connection = Connection(self, AdminClient)
        admin = connection.client
        with connection.asking():
            cluster = admin.list_topics(topic, timeout=REQUEST_TIMEOUT_S)
            if (cluster.cluster_id or "").startswith("mockCluster"):
                # librdkafka's own test broker has no settings, and makes topics when asked of them.
                _logger.info("%s is on a mock broker, which keeps only its last 5 MB", topic)
                maker = Connection(self, Producer, {"allow.auto.create.topics": True})
                maker.client.list_topics(topic, timeout=REQUEST_TIMEOUT_S)
                return
            if not cluster.topics[topic].partitions:
                _create(admin, topic, self.replication, durable)
        replicas, settings = connection.insist(partial(_describe, admin, topic))
        if faults := topic_faults(replicas, settings, self.replication, durable):
            raise TopicUnfit(f"topic {topic} is not fit for a log: {'; '.join(faults)}")


class Connection(Generic[_Client]):
    """A librdkafka client, which tells why a request failed apart from the request itself."""

    def __init__(
        self,
        broker: Broker,
        kind: Callable[[dict[str, Any]], _Client],
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._address = broker.address
        causes: deque[str] = deque(maxlen=1)
        self._causes = causes

        def note(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                causes.append(error.str())

        try:
            self.client: _Client = kind(
                {**broker.client_settings(), "error_cb": note, **(settings or {})}
            )
        except KafkaException as error:
            raise self.unreachable(error.args[0].str()) from None

    def unreachable(self, symptom: str) -> BrokerUnreachable:
        cause = self._causes.pop() if self._causes else symptom
        return BrokerUnreachable(f"cannot use the broker at {self._address}: {_one_line(cause)}")

    @contextmanager
    def asking(self) -> Iterator[None]:
        """For a consumer, a failure here may drop a message: assign it again afterwards."""
        try:
            yield
        except KafkaException as error:
            self.client.poll(0)  # Runs `error_cb`.
            raise self.unreachable(error.args[0].str()) from None

    def insist(self, request: Callable[[float], _Answer]) -> _Answer:
        """Give `request` the seconds left, and ask again through an election or a reconnection."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        with self.asking():
            while True:
                try:
                    return request(max(_RETRY_S, deadline - time.monotonic()))
                except KafkaException:
                    if time.monotonic() + _RETRY_S > deadline:
                        raise
                    time.sleep(_RETRY_S)


def topic_faults(
    replicas: list[int], settings: Mapping[str, str], replication: int, durable: bool
) -> list[str]:
    """`replicas` has a count for each partition. A setting that the broker lacks cannot harm."""
    if len(replicas) != 1:
        return [f"it has {len(replicas)} partitions, and must have 1"]
    faults = []
    if replicas[0] < replication:
        faults.append(f"its replication is {replicas[0]}, and must be {replication}")
    for name, wanted in _wanted_settings(replicas[0], durable).items():
        if name in settings and not _IS_AS_SAFE.get(name, str.__eq__)(settings[name], wanted):
            faults.append(f"{name} is {settings[name]}, and must be {wanted}")
    return faults


def _wanted_settings(replication: int, durable: bool) -> dict[str, str]:
    wanted = {
        "cleanup.policy": "delete",
        "retention.ms": "-1",
        "retention.bytes": "-1",
        "unclean.leader.election.enable": "false",
        "min.insync.replicas": str(min(2, replication)),
        "max.message.bytes": str(1 << 20),
        "write.caching": "false",  # Redpanda's: with it on, it acknowledges before it syncs.
    }
    if durable and replication == 1:
        wanted["flush.messages"] = "1"  # Kafka counts on replicas, and does not sync unless told.
    return wanted


_IS_AS_SAFE: dict[str, Callable[[str, str], bool]] = {
    "cleanup.policy": lambda found, _: "compact" not in found,
    "min.insync.replicas": lambda found, wanted: int(found) >= int(wanted),
    "max.message.bytes": lambda found, _: int(found) >= MAX_MESSAGE_BYTES,
    "write.caching": lambda found, _: found != "true",
}


def _create(admin: AdminClient, topic: str, replication: int, durable: bool) -> None:
    for_redpanda = _wanted_settings(replication, durable)
    for_kafka = {name: value for name, value in for_redpanda.items() if name != "write.caching"}
    for settings in (for_redpanda, for_kafka):  # Kafka refuses a setting that it does not know.
        request = NewTopic(topic, 1, replication, config=settings)
        try:
            admin.create_topics([request], request_timeout=2 * REQUEST_TIMEOUT_S)[topic].result()
            return
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() == KafkaError.TOPIC_ALREADY_EXISTS:
                return
            if error.code() < 0 or error.retriable():  # Codes below 0 are the client's own.
                raise
            if error.code() != KafkaError.INVALID_CONFIG:
                break
    raise TopicUnfit(f"topic {topic} cannot be created: {_one_line(error.str())}")


def _describe(admin: AdminClient, topic: str, timeout_s: float) -> tuple[list[int], dict[str, str]]:
    found = admin.list_topics(topic, timeout=timeout_s).topics[topic]
    if found.error:
        raise KafkaException(found.error)
    resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
    entries = admin.describe_configs([resource], request_timeout=timeout_s)[resource].result()
    replicas = [len(partition.replicas) for partition in found.partitions.values()]
    return replicas, {name: each.value for name, each in entries.items() if each.value is not None}


def _one_line(text: str) -> str:
    return " ".join(text.split())
