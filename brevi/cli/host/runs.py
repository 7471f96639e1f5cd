"""Finding a run by the name that a person gave, and asking for something that starts its agent."""

import sys

from brevi.cli.host.client import Host, route
from brevi.cli.output.screen import Screen
from brevi.protocol.documents import Json
from brevi.protocol.errors import NotFoundError

RUNS = "/api/runs"


FINISHED = ("completed", "failed", "cancelled")


def find_run(host: Host, name: str | None) -> Json:
    """The run with that id, start of an id or ticket's identifier. With no name, the newest."""
    found: list[Json] = host.get(route(RUNS, limit=1)) if name is None else [host.get(route(RUNS, name))]
    if not found:
        raise NotFoundError("There are no runs yet; start one with `brevi run` or `brevi demo`.")
    return found[0]


def post_lending(host: Host, run_id: str, action: str, **body: object) -> Json:
    """POST an action that starts a run's agent, with whichever logins this machine can lend. Returns the answer."""
    path = route(RUNS, run_id, action)
    if host.remote:  # a login stays on its own machine
        return dict(host.call("POST", path, body))
    from brevi.cli.host.lending import lendable_logins  # only now, since it imports pydantic

    logins = lendable_logins(host.home)
    if logins is None:
        return dict(host.call("POST", path, body))
    credentials, sources = logins
    answer: Json = host.call("POST", path, body | {"credentials": credentials})
    Screen(sys.stderr).paragraph("", f"This run may use {sources}.", "dim")
    return answer
