"""Chains: one interface, with an EVM and a UTXO connector behind it."""
