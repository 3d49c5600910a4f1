"""Records a small data folder from a short run of the simulation: `make recorded`."""

import asyncio
import logging
import shutil
from contextlib import closing
from pathlib import Path

from msgspec import json

from api.console.passwords import Passwords
from engine.admission.request import operate
from schemas import notes
from schemas.batches import digest_text
from schemas.login_notes import SetPassword, StartLogin
from schemas.specs import DAY_US, HOUR_US
from tapeline.folder import DataFolder
from tapeline.identity import FOLDER_FORMAT, Identity, write_identity
from tests.simulation.exchange import LONG_STEPS, Exchange
from tests.simulation.markets import USDT

FOLDER = DataFolder(Path(__file__).parent / f"format-{FOLDER_FORMAT}")
EXPECTED_FILE = FOLDER.root.with_suffix(".json")
MASTER_KEY = b"not a secret, only for tests".ljust(32, b".")
ACCOUNT, KEY_ID, SIGNER = 5, "0123456789abcdef", "0x" + "ab" * 20


def simulated():
    """It stops in mid-flight, with orders, positions and withdrawals open."""
    exchange = Exchange(12, LONG_STEPS)
    exchange.funding_interval_us = 8 * HOUR_US  # `serve` settles every funding since.
    exchange.open()
    world = exchange.world
    sealed_hash = asyncio.run(Passwords(MASTER_KEY).sealed_hash("not a secret"))
    for note in (
        notes.IssueKey(KEY_ID, ACCOUNT),
        notes.AddSigner(SIGNER, ACCOUNT),
        notes.UseNonce(SIGNER, world.now_us // 1000),
        SetPassword(0, "ada", sealed_hash),  # A sign-up, which opens the next account.
        StartLogin("a login", DAY_US, ACCOUNT + 1, 1),
    ):
        world.submit(request := operate(note))
        world.settle()
        assert not request.reason, note
    world.run(1500)
    return world


def record():
    world = simulated()
    shutil.rmtree(FOLDER.root, ignore_errors=True)
    FOLDER.root.mkdir()
    write_identity(FOLDER, Identity(FOLDER_FORMAT, sandbox=True))
    FOLDER.master_key_file.write_bytes(MASTER_KEY)
    with closing(FOLDER.commands.writer()) as writer:
        for payload in world.commands.payloads:
            writer.append(payload)
    expected = {
        "digest": digest_text(world.sequencer.view.digest),
        "usdt_units": world.observer.referee.model.owned[ACCOUNT, USDT.id],
    }
    EXPECTED_FILE.write_bytes(json.encode(expected) + b"\n")


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    record()
