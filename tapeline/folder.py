"""What is where in a data folder."""

from dataclasses import dataclass
from pathlib import Path

from sinks.clickhouse.embedded import EmbeddedClickHouse
from sinks.clickhouse.protocol import ClickHouse
from streams.file_log import FileLog


@dataclass(frozen=True)
class DataFolder:
    """Only `commands/` and the master key cannot be made again."""

    root: Path

    @property
    def commands(self) -> FileLog:
        return FileLog(self.root / "commands", durable=True)

    @property
    def events(self) -> FileLog:
        return FileLog(self.root / "events", durable=False)

    @property
    def market_data(self) -> FileLog:
        return FileLog(self.root / "market-data", durable=False)

    @property
    def clickhouse(self) -> ClickHouse:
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
    def risk_snapshot_dir(self) -> Path:
        return self.root / "cache" / "risk"

    @property
    def gateway_checkpoint(self) -> Path:
        return self.root / "cache" / "gateway"

    @property
    def reconciler_bookmark(self) -> Path:
        return self.root / "cache" / "reconciler"

    @property
    def link_address(self) -> str:
        """Where the embedded exchange's workers reach its sequencer."""
        return str(self.root.absolute() / "link.sock")

    @property
    def liabilities_dir(self) -> Path:
        return self.root / "cache" / "liabilities"

    @property
    def identity_file(self) -> Path:
        return self.root / "tapeline.json"

    @property
    def master_key_file(self) -> Path:
        return self.root / "master.key"

    @property
    def lock_file(self) -> Path:
        """Locked while the exchange runs, when it holds the exchange's address."""
        return self.root / "serve.lock"
