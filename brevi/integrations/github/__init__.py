"""GitHub: `api` for the connection, `tracker` for issues, `pulls` for pull requests, `oauth` for signing in."""
