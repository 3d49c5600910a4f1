"""What each role's process runs, and the supervisor that keeps them running. See `roles`."""
