"""What a data folder is given at its first start, for good: a format, a kind and a master key."""

import hashlib
import secrets
from pathlib import Path

from msgspec import Struct, json

from streams.files import draft_of, write_whole
from streams.segment import sync_path
from tapeline.errors import UserError
from tapeline.files import read_json
from tapeline.folder import DataFolder
from tapeline.services import Services

FOLDER_FORMAT = 1
MASTER_KEY_BYTES = 32


class Identity(Struct, omit_defaults=True):
    format: int
    sandbox: bool
    # These are for a folder whose logs are topics.
    services: Services = Services()
    exchange: str = ""  # The id in the broker's charter.
    first_hash: str = ""  # Of the command log's first batch.

    def check_format(self, root: Path) -> None:
        if self.format != FOLDER_FORMAT:
            raise UserError(
                f"{root} has format {self.format}, and this release reads {FOLDER_FORMAT}"
            )


def read_identity(folder: DataFolder) -> Identity:
    if (identity := read_json(path := folder.identity_file, Identity)) is None:
        raise UserError(f"{folder.root} is not a data folder: it has no {path.name}")
    identity.check_format(folder.root)
    return identity


def write_identity(folder: DataFolder, identity: Identity) -> None:
    write_whole(folder.identity_file, json.encode(identity) + b"\n")
    sync_path(folder.root.parent)


def check_identity(folder: DataFolder, *, sandbox: bool) -> None:
    """Refuse a folder that is neither new nor ours of this kind. It is left as it was."""
    check_is_ours(folder)
    if not folder.identity_file.exists():
        return
    identity = read_identity(folder)
    if identity.sandbox and not sandbox:
        raise UserError(f"{folder.root} is a sandbox for good: serve it with --sandbox")
    if sandbox and not identity.sandbox:
        raise UserError(f"{folder.root} is a real exchange's folder, and cannot become a sandbox")


def establish_identity(folder: DataFolder, *, sandbox: bool) -> None:
    """Write whatever a first start has not yet. The caller holds the folder's lock."""
    check_identity(folder, sandbox=sandbox)
    if not folder.identity_file.exists():
        write_identity(folder, Identity(FOLDER_FORMAT, sandbox))
    if not folder.master_key_file.exists() and not folder.has_commands:
        write_whole(folder.master_key_file, secrets.token_bytes(MASTER_KEY_BYTES))
    read_master_key(folder)


def read_master_key(folder: DataFolder) -> bytes:
    return read_key_file(folder.master_key_file)


def read_key_file(path: Path) -> bytes:
    if not path.exists() or len(key := path.read_bytes()) != MASTER_KEY_BYTES:
        raise UserError(
            f"{path} is missing or damaged, and every API secret derives from it: "
            "restore it from a backup"
        )
    return key


def fingerprint(master_key: bytes) -> str:
    return hashlib.sha256(b"tapeline fingerprint" + master_key).hexdigest()


def check_logs(folder: DataFolder) -> None:
    """For a command that only reads. The broker may have been given to another exchange since."""
    if not folder.has_commands:
        raise UserError(f"{folder.root} is not a data folder: it has no command log")
    if (services := folder.services).broker:
        from tapeline.deployment import check_folder, read_charter

        check_folder(folder, services, read_charter(services))


def check_is_ours(folder: DataFolder) -> None:
    if not folder.root.exists() or folder.identity_file.exists():
        return
    harmless = {folder.lock_file, draft_of(folder.identity_file), folder.root / "lost+found"}
    if strangers := sorted(set(folder.root.iterdir()) - harmless):
        raise UserError(
            f"{folder.root} is neither empty nor a Tapeline data folder: "
            f"it has {strangers[0].name!r} and no {folder.identity_file.name}"
        )
