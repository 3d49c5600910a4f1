"""What passes between the supervisor and its children."""

import signal
from pathlib import Path

from msgspec import Struct

from api.access import AccessSettings
from connectors.index_feed.records import IndexRule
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


class Traders(Struct, frozen=True, tag=True):
    seed: int
    past_days: int


class Play(Struct, frozen=True, tag=True):
    path: str
    speed: float


class Plan(Struct, frozen=True):
    """Given to each child on its standard input."""

    root: str
    listener_descriptor: int
    sandbox: bool
    config: Config
    demo: Traders | Play | None = None

    @property
    def folder(self) -> DataFolder:
        return DataFolder(Path(self.root))
