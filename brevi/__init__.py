"""The brevi host: queue, state, credentials and the command line."""

__version__ = "0.1.0"
