"""brevi token"""

import sys

import click

from brevi.cli.host.client import Host, every_item, route
from brevi.cli.output.screen import Screen, StyledText, json_option, print_json
from brevi.cli.output.words import ago
from brevi.protocol.documents import Json
from brevi.protocol.errors import InvalidError, NotFoundError
from brevi.protocol.v1.scopes import SCOPES

TOKENS = "/api/v1/tokens"


@click.group()
def token() -> None:
    """Manage the tokens that let agents and scripts use /api/v1, and people use a remote host."""


@token.command(epilog=f"The scopes are {', '.join(SCOPES)}.")
@click.argument("name", required=False)
@click.option("--user", metavar="NAME", help="Whose it is. With no --scope it may do all that they may.")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(SCOPES),
    multiple=True,
    metavar="SCOPE",
    help="What it may do. Repeatable.",
)
@click.option("--machine", metavar="NAME", help="Where the agent runs, to tell its tokens apart.")
@json_option
def create(name: str | None, user: str | None, scopes: tuple[str, ...], machine: str | None, as_json: bool) -> None:
    """Create a token for the agent NAME, or for a person. It is shown only this once.

    \b
    brevi token create triage --scope tasks:write --scope runs:read
    brevi token create --user ada
    """
    if not (user or (name and scopes)):
        raise click.UsageError("Give a NAME with at least one --scope, or a --user")
    request = {"name": name or "command line", "user": user, "machine": machine, "scopes": scopes or None}
    with Host() as host:
        issued = host.call("POST", TOKENS, request)
    if as_json:
        print_json(issued)
        return
    aside = Screen(sys.stderr)  # stdout is the token alone, for a pipe or $(…)
    aside.paragraph("", f"Created {issued['id']} for {issued['user'] or name}. Copy it now: it is not shown again.")
    Screen().line((issued["token"], "bold"))
    if issued["follows_role"]:
        aside.paragraph("", "On another machine, set BREVI_REMOTE_TOKEN to it, and BREVI_REMOTE to the team's address.")
    elif listener := issued["listener"]:
        pin = f"-k --pinnedpubkey {listener['public_key_pin']} " if listener["public_key_pin"] else ""
        aside.line(f"From another machine: curl {pin}{listener['url']}/api/v1")


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens, without their secrets."""
    with Host() as host:
        tokens = sorted(every_item(host, TOKENS), key=lambda each: each["created_at"])
    if as_json:
        print_json(tokens)
    elif tokens:
        headings = ["id", "name", "user", "machine", "used", "scopes"]
        Screen().table(headings, [_row(each) for each in tokens], spare=["machine", "used"])
    else:
        Screen().line("No tokens yet; add one with `brevi token create NAME --scope tasks:write`.")


@token.command()
@click.argument("name", metavar="TOKEN")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """End a token, its open streams and its webhooks. TOKEN is its id or its name."""
    with Host() as host:
        revoked = host.call("DELETE", route(TOKENS, _id_of([*every_item(host, TOKENS)], name)))
    if as_json:
        print_json(revoked)
    else:
        Screen().line(f"Revoked {revoked['id']} ({revoked['name']}).")


def _id_of(tokens: list[Json], name: str) -> str:
    ids: list[str] = [each["id"] for each in tokens if name in (each["id"], each["name"])]
    if not ids:  # what was given may be the secret itself, so it is not repeated
        raise NotFoundError("No token has that id or name; `brevi token list` shows them.")
    if len(ids) > 1:
        raise InvalidError(f'"{name}" fits {", ".join(ids)}; give one of those ids.')
    return ids[0]


def _row(found: Json) -> list[StyledText]:
    used = ago(found["last_used_at"]) if found["last_used_at"] else "never"
    return [found["id"], found["name"], found["user"] or "-", found["machine"] or "-", used, " ".join(found["scopes"])]
