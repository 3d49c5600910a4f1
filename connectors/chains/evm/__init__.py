"""Ethereum and its like: the chain's own coin, and ERC-20 tokens."""

DEVELOPMENT_CHAINS = (1337, 31337)  # Any other chain id is taken to be public.
