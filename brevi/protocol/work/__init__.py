"""A run and all that belongs to it: its ticket, history, waits, pull request and place in a stack or a train."""
