"""What a gateway tells operators of the exchange: `/health`, `/metrics` and the status."""
