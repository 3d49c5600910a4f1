"""The options that say where the broker, ClickHouse and the master key are, declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

# Gives each option of a command a variable: `--topic-prefix` is TAPELINE_TOPIC_PREFIX.
FROM_ENVIRONMENT = {"auto_envvar_prefix": "TAPELINE"}


def _option(metavar: str | None, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel="Over a broker")


def _options(
    broker: Annotated[str | None, _option("HOST:PORT", "Keep the logs as topics here.")] = None,
    topic_prefix: Annotated[str | None, _option("NAME", "By default, tapeline.")] = None,
    replicas: Annotated[int | None, _option("N", "Of each topic. By default, 1.")] = None,
    broker_tls: Annotated[bool | None, _option(None, "Speak TLS.", "--broker-tls")] = None,
    broker_ca_file: Annotated[Path | None, _option("FILE", "The authority to trust.")] = None,
    sasl_user: Annotated[str | None, _option("NAME", "Log in to the broker.")] = None,
    sasl_password_file: Annotated[Path | None, _option("FILE", "That user's.")] = None,
    sasl_mechanism: Annotated[
        Literal["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"] | None,
        _option("NAME", "SCRAM-SHA-256 (the default), SCRAM-SHA-512 or PLAIN."),
    ] = None,
    clickhouse: Annotated[str | None, _option("URL", "A server, not the embedded one.")] = None,
    clickhouse_database: Annotated[str | None, _option("NAME", "By default, tapeline.")] = None,
    clickhouse_user: Annotated[str | None, _option("NAME", "Log in to ClickHouse.")] = None,
    clickhouse_password_file: Annotated[Path | None, _option("FILE", "That user's.")] = None,
    clickhouse_ca_file: Annotated[Path | None, _option("FILE", "For https.")] = None,
    master_key_file: Annotated[Path | None, _option("FILE", "If not in the folder.")] = None,
) -> None:
    """One for each field of `Services`."""


def with_services(command: Callable[..., None]) -> Callable[..., None]:
    """Put those options in place of a command's keyword `services`."""
    options, own = inspect.signature(_options).parameters, inspect.signature(command).parameters

    @wraps(command)
    def gathering(**arguments: Any) -> None:
        from tapeline.services import Services

        stated: dict[str, Any] = {
            name: str(value.absolute()) if isinstance(value, Path) else value
            for name in options
            if (value := arguments.pop(name)) is not None
        }
        command(**arguments, services=Services(**stated))

    parameters = [each for each in (own | options).values() if each.name != "services"]
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return gathering
