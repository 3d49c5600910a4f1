"""`serve --broker`: one exchange, which trades and is killed, and is then checked in every way."""

import asyncio
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from flows.checkpoint import load_view
from schemas.batches import digest_text
from tapeline.folder import DataFolder
from tapeline.identity import read_identity, write_identity
from tapeline.plan import Config, Plan
from tapeline.processes.sequencer import Sequencing
from tests.brokers import REAL_ADDRESS, free_port, fresh
from tests.program.load import Load
from tests.running import Running, eventually, output_of, tapeline


def flags_of(broker):
    return "--broker", broker.address, "--topic-prefix", broker.topic_prefix.removesuffix(".")


def refusal(*arguments):
    result = tapeline(*arguments)
    assert result.returncode
    [line] = result.stderr.splitlines()
    return line


@pytest.fixture(scope="module")
def traded(tmp_path_factory, request):
    """A stopped exchange, with its `broker` and what was seen of it while it ran."""
    broker = fresh(REAL_ADDRESS or request.getfixturevalue("noida_address"))
    with Running(tmp_path_factory.mktemp("broker") / "data", *flags_of(broker)) as exchange:
        exchange.broker, data = broker, exchange.folder.root
        with Load(exchange, threads=2) as load:
            load.await_answers(20)
            exchange.kill("core")
            load.await_answers(20)
            exchange.threads = list(Path(f"/proc/{exchange.process.pid}/task").iterdir())
            exchange.kill()
            exchange.flags = ()  # The folder remembers.
            exchange.start()
            load.await_answers(20)
        exchange.answered = load.answered
        exchange.orders = exchange.sql("SELECT client_order_id, order_id FROM orders")
        exchange.audit = tapeline("audit", "--data", data)
        exchange.stop()
        yield exchange


def test_kill_9_loses_no_answered_order_and_the_audit_passes(traded):
    stored = [(order["client_order_id"], order["order_id"]) for order in traded.orders]
    assert len(set(stored)) == len(stored)
    assert traded.answered.items() <= set(stored)
    assert traded.audit.returncode == 0, traded.audit.stdout + traded.audit.stderr
    assert not (traded.folder.root / "commands").exists()


def test_the_supervisor_forks_with_no_thread_of_the_brokers_client(traded):
    assert len(traded.threads) == 1


def test_the_topic_and_a_restored_backup_replay_to_the_live_digest(traded, tmp_path):
    live = digest_text(load_view(traded.folder.gateway_checkpoint).digest)
    output_of("backup", "--data", traded.folder.root, tmp_path / "backup")
    restore = "restore", tmp_path / "backup", "--data", tmp_path / "restored"
    assert "is not empty" in refusal(*restore, *flags_of(traded.broker))
    output_of(*restore, *flags_of(fresh(traded.broker.address)))
    assert "(0 new)" in output_of("backup", "--data", tmp_path / "restored", tmp_path / "backup")
    for source in (traded.folder.services, tmp_path / "restored"):
        replayed = json.loads(output_of("replay", source, "--json"))
        assert replayed["trades"]
        assert replayed["digest"] == live


def test_serve_does_not_take_itself_for_the_only_sequencer_on_a_broker(traded):
    async def is_surely_alone():
        return Sequencing(Plan(str(traded.folder.root), True, Config())).is_surely_alone

    assert not asyncio.run(is_surely_alone())


def test_trades_are_published(traded):
    with closing(Consumer(traded.broker.client_settings() | {"group.id": "test"})) as consumer:
        consumer.assign([TopicPartition(traded.broker.topic("trade.matched"), 0, 0)])
        assert json.loads(eventually(lambda: consumer.poll(0.1)).value())["symbol"] == "BTCUSDT"


def test_init_is_safe_to_repeat_and_refuses_what_is_not_the_exchanges(traded, tmp_path):
    key, password = traded.folder.master_key_file, tmp_path / "password"
    init = "init", *flags_of(traded.broker), "--secret", password, "--master-key-file"
    assert read_identity(traded.folder).exchange in output_of(*init, key, "--sandbox")
    made = password.read_bytes()
    assert "is a sandbox for good" in refusal(*init, key)
    assert "restore it" in refusal(*init, tmp_path / "lost.key", "--sandbox")
    assert password.read_bytes() == made
    assert password.stat().st_mode & 0o777 == 0o600
    assert not (tmp_path / "lost.key").exists()


def test_a_role_is_refused_with_another_kind_key_or_folder(traded, tmp_path):
    own, other = flags_of(traded.broker), flags_of(fresh(traded.broker.address))
    key, copy = ("--master-key-file", tmp_path / "other.key"), tmp_path / "copy"
    output_of("init", *other, *key)
    copy.mkdir()
    shutil.copy(traded.folder.identity_file, copy)
    run = "run", "risk", "--data"
    assert "is a sandbox for good" in refusal(*run, tmp_path / "a", *own, *key)
    assert "is not the master key of" in refusal(*run, tmp_path / "a", *own, *key, "--sandbox")
    assert "belongs to another exchange" in refusal(*run, copy, *other, *key)
    identity = read_identity(folder := DataFolder(copy))
    assert identity.first_hash
    identity.first_hash = "0" * 64
    write_identity(folder, identity)
    assert "another command log" in refusal("run", "core", "--data", copy, *own, "--sandbox")


def test_a_cluster_off_loopback_must_be_asked_for(tmp_path):
    core = "run", "core", "--data", tmp_path, "--cluster"
    assert "--trust-cluster-network" in refusal(*core, "127.0.0.1:1,0.0.0.0:2")
    # These get as far as the next check, so nothing listens or connects.
    assert "where the broker is" in refusal(*core, "127.0.0.1:1,[::1]:2,localhost:3")
    assert "where the broker is" in refusal(*core, "0.0.0.0:2", "--trust-cluster-network")


def test_an_absent_broker_and_an_unfit_topic_are_each_told_in_one_line(noida_broker, tmp_path):
    serve, absent = ("serve", "--data", tmp_path / "data"), f"127.0.0.1:{free_port()}"
    assert f"cannot use the broker at {absent}" in refusal(*serve, "--broker", absent)
    admin = AdminClient(noida_broker.client_settings())
    [made] = admin.create_topics([NewTopic(noida_broker.topic("commands"), 2, 1)]).values()
    made.result()
    assert "it has 2 partitions" in refusal(*serve, *flags_of(noida_broker))
