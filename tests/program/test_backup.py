"""`tapeline backup` and `restore`, on a real exchange under load."""

import json
import os
import re
import shutil
import signal
from contextlib import closing

import pytest

from flows.checkpoint import load_view
from schemas.batches import digest_text
from tapeline.errors import ONE_LINE_ERRORS
from tapeline.folder import DataFolder
from tapeline.identity import establish_identity
from tapeline.recovery.backup import back_up, restore
from tests import warm
from tests.program.load import Load, check_nothing_is_lost, place
from tests.running import ENVIRONMENT, TAPELINE, Running, output_of, tapeline


def test_a_backup_under_load_has_every_answered_order_and_the_same_keys(tmp_path):
    backup, restored = tmp_path / "backup", tmp_path / "restored"
    with Running(tmp_path / "data") as exchange:
        trader, data = exchange.account(USDT=1000), exchange.folder.root
        with Load(exchange) as load:
            load.await_answers()
            first = output_of("backup", "--data", data, backup)
            load.await_answers()
            answered = dict(load.answered)
            second = output_of("backup", "--data", data, backup)
        assert not load.failed
        exchange.stop()
    (held, _), (last, new) = (re.findall(r"\d+", text)[:2] for text in (first, second))
    assert int(last) - int(held) == int(new) > 0
    assert "holds the master key" in first
    output_of("restore", backup, "--data", restored)
    assert not any(path.stat().st_mode & 0o077 for path in [backup, *backup.rglob("*")])
    assert (
        "neither empty nor" in tapeline("serve", "--sandbox", "--data", backup, "--port", 0).stderr
    )
    with Running(restored) as exchange:
        answered["after"] = place(exchange.ccxt(trader), "BUY", 900, name="after")
        exchange.account(BTC=1)  # The owner's token works too.
        check_nothing_is_lost(exchange, answered)

    output_of("backup", "--data", data, backup)
    assert "has a history that" in tapeline("backup", "--data", restored, backup).stderr
    restore(backup, DataFolder(tmp_path / "again"))
    digest = json.loads(output_of("replay", tmp_path / "again", "--json"))["digest"]
    assert digest == digest_text(load_view(DataFolder(data).gateway_checkpoint).digest)


def grow(folder, count, payload=b"x" * 100):
    with closing(folder.commands.writer()) as writer:
        for _ in range(count):
            writer.append(payload)


def new_folder(root):
    root.mkdir()
    establish_identity(folder := DataFolder(root), sandbox=False)
    grow(folder, 10)
    return folder


@pytest.fixture
def folder(tmp_path):
    return new_folder(tmp_path / "data")


@pytest.fixture
def backup(folder, tmp_path):
    back_up(folder, tmp_path / "backup")
    return tmp_path / "backup"


def kill_while_copying(folder, target):
    def copied_bytes():
        return sum(path.stat().st_size for path in target.glob("commands/*.log"))

    grow(folder, 40_000)
    enough = copied_bytes() + (1 << 20)
    command = [*TAPELINE, "backup", "--data", folder.root, target]
    with warm.Popen(command, env=ENVIRONMENT) as process:
        while process.poll() is None and copied_bytes() < enough:
            os.sched_yield()
        process.kill()
    assert process.returncode == -signal.SIGKILL


def test_kill_9_leaves_no_backup_or_the_last_one_and_the_next_run_carries_on(folder, tmp_path):
    target = tmp_path / "backup"
    kill_while_copying(folder, target)
    refused = tapeline("restore", target, "--data", tmp_path / "restored")
    assert "not a complete backup" in refused.stderr
    head, new = back_up(folder, target)
    assert 0 < new < head.batch == folder.commands.last_number()

    kill_while_copying(folder, target)
    assert json.loads((target / "backup.json").read_text())["verified"]["batch"] == head.batch
    assert restore(target, DataFolder(tmp_path / "restored")).batch >= head.batch
    assert back_up(folder, target)[0].batch == folder.commands.last_number()


def refusal(call, *arguments):
    with pytest.raises(ONE_LINE_ERRORS) as error:
        call(*arguments)
    return str(error.value)


def flip_last_byte(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def damage_a_record(root):
    flip_last_byte(next(root.glob("commands/*.log")))


def damage_the_key(root):
    flip_last_byte(root / "master.key")


def lose_the_log(root):
    shutil.rmtree(root / "commands")


def rewrite_the_log(root):
    lose_the_log(root)
    grow(DataFolder(root), 10, b"other")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (damage_a_record, "record 10: the payload fails its checksum"),
        (damage_the_key, "not the key that was backed up"),
        (lose_the_log, "does not reach batch 10"),
        (rewrite_the_log, "does not reach batch 10"),
    ],
)
def test_a_harmed_backup_is_not_restored(backup, tmp_path, harm, cause):
    harm(backup)
    assert cause in refusal(restore, backup, DataFolder(tmp_path / "restored"))
    assert not (tmp_path / "restored").exists()


def test_damage_on_either_side_fails_a_backup(folder, backup):
    grow(folder, 5)
    damage_a_record(folder.root)
    assert "record 15" in refusal(back_up, folder, backup)
    damage_a_record(backup)
    assert str(backup) in refusal(back_up, folder, backup)
    assert json.loads((backup / "backup.json").read_text())["verified"]["batch"] == 10


def test_folders_that_hold_something_else_are_left_alone(folder, backup, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    other = new_folder(tmp_path / "other")
    before = contents()
    assert "backup of another exchange" in refusal(back_up, other, backup)
    assert "not empty" in refusal(back_up, folder, other.root)
    assert "must be apart" in refusal(back_up, folder, folder.root / "inside")
    assert "not a data folder" in refusal(back_up, DataFolder(backup), tmp_path / "new")
    assert "not empty" in refusal(restore, backup, other)
    assert "not a backup" in refusal(restore, folder.root, DataFolder(tmp_path / "new"))
    assert contents() == before


def test_an_exchange_that_is_behind_its_backup_is_refused(folder, backup, tmp_path):
    restore(backup, older := DataFolder(tmp_path / "older"))
    grow(folder, 1)
    back_up(folder, backup)
    assert "has a history that" in refusal(back_up, older, backup)
