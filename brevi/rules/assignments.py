"""Telling whether two attempts were asked for the same thing."""

import hashlib

from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.work.runs import Ticket


def digest_assignment(ticket: Ticket, follow_up: FollowUp | None) -> str:
    """A digest of what the agent is asked for. Journals keep it, so its form must not change."""
    return hashlib.sha256(repr((ticket.title, ticket.description, follow_up)).encode()).hexdigest()
