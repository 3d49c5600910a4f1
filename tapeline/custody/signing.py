"""Where a plan's signer and its files are."""

from pathlib import Path

from connectors.signer.client import RemoteSigner
from connectors.signer.signer import Signer
from tapeline.plan import Plan


def signer_of(plan: Plan) -> Signer:
    return RemoteSigner(signer_address(plan), secret_file(plan))


def signer_address(plan: Plan) -> str:
    return plan.config.signer.address or str(plan.folder.signer_dir / "signer.sock")


def secret_file(plan: Plan) -> Path:
    return Path(plan.config.signer.secret_file or plan.folder.signer_dir / "secret")
