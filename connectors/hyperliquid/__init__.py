"""A client of Hyperliquid, or of any venue that speaks its protocol."""
