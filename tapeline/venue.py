"""A folder remembers its desk's venue, so that `tapeline audit` can ask it. It holds no key."""

from msgspec import DecodeError, json

from connectors.hyperliquid.settings import VenueSettings
from tapeline.errors import UserError
from tapeline.folder import DataFolder


def check_venue(settings: VenueSettings | None, *, sandbox: bool) -> None:
    if settings and settings.real_money and sandbox:
        raise UserError("a sandbox's money is play money, so its [desk] cannot have real_money")


def remember_venue(folder: DataFolder, settings: VenueSettings | None) -> None:
    if settings:
        draft = folder.venue_file.with_suffix(".draft")
        draft.touch(0o600)
        draft.write_bytes(json.encode(settings))
        draft.replace(folder.venue_file)


def recall_venue(folder: DataFolder) -> VenueSettings | None:
    try:
        return json.decode(folder.venue_file.read_bytes(), type=VenueSettings)
    except FileNotFoundError:
        return None
    except DecodeError as error:
        raise UserError(f"{folder.venue_file} cannot be read: {error}") from None
