"""The keys of custody, and the one process that holds them."""
