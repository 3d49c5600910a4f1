"""What passes between the supervisor and its children."""

import signal
from pathlib import Path

from msgspec import Struct

from api.access import AccessSettings
from api.fix.settings import FixSettings
from connectors.chains.settings import ChainSettings
from connectors.hyperliquid.settings import VenueSettings
from connectors.index_feed.records import IndexRule
from connectors.signer.settings import SignerSettings
from engine.surveillance.specs import Thresholds
from schemas.specs import MarketSpec
from tapeline.folder import DataFolder

READY_SIGNAL = signal.SIGUSR1  # From the gateway, once it takes orders.
AUDIT_INTERVAL_S = 300


class Config(Struct, frozen=True):
    """What the configuration file says."""

    markets: list[MarketSpec] | None = None  # None lists the built-in ones, in a new exchange.
    access: AccessSettings = AccessSettings()
    indexes: tuple[IndexRule, ...] = ()
    audit_interval_s: int = AUDIT_INTERVAL_S
    surveillance: Thresholds = Thresholds()
    desk: VenueSettings | None = None
    chains: dict[str, ChainSettings] = {}
    signer: SignerSettings = SignerSettings()
    fix: FixSettings = FixSettings()

    @property
    def fed_symbols(self) -> set[str]:
        return {rule.symbol for rule in self.indexes}


class Traders(Struct, frozen=True, tag=True):
    seed: int
    past_days: int


class Play(Struct, frozen=True, tag=True):
    path: str
    speed: float


class Customers(Struct, frozen=True, tag=True):
    seed: int


class Plan(Struct, frozen=True):
    """What a role is to do."""

    root: str
    sandbox: bool
    config: Config
    demo: Traders | Play | Customers | None = None
    listener_descriptor: int = -1
    sequencers: tuple[str, ...] = ()  # The addresses of their links.
    fix_descriptor: int | None = None
    # The rest is for `tapeline run`, whose gateways have no sequencer inside.
    is_deployed: bool = False
    host: str = ""
    link_address: str = ""
    peers: tuple[str, ...] = ()  # Other roles' monitoring ports.
    standby: bool = False
    cluster: tuple[str, ...] = ()
    process: int = 0

    @property
    def folder(self) -> DataFolder:
        return DataFolder(Path(self.root))


def read_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    from tapeline.config import load_config  # Pydantic is slow to load.

    return load_config(path)
