"""Binance's wallet calls, under `/sapi/v1/capital`."""
