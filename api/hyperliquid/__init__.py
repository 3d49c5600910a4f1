"""Hyperliquid's protocol, as a dialect over the perpetuals."""
