"""What may be signed on each chain, from the configuration."""

from collections.abc import Iterator
from contextlib import contextmanager

from connectors.signer.policy import Policy
from connectors.signer.profile import Profile
from connectors.signer.settings import ChainLimits
from tapeline.errors import UserError
from tapeline.plan import Config


def policies_of(config: Config, *, sandbox: bool) -> dict[str, Policy]:
    policies = {}
    for name, settings in config.chains.items():
        limits = config.signer.chains.get(name, ChainLimits())
        with told_plainly(f"signer.chains.{name}: "):
            if not (limits.network or sandbox):
                raise ValueError("state its network, as a chain id or a genesis hash")
            policies[name] = Policy(profile := Profile(settings, limits.network), limits)
            if sandbox and profile.is_public:
                raise ValueError("a sandbox can never sign for a public network")
    if unknown := config.signer.chains.keys() - policies.keys():
        raise UserError(f"signer.chains.{min(unknown)} is not among the [chains]")
    return policies


@contextmanager
def told_plainly(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UserError(f"{prefix}{error}") from None
