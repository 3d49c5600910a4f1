"""The dealer desk: its state, prices, routing, hedging and limits."""
