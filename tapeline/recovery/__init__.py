"""For when something is lost or stuck: `backup`, `restore`, `rebuild` and `void`."""
