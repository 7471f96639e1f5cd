"""Decisions with no I/O and no clock."""
