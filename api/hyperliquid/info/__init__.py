"""`POST /info`: what can be asked about markets and accounts."""
