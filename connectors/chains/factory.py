"""The connector for each kind of chain. Each is imported on first use, as its libraries are big."""

from collections.abc import Sequence

from connectors.chains.chain import Node, NodeLimits, Scheme
from schemas.custody_notes import Chain, Token


def scheme_of(chain: Chain) -> Scheme:
    return scheme_for(chain.kind, chain.network, chain.tokens)


def scheme_for(kind: str, network: str, tokens: Sequence[Token] = ()) -> Scheme:
    """Without tokens it serves for addresses alone, as before a chain is listed."""
    if kind == "evm":
        from connectors.chains.evm.scheme import EvmScheme

        return EvmScheme(network, tokens)
    from connectors.chains.utxo.scheme import UtxoScheme

    return UtxoScheme(network, tokens)


def node_of(kind: str, url: str, limits: NodeLimits | None = None) -> Node:
    """The URL may hold credentials. Nothing is sent until the first call."""
    if kind == "evm":
        from connectors.chains.evm.node import EvmNode

        return EvmNode(url, limits or NodeLimits())
    from connectors.chains.utxo.node import UtxoNode

    return UtxoNode(url, limits or NodeLimits())
