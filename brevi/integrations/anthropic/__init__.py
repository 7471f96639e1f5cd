"""Anthropic: finding and checking the credential that Claude Code uses."""
