"""What the command line checks of the chains before anything starts."""

from msgspec import ValidationError, convert, to_builtins
from msgspec.structs import replace

from connectors.chains.settings import ChainSettings, sandbox_evm
from tapeline.errors import UserError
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
