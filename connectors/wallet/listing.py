"""From a chain's settings to the `Chain` that is logged. Each of these raises `Halt`."""

from collections.abc import Mapping
from decimal import Decimal

from connectors.chains.chain import Network, Scheme
from connectors.chains.settings import ChainSettings
from connectors.signer.signer import Wallets
from connectors.wallet.books import Halt
from connectors.wallet.shares import Policy
from schemas.amounts import parse_units
from schemas.custody_notes import Chain, Token
from schemas.specs import Asset


def check_network(network: Network, logged: Chain | None, *, is_sandbox: bool) -> None:
    if is_sandbox and network.is_public:
        raise Halt(f"a sandbox's money is made up, so it cannot use public network {network.name}")
    if logged and logged.network != network.name:
        raise Halt(f"the node is on network {network.name}, but the log's is {logged.network}")


def wallets_of(chain: Chain) -> Wallets:
    return Wallets(chain.deposit_key, chain.hot, chain.warm, chain.cold)


def tokens_of(
    settings: ChainSettings, scheme: Scheme, assets: Mapping[str, Asset], logged: Chain | None
) -> tuple[Token, ...]:
    """The chain's own coin, then those in the log, then any that are new."""
    tokens = {}
    for name in sorted(settings.tokens, key=lambda name: bool(settings.tokens[name].contract)):
        if name not in assets:
            raise Halt(f"no market has the asset {name}")
        try:
            tokens[assets[name].id] = _token(settings, scheme, assets[name])
        except ValueError as error:
            raise Halt(f"tokens.{name}: {error}") from None
    order = [token.asset for token in logged.tokens] if logged else []
    if not tokens.keys() >= set(order):
        raise Halt("the settings lack a token that is in the log, where it stays for good")
    return (*map(tokens.pop, order), *tokens.values())


def policies_of(settings: ChainSettings, assets: Mapping[str, Asset]) -> dict[int, Policy]:
    policies = {}
    for name, stated in settings.tokens.items():
        least = Decimal(stated.minimum if stated.min_sweep is None else stated.min_sweep)
        atoms = max(1, int(least.scaleb(settings.decimals_of(name))))
        policies[assets[name].id] = Policy(stated.hot_ppm, stated.warm_ppm, atoms)
    return policies


def _token(settings: ChainSettings, scheme: Scheme, asset: Asset) -> Token:
    stated = settings.tokens[asset.name]

    def units(amount: int | str) -> int:
        return parse_units(str(amount), asset.scale)

    return Token(
        asset.id,
        settings.decimals_of(asset.name),
        stated.contract and scheme.canonical(stated.contract),
        units(stated.fee),
        units(stated.minimum),
        tuple(map(units, stated.daily)),
        units(stated.review),
        units(stated.review if stated.second_review is None else stated.second_review),
    )
