"""`/ws`: subscriptions, and calls posted over a WebSocket."""
