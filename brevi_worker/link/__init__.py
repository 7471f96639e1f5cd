"""The connection to the host, and the leases held through it."""
