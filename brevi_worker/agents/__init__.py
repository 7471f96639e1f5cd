"""Adapters for the coding agents."""
