"""FIX 4.4: a session layer, and the trading dialect that it carries."""
