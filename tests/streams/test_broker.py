"""A broker's settings, the check of its topics, and TLS and SASL on the way to it."""

import asyncio
import datetime
import ipaddress
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec.structs import replace

from streams import broker as broker_module
from streams.broker import Broker, BrokerUnreachable, TopicUnfit, topic_faults
from streams.kafka_log import KafkaLog
from tests.brokers import free_port, fresh
from tests.streams.helpers import fill, numbers, read_all

PASSWORD = "correct horse"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(broker_module, "REQUEST_TIMEOUT_S", 1.0)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"address": "localhost"}, "HOST:PORT"),
        ({"address": "localhost:65536"}, "HOST:PORT"),
        ({"address": "user:secret@localhost:1"}, "HOST:PORT"),
        ({"topic_prefix": "a b"}, "topic prefix"),
        ({"replication": 0}, "at least 1"),
        ({"sasl_mechanism": "GSSAPI"}, "one of SCRAM"),
        ({"sasl_username": "u"}, "password file"),
        ({"tls": True, "tls_key_file": "k"}, "client certificate"),
        ({"tls_ca_file": "ca"}, "TLS is off"),
        ({"sasl_username": "u", "sasl_password_file": "p", "sasl_mechanism": "PLAIN"}, "needs TLS"),
    ],
)
def test_bad_settings_are_named(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        Broker(**{"address": "localhost:1,[::1]:2", **settings})


@pytest.mark.usefixtures("impatient")
def test_a_missing_broker_is_one_line_and_nothing_on_stderr(impatient, capfd):
    log = KafkaLog(Broker(f"127.0.0.1:{free_port()}"), "log", durable=True)
    with ThreadPoolExecutor() as pool:
        for failed in map(pool.submit, (log.writer, log.last_number, lambda: read_all(log))):
            with pytest.raises(BrokerUnreachable, match=r"\Acannot use .*Connection refused.*\Z"):
                failed.result()
    assert capfd.readouterr().err == ""


def test_a_topic_made_with_a_brokers_defaults_is_refused(noida_broker):
    admin = AdminClient(noida_broker.client_settings())
    settings = {"cleanup.policy": "compact", "max.message.bytes": "5000"}
    topics = [
        NewTopic(noida_broker.topic("wide"), 3, 1),
        NewTopic(noida_broker.topic("lossy"), 1, 1, config=settings),
    ]
    for created in admin.create_topics(topics).values():
        created.result()
    with pytest.raises(TopicUnfit, match="it has 3 partitions, and must have 1"):
        KafkaLog(noida_broker, "wide", durable=True).writer()
    faults = r"cleanup.policy is compact.*retention.ms is \d+, and must be -1.*bytes is 5000"
    with pytest.raises(TopicUnfit, match=faults):
        KafkaLog(noida_broker, "lossy", durable=True).writer()


def test_more_replicas_than_brokers_is_refused(noida_broker):
    with pytest.raises(TopicUnfit, match=r"(?i)replica"):
        replace(noida_broker, replication=99).prepare_topic("log")


@pytest.mark.parametrize(
    ("replicas", "name", "bad", "good"),
    [
        (1, "retention.bytes", "1000", "-1"),
        (1, "cleanup.policy", "compact,delete", "none"),
        (1, "flush.messages", "9223372036854775807", "1"),
        (1, "max.message.bytes", "999999", "1048588"),
        (3, "unclean.leader.election.enable", "true", "false"),
        (3, "min.insync.replicas", "1", "3"),
        (3, "write.caching", "true", "disabled"),
    ],
)
def test_each_unsafe_setting_is_named(replicas, name, bad, good):
    assert topic_faults([replicas], {name: good}, replicas, durable=True) == []
    (fault,) = topic_faults([replicas], {name: bad}, replicas, durable=True)
    assert fault.startswith(f"{name} is {bad}, and must be ")


def self_signed(path, host="127.0.0.1"):
    """One file, with a key and its certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={path.name}"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = draft.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(secret + certificate.public_bytes(pem))
    return str(path)


@contextmanager
def tls_in_front(address, certificate, client_certificate=None):
    """Gives its own address, which it puts in the broker's answers, and the requests it saw."""
    host, inner_port = address.split(":")
    port, requests = free_port(), []
    inner, outer = (host.encode() + int(each).to_bytes(4) for each in (inner_port, port))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    if client_certificate:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(client_certificate)

    async def relay(source, target, seen):
        with suppress(OSError, EOFError):
            while size := await source.readexactly(4):
                seen.append(await source.readexactly(int.from_bytes(size)))
                target.write(size + seen[-1].replace(inner, outer))
        target.close()

    async def connected(from_client, to_client):
        from_broker, to_broker = await asyncio.open_connection(host, inner_port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(
                relay(from_client, to_broker, requests), relay(from_broker, to_client, [])
            )

    async def serve():
        server = await asyncio.start_server(connected, host, port, ssl=context)
        listening.set()
        await asyncio.to_thread(done.wait)
        server.close()

    listening, done = threading.Event(), threading.Event()
    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        assert listening.wait(30)
        yield f"{host}:{port}", requests
    finally:
        done.set()
        thread.join()


def test_a_log_works_over_mutual_tls_and_sasl(noida_address, tmp_path):
    server, client = self_signed(tmp_path / "server"), self_signed(tmp_path / "client")
    (tmp_path / "password").write_text(PASSWORD + "\n")
    with tls_in_front(noida_address, server, client) as (address, requests):
        broker = fresh(
            address,
            tls=True,
            tls_ca_file=server,
            tls_certificate_file=client,
            tls_key_file=client,
            sasl_mechanism="PLAIN",
            sasl_username="core",
            sasl_password_file=str(tmp_path / "password"),
        )
        log = KafkaLog(broker, "log", durable=True)
        fill(log, 3)
        assert numbers(read_all(log)) == [1, 2, 3]
    sent = b"".join(requests)
    assert b"\0core\0" + PASSWORD.encode() in sent
    assert PASSWORD.encode() + b"\n" not in sent
    assert PASSWORD not in repr(broker)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("flaw", ["another authority", "another host"])
def test_a_wrong_certificate_is_refused_before_anything_is_sent(noida_address, tmp_path, flaw):
    server = self_signed(tmp_path / "server", "127.0.0.2" if "host" in flaw else "127.0.0.1")
    trusted = server if "host" in flaw else self_signed(tmp_path / "other")
    with tls_in_front(noida_address, server) as (address, requests):
        log = KafkaLog(fresh(address, tls=True, tls_ca_file=trusted), "log", durable=True)
        with pytest.raises(BrokerUnreachable, match="certificate verify failed"):
            log.last_number()
    assert requests == []


@pytest.mark.usefixtures("impatient")
def test_a_failed_login_is_named_without_the_password(noida_address, tmp_path):
    (password_file := tmp_path / "password").write_text(PASSWORD)
    broker = fresh(noida_address, sasl_username="core", sasl_password_file=str(password_file))
    with pytest.raises(BrokerUnreachable, match="SASL authentication error") as failure:
        broker.prepare_topic("log")  # noida-db cannot finish SCRAM.
    assert PASSWORD not in str(failure.value)
