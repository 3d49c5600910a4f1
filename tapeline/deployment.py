"""An exchange on a broker. Its charter there says which it is, since its roles share no folder."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from streams.broker import BrokerUnreachable
from streams.commands import position_at
from streams.files import write_secret
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import (
    FOLDER_FORMAT,
    MASTER_KEY_BYTES,
    Identity,
    fingerprint,
    read_identity,
    read_key_file,
    write_identity,
)
from tapeline.services import COMMANDS, IDENTITY, IS_DURABLE, Services, topic_log

_RETRY_S = 0.1
_Found = TypeVar("_Found")

logger = logging.getLogger(__name__)


class Charter(Struct, frozen=True):
    """The one record of the identity topic."""

    format: int
    exchange: str
    sandbox: bool
    key_fingerprint: str


def read_charter(services: Services) -> Charter | None:
    """It creates nothing, so a mistyped prefix leaves no topic behind."""
    log = topic_log(services, IDENTITY)
    if not log.last_number():
        return None
    with closing(log.reader()) as reader:
        payload = reader.read(max_bytes=0)[0].payload
    try:
        charter = json.decode(payload, type=Charter)
    except DecodeError as error:
        raise UserError(f"the identity of {services} cannot be read: {error}") from None
    if charter.format != FOLDER_FORMAT:
        raise UserError(
            f"{services} has format {charter.format}, and this release reads {FOLDER_FORMAT}"
        )
    return charter


def prepare_topics(services: Services) -> None:
    """Create those that are missing, and refuse any that could lose records."""
    for name, durable in IS_DURABLE.items():
        services.to_broker().prepare_topic(name, durable=durable)


def found(services: Services, key_file: Path, *, sandbox: bool) -> Charter:
    """Make a new exchange, or check the one that is there."""
    charter = read_charter(services)
    prepare_topics(services)
    if charter is None:
        if topic_log(services, COMMANDS).last_number():
            raise UserError(f"{services} has commands, but its identity topic is empty")
        write_secret(key_file, secrets.token_bytes(MASTER_KEY_BYTES))
        charter = write_charter(services, read_key_file(key_file), sandbox=sandbox)
    check_charter(services, charter, key_file, sandbox=sandbox)
    return charter


def write_charter(services: Services, master_key: bytes, *, sandbox: bool) -> Charter:
    """Gives the one that counts, which is another's if that came first."""
    ours = Charter(FOLDER_FORMAT, secrets.token_hex(8), sandbox, fingerprint(master_key))
    with closing(topic_log(services, IDENTITY).writer()) as writer:
        if not writer.last_number:
            writer.append(json.encode(ours))
            writer.publish()
    return read_charter(services) or ours


def check_charter(
    services: Services, charter: Charter, key_file: Path | None, *, sandbox: bool
) -> None:
    if charter.sandbox and not sandbox:
        raise UserError(f"{services} is a sandbox for good: give --sandbox")
    if sandbox and not charter.sandbox:
        raise UserError(f"{services} is a real exchange, and cannot become a sandbox")
    if key_file and fingerprint(read_key_file(key_file)) != charter.key_fingerprint:
        raise UserError(f"{key_file} is not the master key of {services}")


def check_folder(folder: DataFolder, services: Services, charter: Charter | None) -> None:
    """Refuse a folder whose caches were made from anything but this exchange's log."""
    if not folder.identity_file.exists():
        return
    identity = read_identity(folder)
    if not identity.services.broker:
        raise UserError(f"{folder.root} keeps its logs in files, and cannot take a broker")
    if identity.exchange and charter is None:
        raise UserError(f"{folder.root} belongs to an exchange, and {services} has none")
    if charter and identity.exchange not in ("", charter.exchange):
        raise UserError(f"{folder.root} belongs to another exchange than {services}")
    if identity.first_hash and identity.first_hash != _first_hash(services):
        raise UserError(f"{folder.root} was made from another command log than {services} has")


def adopt(folder: DataFolder, services: Services, charter: Charter) -> None:
    """Tie a checked folder to the exchange. The caller holds its lock."""
    first_hash = _first_hash(services)
    identity = Identity(FOLDER_FORMAT, charter.sandbox, services, charter.exchange, first_hash)
    if not folder.identity_file.exists() or read_identity(folder) != identity:
        write_identity(folder, identity)


def note_first_batch(folder: DataFolder) -> None:
    """For the folder of the sequencer, which was adopted before it wrote that batch."""
    if folder.services.broker and not (identity := read_identity(folder)).first_hash:
        write_identity(folder, replace(identity, first_hash=_first_hash(folder.services)))


def _first_hash(services: Services) -> str:
    """The first batch opens a term with a random id, so no two logs share it."""
    return position_at(topic_log(services, COMMANDS), 1).chain_hash.hex()


def wait_for(awaited: str, look: Callable[[], _Found | None], limit_s: float | None) -> _Found:
    """What `look` finds, once the broker answers and it finds something. Each wait is told once."""
    started_s, told = time.monotonic(), set[bool]()
    while True:
        trouble = None
        try:
            if result := look():
                return result
        except BrokerUnreachable as error:
            trouble = error
        if limit_s is not None and time.monotonic() - started_s >= limit_s:
            raise trouble or TimeoutError(f"gave up waiting for {awaited}")
        if bool(trouble) not in told:
            told.add(bool(trouble))
            logger.info("waiting for %s", f"the broker ({trouble})" if trouble else awaited)
        time.sleep(_RETRY_S)
