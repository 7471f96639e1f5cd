"""What the host sends to a machine to make it a worker, and the scripts that run there."""
