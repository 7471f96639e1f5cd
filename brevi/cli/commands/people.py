"""brevi user"""

import sys

import click

from brevi.cli.host.client import Host, route
from brevi.cli.output.screen import Screen, StyledText, json_option, print_json
from brevi.cli.output.words import ago, count, local_time
from brevi.protocol.documents import Json
from brevi.protocol.errors import NotFoundError
from brevi.protocol.management.roles import ROLES

PEOPLE = "/api/people"
SESSIONS = "/api/sessions"
ROLE = click.Choice(ROLES, case_sensitive=False)


@click.group()
def user() -> None:
    """Manage the team. A viewer reads; a member also files, steers and approves; an admin also has the settings."""


@user.command()
@click.argument("name")
@click.option("--role", type=ROLE, required=True, help="What they may do.")
@json_option
def add(name: str, role: str, as_json: bool) -> None:
    """Add a person, and print the link that signs them in. It works once, within a week."""
    with Host() as host:
        _show_invitation(host.call("POST", PEOPLE, {"name": name, "role": role}), as_json)


@user.command()
@click.argument("name")
@json_option
def invite(name: str, as_json: bool) -> None:
    """Print a new invitation for someone whose link has expired, or who has another account now."""
    with Host() as host:
        _show_invitation(host.call("POST", route(PEOPLE, name, "invite")), as_json)


@user.command("list")
@json_option
def list_people(as_json: bool) -> None:
    """List the team."""
    with Host() as host:
        people = host.get(PEOPLE)["people"]
    if as_json:
        print_json(people)
    elif people:
        Screen().table(["name", "role", "signed in", "accounts"], [_row(each) for each in people], spare=["signed in"])
    else:
        Screen().line("Nobody yet; invite someone with `brevi user add NAME --role member`.")


@user.command("role")
@click.argument("name")
@click.argument("role", type=ROLE)
@json_option
def change_role(name: str, role: str, as_json: bool) -> None:
    """Give a person another role, at once."""
    with Host() as host:
        person = host.call("PUT", route(PEOPLE, name, "role"), {"role": role})
    if as_json:
        print_json(person)
    else:
        Screen().line(f"{person['name']} has the role {person['role']}.")


@user.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Remove a person, with their sessions, terminals and tokens. Only a new invitation lets them back in."""
    with Host() as host:
        person = host.call("DELETE", route(PEOPLE, name))
    if as_json:
        print_json(person)
    else:
        Screen().line(f"Removed {person['name']}.")


@user.command()
@json_option
def sessions(as_json: bool) -> None:
    """List the browsers that are signed in."""
    with Host() as host:
        found = host.get(SESSIONS)["sessions"]
    if as_json:
        print_json(found)
    elif found:
        rows = [[each["id"], each["personName"], ago(each["lastUsedAt"]), each["browser"]] for each in found]
        Screen().table(["id", "name", "used", "browser"], rows)
    else:
        Screen().line("No browser is signed in.")


@user.command("sign-out")
@click.argument("name", metavar="NAME_OR_SESSION")
@json_option
def sign_out(name: str, as_json: bool) -> None:
    """End one session, or all of a person's. They can sign in again."""
    with Host() as host:
        found = host.get(SESSIONS)["sessions"]
        ids = [each["id"] for each in found if name.casefold() in (each["id"], each["personName"].casefold())]
        if not ids:
            raise NotFoundError(f"No session has the id or the name {name}; `brevi user sessions` lists them.")
        ended = [host.call("DELETE", route(SESSIONS, session_id)) for session_id in ids]
    if as_json:
        print_json(ended)
    else:
        Screen().line(f"Ended {count(len(ended), 'session')}.")


def _show_invitation(invitation: Json, as_json: bool) -> None:
    if as_json:
        print_json(invitation)
        return
    until = local_time(invitation["expiresAt"], "%d %b %H:%M")
    advice = f"Send this link to {invitation['person']['name']} alone. It works once, until {until}."
    Screen(sys.stderr).paragraph("", advice)  # stdout is the link alone, for a pipe
    Screen().line((invitation["url"], "bold"))


def _row(person: Json) -> list[StyledText]:
    logins = person["logins"]
    role = person.get("role", "none") + ("" if "chosenRole" in person else " (by group)")
    last = ago(max(login["seenAt"] for login in logins)) if logins else "never"
    accounts = [f"{login['username']} at {login['way']}" for login in logins]
    if until := person.get("invitedUntil"):
        accounts.append(f"invited until {local_time(until, '%d %b')}")
    return [person["name"], role, last, ", ".join(accounts)]
