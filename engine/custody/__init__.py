"""Custody: what the exchange holds on each chain, and the withdrawals under way."""
