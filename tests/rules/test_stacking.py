"""Reading a ticket's blockers from its hold, as each kind of tracker words it."""

import pytest

from brevi.integrations.tracker import waiting_on
from brevi.protocol.work.runs import Ticket
from brevi.rules.scheduling.routing import UNROUTED
from brevi.rules.stacking import blockers_of


@pytest.mark.parametrize(
    ("identifier", "reason", "blockers"),
    [
        ("ENG-12", waiting_on(["ENG-3", "OPS-4"]), ["ENG-3", "OPS-4"]),
        ("GH-12", waiting_on(["#3", "acme/other#4"]), ["GH-3", "acme/other#4"]),
        ("FORGE2-12", waiting_on(["#3"]), ["FORGE2-3"]),
        ("ENG-12", UNROUTED, []),
        ("ENG-12", None, []),
    ],
)
def test_only_a_hold_for_blockers_names_any(identifier, reason, blockers):
    ticket = Ticket(id="1", identifier=identifier, title="Go on", updated_at="", hold_reason=reason)
    assert blockers_of(ticket) == blockers
