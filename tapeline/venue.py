"""A folder remembers its desk's venue, so that `tapeline audit` can ask it. It holds no key."""

from msgspec import json

from connectors.hyperliquid.settings import VenueSettings
from streams.files import write_whole
from tapeline.errors import UserError
from tapeline.files import read_json
from tapeline.folder import DataFolder


def check_venue(settings: VenueSettings | None, *, sandbox: bool) -> None:
    if settings and settings.real_money and sandbox:
        raise UserError("a sandbox's money is play money, so its [desk] cannot have real_money")


def remember_venue(folder: DataFolder, settings: VenueSettings | None) -> None:
    if settings:
        write_whole(folder.venue_file, json.encode(settings))


def recall_venue(folder: DataFolder) -> VenueSettings | None:
    return read_json(folder.venue_file, VenueSettings)
