"""The brevi command."""
