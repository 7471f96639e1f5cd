"""Shapes that cross a process boundary. No behaviour."""
