"""`tapeline backup` and `restore`: copies of the command log, the keys and the identity.

Any beginning of a command log is an exchange as it once stood, so a backup needs no pause: it is
one more reader. Records are copied one by one, which checks the chain and makes the same hashes.
"""

from contextlib import closing
from pathlib import Path

from msgspec import Struct, json

from streams.commands import position_at
from streams.files import draft_of, try_to_claim, write_secret, write_whole
from streams.log import Log, LogDamaged, Position
from streams.segment import sync_path
from tapeline.errors import UserError
from tapeline.files import read_json
from tapeline.folder import DataFolder
from tapeline.identity import (
    Identity,
    check_logs,
    fingerprint,
    read_identity,
    read_key_file,
    read_master_key,
    write_identity,
)
from tapeline.lock import lock_folder
from tapeline.progress import progress
from tapeline.services import COMMANDS, IS_DURABLE, Services, topic_log

_MANIFEST = "backup.json"


class Head(Struct):
    batch: int
    chain_hash: str


class _Manifest(Struct):
    """Stands in for `tapeline.json`, so that nobody can serve a backup and make it diverge."""

    identity: Identity
    key_fingerprint: str
    verified: Head | None = None  # Until the first run has ended, this is no backup.


def back_up(folder: DataFolder, target: Path) -> tuple[Head, int]:
    """Gives the last batch that the backup holds, and how many were new to it."""
    own, key = read_identity(folder), read_master_key(folder)
    identity = Identity(own.format, own.sandbox)  # A backup's log is in files, wherever ours is.
    if own.services.broker:
        check_logs(folder)
    _check_apart(folder.root, target)
    carried_out = folder.events.last_number()
    if (kept := folder.commands.last_number()) < max(1, carried_out):
        raise UserError(f"the command log of {folder.root} is incomplete: it ends at batch {kept}")
    copy = DataFolder(target)
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    with try_to_claim(target) as is_ours:
        if not is_ours:
            raise UserError(f"another backup, or an exchange, is using {target}")
        manifest = _manifest_for(target, _Manifest(identity, fingerprint(key)))
        held = _verify(copy.commands, manifest.verified)
        if position_at(folder.commands, held.number).chain_hash != held.chain_hash:
            raise UserError(
                f"{target} has a history that {folder.root} has not, up to batch {held.number}: "
                "keep it, and back up to a new folder"
            )
        write_whole(copy.master_key_file, key)
        _copy_keystores(folder, copy)
        end = _copy(folder.commands, copy.commands, held)
        manifest.verified = Head(end.number, end.chain_hash.hex())
        _verify(copy.commands, manifest.verified, after=held)
        write_whole(target / _MANIFEST, json.encode(manifest))
    return manifest.verified, end.number - held.number


def restore(source: Path, folder: DataFolder, services: Services = Services()) -> Head:  # noqa: B008
    backup, manifest = DataFolder(source), _read_manifest(source)
    if manifest.verified is None:
        raise UserError(f"{source} is not a complete backup: `tapeline backup` did not finish")
    manifest.identity.check_format(source)
    if fingerprint(key := read_master_key(backup)) != manifest.key_fingerprint:
        raise UserError(f"{backup.master_key_file} is not the key that was backed up")
    _check_apart(folder.root, source)
    _check_empty(folder.root, "restore into a new folder", folder.lock_file)
    _verify(backup.commands, manifest.verified)
    with lock_folder(folder):
        _check_empty(folder.root, "restore into a new folder", folder.lock_file)
        _copy_keystores(backup, folder)
        if services == Services():
            write_whole(folder.master_key_file, key)
            end = _copy(backup.commands, folder.commands, Position())
            write_identity(folder, manifest.identity)  # Last: nothing serves a folder without it.
        else:
            end = _restore_to_broker(backup, folder, services, sandbox=manifest.identity.sandbox)
    return Head(end.number, end.chain_hash.hex())


def _restore_to_broker(
    backup: DataFolder, folder: DataFolder, services: Services, *, sandbox: bool
) -> Position:
    """It gets a new id, so no cache of the exchange as it later was can be used with it."""
    from tapeline.deployment import adopt, prepare_topics, write_charter

    services.check()
    if any(topic_log(services, name).last_number() for name in IS_DURABLE):
        raise UserError(f"{services} is not empty: restore under a new --topic-prefix")
    prepare_topics(services)
    key, key_file = read_master_key(backup), folder.master_key_file_of(services)
    write_secret(key_file, key)
    if read_key_file(key_file) != key:
        raise UserError(f"{key_file} is not the key that was backed up")
    end = _copy(backup.commands, topic_log(services, COMMANDS), Position())
    adopt(folder, services, write_charter(services, key, sandbox=sandbox))  # No role starts before.
    return end


def _copy_keystores(source: DataFolder, target: DataFolder) -> None:
    """Still encrypted, and with no passphrase but the one that a sandbox made for itself."""
    for path in [*source.signer_dir.glob("*.keystore"), source.sandbox_passphrase_file]:
        if path.exists():
            write_secret(target.signer_dir / path.name, path.read_bytes())


def _copy(source: Log, target: Log, after: Position) -> Position:
    """Copy at least what the source has now. A running exchange keeps adding to it."""
    last_number = source.last_number()
    with (
        closing(source.reader(after)) as reader,
        closing(target.writer()) as writer,
        progress("Copying") as report,
    ):
        while reader.position.number <= last_number and (records := reader.read()):
            for record in records:
                writer.append(record.payload)
            report((writer.last_number - after.number) / max(1, last_number - after.number))
        return reader.position


def _verify(log: Log, head: Head | None, after: Position | None = None) -> Position:
    """Follow the chain to its end, and check that it passes through `head`."""
    last_number = log.last_number()
    with closing(log.reader(after)) as reader, progress("Verifying") as report:
        while reader.read():
            report(reader.position.number / max(1, last_number))
        if head and position_at(log, head.batch).chain_hash.hex() != head.chain_hash:
            raise LogDamaged(f"the backup's log does not reach batch {head.batch} as it was copied")
        return reader.position


def _manifest_for(target: Path, new: _Manifest) -> _Manifest:
    """The target's own, which an empty target is first given."""
    path = target / _MANIFEST
    if not path.exists():
        _check_empty(target, "it is not a backup", draft_of(path))
        write_whole(path, json.encode(new))
        sync_path(target.absolute().parent)
    found = _read_manifest(target)
    if (found.identity, found.key_fingerprint) != (new.identity, new.key_fingerprint):
        raise UserError(f"{target} is the backup of another exchange")
    return found


def _read_manifest(root: Path) -> _Manifest:
    if (manifest := read_json(root / _MANIFEST, _Manifest)) is None:
        raise UserError(f"{root} is not a backup: it has no {_MANIFEST}")
    return manifest


def _check_empty(root: Path, remark: str, *harmless: Path) -> None:
    if root.exists() and (found := set(root.iterdir()) - {*harmless, root / "lost+found"}):
        raise UserError(f"{root} is not empty (it has {min(found).name!r}): {remark}")


def _check_apart(data: Path, backup: Path) -> None:
    outer, inner = sorted((data.resolve(), backup.resolve()))
    if inner.is_relative_to(outer):
        raise UserError(f"a data folder and its backup must be apart, and {inner} is in {outer}")
