"""Linear: `api` for the connection, `tracker` for tickets, `oauth` for signing in."""
