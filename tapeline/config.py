"""The configuration file: markets, their indexes, who may call how often, and surveillance."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec.structs import replace
from pydantic import Field, ValidationError

from api.access import AccessSettings
from api.admin.fields import Amount, Count, Scale, Terms, describe
from api.admin.terms import DEFAULT_SCALE, MarketTerms
from api.fix.settings import FixSettings
from connectors.chains.settings import ChainSettings
from connectors.hyperliquid.settings import VenueSettings
from connectors.index_feed.records import IndexRule, Source
from connectors.signer.settings import SignerSettings
from engine.surveillance.specs import Thresholds
from schemas.amounts import MILLION, parse_units
from schemas.specs import PERPETUAL_SUFFIX, MarketSpec
from tapeline.errors import UserError
from tapeline.files import read_at_most
from tapeline.plan import AUDIT_INTERVAL_S, Config

MAX_CONFIG_BYTES = 1 << 20
MAX_SOURCES = 16  # Of one index.
_SIGNER_FILES = ("keystore", "passphrase_file", "secret_file")

Settings = TypeVar("Settings", bound=msgspec.Struct)


class _AssetTerms(Terms):
    scale: Scale = DEFAULT_SCALE


class _SourceTerms(Terms):
    exchange: str
    symbol: str
    # With no user, password or query, since it is printed.
    url: Annotated[str, Field(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$")] | None = None


class _IndexTerms(Terms):
    sources: list[_SourceTerms] = Field(min_length=1, max_length=MAX_SOURCES)
    min_sources: Annotated[Count, Field(ge=1)] | None = None
    max_deviation: Amount = "0.02"
    max_age_s: Annotated[Count, Field(ge=1, le=3600)] = 10

    def rule(self, symbol: str) -> IndexRule:
        """Raises `ValueError`."""
        sources = tuple(
            Source(s.exchange, s.symbol, s.url and s.url.rstrip("/")) for s in self.sources
        )
        min_sources = self.min_sources or len(sources) // 2 + 1
        deviation_ppm = parse_units(self.max_deviation, 6)
        if not symbol.endswith(PERPETUAL_SUFFIX):
            raise ValueError(f"name a perpetual, such as BTCUSDT{PERPETUAL_SUFFIX}")
        if len(set(sources)) < len(sources):
            raise ValueError("a source is there twice")
        if min_sources > len(sources):
            raise ValueError("min_sources is more than there are")
        if not 0 < deviation_ppm <= MILLION:
            raise ValueError("max_deviation must be above 0, and at most 1")
        return IndexRule(symbol, sources, min_sources, deviation_ppm, self.max_age_s * 1000)


class _AuditTerms(Terms):
    interval_s: Annotated[Count, Field(ge=1, le=86_400)] = AUDIT_INTERVAL_S


class _File(Terms):
    assets: dict[str, _AssetTerms] = Field({})
    markets: tuple[MarketTerms, ...] = ()
    access: dict[str, Any] = Field({})
    indexes: dict[str, _IndexTerms] = Field({})
    audit: _AuditTerms = _AuditTerms()
    surveillance: dict[str, Any] = Field({})
    desk: dict[str, Any] | None = None
    chains: dict[Annotated[str, Field(pattern=r"^[A-Z0-9_]{1,20}$")], dict[str, Any]] = Field({})
    signer: dict[str, Any] = Field({})
    fix: dict[str, Any] = Field({})

    def index_rules(self) -> tuple[IndexRule, ...]:
        rules = []
        for symbol, index in self.indexes.items():
            try:
                rules.append(index.rule(symbol))
            except ValueError as error:
                raise ValueError(f"indexes.{symbol}: {error}") from None
        return tuple(rules)

    def access_settings(self) -> AccessSettings:
        """A tier's table may leave out some of its limits."""
        settings = msgspec.to_builtins(AccessSettings())
        for name, value in self.access.items():
            are_tables = isinstance(value, dict) and isinstance(settings.get(name), dict)
            settings[name] = settings[name] | value if are_tables else value
        return _table("access", settings, AccessSettings)

    def venue_settings(self, directory: Path) -> VenueSettings | None:
        if self.desk is None:
            return None
        stated = _table("desk", self.desk, VenueSettings)
        trading = _in(directory, stated.trading, "key_file")
        hedge = _in(directory, stated.hedge, "key_file")
        return replace(stated, trading=trading, hedge=hedge)

    def chain_settings(self, directory: Path) -> dict[str, ChainSettings]:
        return {
            name: _in(directory, _table(f"chains.{name}", table, ChainSettings), "url_file")
            for name, table in self.chains.items()
        }

    def specs(self) -> list[MarketSpec]:
        scales = {name: asset.scale for name, asset in self.assets.items()}
        specs: dict[str, MarketSpec] = {}
        for index, market in enumerate(self.markets):
            try:
                spec = market.spec(scales)
            except ValueError as error:
                raise ValueError(f"markets.{index}: {error}") from None
            if specs.setdefault(spec.symbol, spec) is not spec:
                raise ValueError(f"markets.{index}: {spec.symbol} is there twice")
        traded = {name for market in self.markets for name in (market.base, market.quote)}
        if unused := sorted(self.assets.keys() - traded):
            raise ValueError(f"assets: no market has {unused[0]!r}")
        return list(specs.values())


def load_config(path: Path) -> Config:
    content, directory = read_at_most(path, MAX_CONFIG_BYTES), path.absolute().parent
    try:
        table = tomllib.loads(content.decode("utf-8-sig"), parse_float=_as_decimal_text)
        stated = _File.model_validate(table)
        return Config(
            stated.specs() or None,
            stated.access_settings(),
            stated.index_rules(),
            stated.audit.interval_s,
            _table("surveillance", stated.surveillance, Thresholds),
            stated.venue_settings(directory),
            stated.chain_settings(directory),
            _in(directory, _table("signer", stated.signer, SignerSettings), *_SIGNER_FILES),
            _in(directory, _table("fix", stated.fix, FixSettings), "certificate_file", "key_file"),
        )
    except ValidationError as error:
        raise UserError(f"{path}: {describe(error.errors())}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from None


def _table(name: str, stated: dict[str, Any], kind: type[Settings]) -> Settings:
    try:
        return msgspec.convert(stated, kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"{name}: {error}") from None


def _in(directory: Path, settings: Settings, *file_fields: str) -> Settings:
    """Files are named from the configuration file's directory."""
    files = {name: getattr(settings, name) for name in file_fields}
    return replace(settings, **{name: str(directory / at) for name, at in files.items() if at})


def _as_decimal_text(toml_float: str) -> str:
    return toml_float.replace("_", "").removeprefix("+")
