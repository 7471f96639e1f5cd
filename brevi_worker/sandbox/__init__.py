"""Bubblewrap, and the one port that leads out of it."""
