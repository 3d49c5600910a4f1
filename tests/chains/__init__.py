"""The chain connectors, against real nodes."""
