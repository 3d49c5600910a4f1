"""The figures that go beside a root of liabilities, as of the same batch."""

from collections.abc import Mapping

from msgspec.structs import replace

from connectors.chains.settings import ChainSettings
from engine.admission.view import View
from schemas.notes import PublishLiabilities


def with_solvency(
    note: PublishLiabilities, view: View, settings: Mapping[str, ChainSettings] | None
) -> PublishLiabilities:
    """With no settings at all, as in a replay, no node is asked or spoken for."""
    custody, catalog = view.registry.custody, view.registry.catalog
    if not custody.vaults:
        return note
    from tapeline.solvency.sheet import as_text, sheet  # Polars is slow to import.
    from tapeline.solvency.witness import ask_node, describe, funded_addresses

    chains = {}
    for name, vault in custody.vaults.items():
        asked = funded_addresses(vault)
        testimony = None if settings is None else ask_node(vault, settings.get(name), asked)
        chains[name] = describe(vault, testimony)
    return replace(note, assets=as_text(sheet(custody, catalog, view), catalog), chains=chains)


def without_nodes(note: PublishLiabilities) -> PublishLiabilities:
    """What a replay can make again."""
    chains = {
        name: {key: value for key, value in chain.items() if key != "node"}
        for name, chain in note.chains.items()
    }
    return replace(note, chains=chains)
