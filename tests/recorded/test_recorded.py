"""A folder that an earlier commit wrote must still be read, to the same digest."""

import json
import shutil
from contextlib import closing
from decimal import Decimal

import pytest

from api.keys import api_key_of, secret_of
from schemas.batches import CommandBatch
from schemas.note_codec import read_notes
from tapeline.folder import DataFolder
from tests.api.clients import aimed
from tests.recorded.record import EXPECTED_FILE, FOLDER, KEY_ID, MASTER_KEY
from tests.running import Running, output_of
from tests.simulation.markets import USDT

EXPECTED = json.loads(EXPECTED_FILE.read_text())


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(FOLDER.root, tmp_path / "data")


def test_it_is_small_and_has_every_feature(data):
    assert sum(path.stat().st_size for path in data.rglob("*") if path.is_file()) < 200_000
    with closing(DataFolder(data).commands.reader()) as reader:
        batches = [CommandBatch.decode(record.payload) for record in reader.read()]
    kinds = {type(note).__name__ for batch in batches for _, note in read_notes(batch.notes)}
    wanted = {"Conditions", "SetMark", "Transfer", "Deal", "VenueOrder", "Booking", "Withdrawal"}
    assert (wanted | {"Payment", "AddSigner", "SetPassword", "StartLogin"}) - kinds == set()


def test_replay_gives_the_recorded_digest(data):
    assert json.loads(output_of("replay", data, "--json"))["digest"] == EXPECTED["digest"]


def test_serve_opens_it_and_a_recorded_key_reads_its_balance(data):
    from binance import Client

    api_key = api_key_of(MASTER_KEY, KEY_ID)
    with Running(data) as exchange:
        client = aimed(Client, exchange.url)(api_key, secret_of(MASTER_KEY, api_key))
        balance = client.get_asset_balance("USDT")
        client.close_connection()
    total = Decimal(balance["free"]) + Decimal(balance["locked"])
    assert total.scaleb(USDT.scale) == EXPECTED["usdt_units"]
