"""`tapeline run`: separate processes that share only a broker and the master key."""

import json
import re
import signal
import subprocess
from contextlib import ExitStack, closing, suppress

from schemas.batches import CommandBatch
from schemas.note_codec import read_notes
from schemas.perpetual_notes import SetMark
from streams.log import Position
from tapeline.admin import connect
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tests.brokers import free_port
from tests.running import ENVIRONMENT, TAPELINE, eventually, output_of

PERPETUAL = "BTCUSDT-PERP"


def test_roles_wait_for_each_other_share_a_sandbox_and_stop_cleanly(noida_broker, tmp_path):
    link_port = free_port()
    environment = ENVIRONMENT | {
        "TAPELINE_BROKER": noida_broker.address,
        "TAPELINE_TOPIC_PREFIX": noida_broker.topic_prefix.removesuffix("."),
        "TAPELINE_MASTER_KEY_FILE": str(tmp_path / "master.key"),
        "TAPELINE_SANDBOX": "true",
        "TAPELINE_PORT": "0",
        "TAPELINE_LINK_PORT": str(link_port),
        "TAPELINE_SEQUENCER": f"127.0.0.1:{link_port}",
    }

    def said(name):
        return (tmp_path / f"{name}.log").read_text()

    with ExitStack() as running:
        processes = {}
        for name in ("gateway-a", "gateway-b", "sequencer", "core"):
            command = [*TAPELINE, "run", re.sub("-.$", "", name), "--data", tmp_path / name]
            log = running.enter_context((tmp_path / f"{name}.log").open("w"))
            processes[name] = subprocess.Popen(command, env=environment, stderr=log)
            running.enter_context(processes[name])
            running.callback(processes[name].kill)
            running.callback(lambda name=name: print(said(name)))  # Shown if the test failed.
        eventually(lambda: "waiting for `tapeline init`" in said("core"))
        output_of("init", env=environment)
        eventually(lambda: "taking requests" in said("sequencer"))

        def call(gateway, *request):
            with suppress(UserError):
                return connect(tmp_path / gateway, None).call(*request)

        for gateway, price in (("gateway-a", "50000"), ("gateway-b", "51000")):
            pin = gateway, "PUT", f"/sandbox/indexes/{PERPETUAL}", {"price": price}
            eventually(lambda pin=pin: call(*pin))
        # The sequencer logs a pinned index again each second, and it must be the later choice.
        commands = DataFolder(tmp_path / "core").commands
        after = Position(commands.last_number())
        assert set(eventually(lambda: _marks(commands, after))) == {5_100_000}
        made = output_of("account", "create", "--data", tmp_path / "gateway-a", "--json")
        assert call("gateway-b", "GET", f"/accounts/{json.loads(made)['account']}")

        for name, process in processes.items():
            process.send_signal(signal.SIGINT if name == "core" else signal.SIGTERM)
            assert process.wait(60) == 0
        assert said("core").count("waiting for `tapeline init`") == 1


def _marks(commands, after):
    with closing(commands.reader(after)) as reader:
        batches = [CommandBatch.decode(record.payload) for record in reader.read()]
    notes = [note for batch in batches for _, note in read_notes(batch.notes)]
    return [note.index_ticks for note in notes if isinstance(note, SetMark)]
