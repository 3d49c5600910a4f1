"""What the command line checks of the chains before anything starts, and keeps for audits."""

from msgspec import ValidationError, convert, json, to_builtins
from msgspec.structs import replace

from connectors.chains.chain import Node, NodeUnavailable
from connectors.chains.factory import node_of
from connectors.chains.settings import ChainSettings, sandbox_evm
from streams.files import write_whole
from tapeline.errors import UserError
from tapeline.files import read_json
from tapeline.folder import DataFolder
from tapeline.plan import Config


def with_evm(config: Config, url: str | None, *, sandbox: bool) -> Config:
    if url is None:
        return config
    if not sandbox:
        raise UserError("--evm is for a sandbox: a real exchange states [chains] in its --config")
    if "ETH" in config.chains:
        raise UserError("give either --evm or [chains.ETH]")
    try:
        settings = convert(to_builtins(sandbox_evm(url)), ChainSettings)
    except (ValidationError, ValueError):
        raise UserError("--evm must be like http://HOST:PORT, with no path or password") from None
    return replace(config, chains=config.chains | {"ETH": settings})


def node_for(name: str, settings: ChainSettings) -> Node:
    try:
        return node_of(settings.kind, settings.read_url(), settings.node_limits)
    except ValueError as error:
        raise UserError(f"chains.{name}: {error}") from None


def check_chains(config: Config, *, sandbox: bool) -> None:
    """A node that does not answer is left to the wallet worker, which makes the same check."""
    for name, settings in config.chains.items():
        if not (sandbox or settings.cold):
            raise UserError(f"chains.{name} needs cold, the address of an offline wallet")
        if sandbox:
            from connectors.wallet.books import Halt
            from connectors.wallet.listing import check_network

            try:
                check_network(node_for(name, settings).network(), None, is_sandbox=True)
            except NodeUnavailable:
                pass
            except Halt as refusal:
                raise UserError(f"{name}: {refusal}") from None


def remember_chains(folder: DataFolder, chains: dict[str, ChainSettings]) -> None:
    """So that an audit can ask the nodes. A URL with a secret stays in its own file."""
    if chains:
        write_whole(folder.chains_file, json.encode(chains))


def recall_chains(folder: DataFolder) -> dict[str, ChainSettings]:
    return read_json(folder.chains_file, dict[str, ChainSettings]) or {}
