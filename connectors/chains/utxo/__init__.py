"""Bitcoin and Litecoin, through Bitcoin Core's RPC with no wallet and no index."""
