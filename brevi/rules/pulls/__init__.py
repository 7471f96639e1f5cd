"""Decisions and words about pull requests: their records, autopilot, CI's blame, statistics, and what brevi writes.

No I/O, no clock and no vendor. `services/pulls` acts on them.
"""
