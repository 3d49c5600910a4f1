"""Where an exchange's broker, ClickHouse and master key are. It names files, never secrets."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from sinks.clickhouse.protocol import DATABASE
from streams.log import Log
from tapeline.errors import UserError

if TYPE_CHECKING:  # The embedded exchange never loads a Kafka or an HTTP client.
    from sinks.clickhouse.remote import ClickHouseServer
    from streams.broker import Broker

COMMANDS, EVENTS, MARKET_DATA, IDENTITY = "commands", "events", "market-data", "identity"
IS_DURABLE = {COMMANDS: True, EVENTS: False, MARKET_DATA: False, IDENTITY: True}


class Services(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`Services()` is the embedded exchange, which has everything in its folder."""

    broker: str = ""
    topic_prefix: str = "tapeline"
    replicas: int = 1
    broker_tls: bool = False
    broker_ca_file: str | None = None
    sasl_user: str | None = None
    sasl_password_file: str | None = None
    sasl_mechanism: Literal["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"] = "SCRAM-SHA-256"
    clickhouse: str = ""
    clickhouse_database: str = DATABASE
    clickhouse_user: str = "default"
    clickhouse_password_file: str | None = None
    clickhouse_ca_file: str | None = None
    master_key_file: str | None = None

    def __str__(self) -> str:
        return f"kafka://{self.broker}/{self.topic_prefix}"

    def check(self) -> None:
        if not self.broker:
            raise UserError("say where the broker is, with --broker HOST:PORT or TAPELINE_BROKER")
        self.to_broker()
        if self.clickhouse:
            self.to_clickhouse()

    def to_broker(self) -> "Broker":
        from streams.broker import Broker

        try:
            return Broker(
                self.broker,
                topic_prefix=f"{self.topic_prefix}.",
                replication=self.replicas,
                tls=self.broker_tls or bool(self.broker_ca_file),
                tls_ca_file=self.broker_ca_file,
                sasl_mechanism=self.sasl_mechanism,
                sasl_username=self.sasl_user,
                sasl_password_file=self.sasl_password_file,
            )
        except ValueError as error:
            raise UserError(str(error)) from None

    def to_clickhouse(self) -> "ClickHouseServer":
        from sinks.clickhouse.remote import ClickHouseServer

        password, authority = self.clickhouse_password_file, self.clickhouse_ca_file
        login = self.clickhouse_user, Path(password) if password else None
        try:
            return ClickHouseServer(
                self.clickhouse,
                self.clickhouse_database,
                *login,
                *login,
                Path(authority) if authority else None,
            )
        except ValueError as error:
            raise UserError(str(error)) from None


@cache  # Each holds a connection.
def topic_log(services: Services, name: str) -> Log:
    from streams.kafka_log import KafkaLog

    return KafkaLog(services.to_broker(), name, durable=IS_DURABLE[name])
