"""Ethereum and its like: the chain's own coin, and ERC-20 tokens."""
