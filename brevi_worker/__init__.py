"""The brevi worker: runs agents in bubblewrap for a host."""
