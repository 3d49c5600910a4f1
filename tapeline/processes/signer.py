"""The signer's process. Its count is on disk before each answer, so SIGTERM simply ends it."""

import asyncio
import os
import secrets
import signal
from pathlib import Path

from connectors.signer.keyring import Keyring
from connectors.signer.keystore import (
    Kind,
    Seed,
    guard_memory,
    open_keystore,
    read_passphrase,
    seal,
)
from connectors.signer.local import LocalSigner
from connectors.signer.server import serve
from connectors.signer.tally import Tally
from connectors.signer.wire import read_secret
from streams.files import write_secret
from streams.sockets import listen
from tapeline.custody.policies import policies_of, told_plainly
from tapeline.custody.signing import secret_file, signer_address
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.plan import Plan


def run_signer(plan: Plan) -> None:
    guard_memory()
    signer = open_signer(plan)
    write_secret(secret_file(plan), secrets.token_hex(32).encode())
    secret = read_secret(secret_file(plan))
    # At once, with no exception in the middle of an answer. The caller asks again.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    asyncio.run(serve(signer, listen(signer_address(plan)), secret))


def open_signer(plan: Plan) -> LocalSigner:
    if not plan.config.chains:
        raise UserError("the signer needs a [chains] table in the file that --config names")
    policies = policies_of(plan.config, sandbox=plan.sandbox)
    with told_plainly():
        seed = _hot_seed(plan)
        colds = {name: chain.cold for name, chain in plan.config.chains.items()}
        if missing := [name for name, address in colds.items() if not address]:
            if not plan.sandbox:
                raise UserError(f"chains.{missing[0]} needs its cold address")
            cold = _sandbox_seed(plan.folder, "cold")
            colds |= {name: Keyring(cold, policies[name].profile).cold for name in missing}
        return LocalSigner(seed, policies, colds, Tally(plan.folder.signer_dir / "signed.sqlite"))


def _hot_seed(plan: Plan) -> Seed:
    settings, folder = plan.config.signer, plan.folder
    if not settings.keystore:
        if plan.sandbox:
            return _sandbox_seed(folder, "hot")
        raise UserError("[signer] needs a keystore: make one with `tapeline wallet create`")
    seed = open_keystore(path := Path(settings.keystore), Path(settings.passphrase_file))
    if seed.is_sandbox and not plan.sandbox:
        raise UserError(f"{path} is a sandbox's keystore, and this exchange is real")
    if seed.kind != "hot":
        raise UserError(f"{path} is a cold keystore, which must stay offline")
    # Where `tapeline backup` finds it.
    write_secret(folder.signer_dir / f"{seed.fingerprint}.keystore", path.read_bytes())
    return seed


def _sandbox_seed(folder: DataFolder, kind: Kind) -> Seed:
    path, passphrase_file = folder.signer_dir / f"{kind}.keystore", folder.sandbox_passphrase_file
    if not path.exists():
        write_secret(passphrase_file, secrets.token_hex(32).encode())
        write_secret(path, seal(Seed(kind, is_sandbox=True), read_passphrase(passphrase_file)))
    return open_keystore(path, passphrase_file)
