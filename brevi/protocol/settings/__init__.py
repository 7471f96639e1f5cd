"""The settings, as config.json and brevi.toml hold them."""
