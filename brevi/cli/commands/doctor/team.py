"""Whether people can get in at the team's address. It is tried from outside, as their browsers would."""

import ssl
from collections.abc import Iterator
from typing import Literal

import httpx

from brevi.protocol.settings.config import TeamConfig

ANSWER_SECONDS = 20
SOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "YnJldmkgZG9jdG9yIGtleQ==",
}


def examine_team(team: TeamConfig) -> list[tuple[str, Literal["ok", "note"], str]]:
    """Nothing for a host with no team. A fault here stops no run, so it is a note."""
    if not team.url:
        return []
    try:
        faults = [*_faults(team)]
    except (httpx.HTTPError, ValueError, KeyError) as error:
        cause = str(error).partition("\n")[0]
        faults = [f"{team.url} does not lead to this host ({cause}); check `brevi serve`, the proxy and team.tls."]
    if faults:
        return [("team", "note", fault) for fault in faults]
    return [("team", "ok", f"people can sign in at {team.url}")]


def _faults(team: TeamConfig) -> Iterator[str]:
    with httpx.Client(base_url=team.url, timeout=ANSWER_SECONDS, verify=ssl.create_default_context()) as client:
        ways = client.get("/sign-in").raise_for_status().json()["ways"]
        if not ways:
            yield "There is no way to sign in; set team.oidcIssuer and team.oidcClientId."
        for way in ways:
            started = client.post("/sign-in", json={"way": way["name"]})
            if not started.is_success:
                yield started.json()["error"]
        # The host refuses a stranger's socket. Without these headers it would answer with a page.
        if client.get("/ws", headers=SOCKET_HEADERS).status_code != httpx.codes.FORBIDDEN:
            yield "The proxy does not pass WebSockets on, which the dashboard needs; see docs/teams.md."
