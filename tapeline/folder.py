"""What is where in a data folder."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from sinks.clickhouse.protocol import ClickHouse
from streams.file_log import FileLog
from streams.log import Log
from tapeline.files import read_json
from tapeline.services import COMMANDS, EVENTS, IS_DURABLE, MARKET_DATA, Services, topic_log


class _Whereabouts(Struct):
    """The part of a folder's identity that says where the rest is."""

    services: Services = Services()


@dataclass(frozen=True)
class DataFolder:
    """Only the command log and the master key cannot be made again."""

    root: Path

    @property
    def services(self) -> Services:
        """As of the folder's last start."""
        return (read_json(self.identity_file, _Whereabouts) or _Whereabouts()).services

    @property
    def commands(self) -> Log:
        return self._log(COMMANDS)

    @property
    def events(self) -> Log:
        return self._log(EVENTS)

    @property
    def market_data(self) -> Log:
        return self._log(MARKET_DATA)

    def _log(self, name: str) -> Log:
        if (services := self.services).broker:
            return topic_log(services, name)
        return FileLog(self.root / name, durable=IS_DURABLE[name])

    @property
    def has_commands(self) -> bool:
        return bool(self.services.broker) or (self.root / COMMANDS).is_dir()

    @property
    def clickhouse(self) -> ClickHouse:
        if (services := self.services).clickhouse:
            return services.to_clickhouse()
        from sinks.clickhouse.embedded import EmbeddedClickHouse  # It loads asyncio and WebSocket.

        return EmbeddedClickHouse(self.clickhouse_dir)

    @property
    def clickhouse_dir(self) -> Path:
        return self.root / "clickhouse"

    @property
    def core_snapshot_dir(self) -> Path:
        return self.root / "cache" / "core"

    @property
    def market_data_snapshot_dir(self) -> Path:
        return self.root / "cache" / "market-data"

    @property
    def publisher_snapshot_dir(self) -> Path:
        return self.root / "cache" / "publisher"

    @property
    def risk_snapshot_dir(self) -> Path:
        return self.root / "cache" / "risk"

    @property
    def gateway_checkpoint(self) -> Path:
        return self.root / "cache" / "gateway"

    @property
    def fix_store(self) -> Path:
        return self.root / "fix" / "sessions.sqlite"

    @property
    def venue_checkpoint(self) -> Path:
        return self.root / "cache" / "venue"

    @property
    def wallet_checkpoint(self) -> Path:
        return self.root / "cache" / "wallet"

    @property
    def venue_file(self) -> Path:
        return self.root / "venue.json"

    @property
    def chains_file(self) -> Path:
        return self.root / "chains.json"

    @property
    def reconciler_bookmark(self) -> Path:
        return self.root / "cache" / "reconciler"

    @property
    def link_address(self) -> str:
        """Where the embedded exchange's workers reach its sequencer."""
        return str(self.root.absolute() / "link.sock")

    @property
    def signer_dir(self) -> Path:
        return self.root / "signer"

    @property
    def sandbox_passphrase_file(self) -> Path:
        return self.signer_dir / "sandbox.passphrase"

    @property
    def liabilities_dir(self) -> Path:
        return self.root / "cache" / "liabilities"

    @property
    def identity_file(self) -> Path:
        return self.root / "tapeline.json"

    @property
    def master_key_file(self) -> Path:
        return self.master_key_file_of(self.services)

    def master_key_file_of(self, services: Services) -> Path:
        return Path(services.master_key_file or self.root / "master.key")

    @property
    def lock_file(self) -> Path:
        """Locked while the exchange runs, when it holds the exchange's address."""
        return self.root / "serve.lock"
