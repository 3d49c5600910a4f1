"""The web console: static pages, and the sign-in that gives them a key."""
