"""The topics that are published for consumers outside the exchange."""
