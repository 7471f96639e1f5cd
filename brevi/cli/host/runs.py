"""Finding a run by the name that a person gave."""

from brevi.cli.host.client import Host, route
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
