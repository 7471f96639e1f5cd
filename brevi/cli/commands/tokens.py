"""brevi token"""

import sys

import click

from brevi.cli.host.client import Host, every_item, route
from brevi.cli.output.screen import Screen, StyledText, json_option, print_json
from brevi.cli.output.words import ago
from brevi.protocol.documents import Json
from brevi.protocol.errors import InvalidError, NotFoundError
from brevi.protocol.scopes import SCOPES

TOKENS = "/api/v1/tokens"


@click.group()
def token() -> None:
    """Manage the tokens that let other agents and scripts use /api/v1."""


@token.command(epilog=f"The scopes are {', '.join(SCOPES)}.")
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(SCOPES),
    multiple=True,
    required=True,
    metavar="SCOPE",
    help="What it may do. Repeatable.",
)
@click.option("--machine", metavar="NAME", help="Where the agent runs, to tell its tokens apart.")
@json_option
def create(name: str, scopes: tuple[str, ...], machine: str | None, as_json: bool) -> None:
    """Create a token for the agent NAME. It is shown only this once.

    \b
    brevi token create triage --scope tasks:write --scope runs:read
    """
    with Host() as host:
        issued = host.call("POST", TOKENS, {"name": name, "machine": machine, "scopes": scopes})
    if as_json:
        print_json(issued)
        return
    aside = Screen(sys.stderr)  # stdout is the token alone, for a pipe or $(…)
    aside.paragraph("", f"Created {issued['id']} for {issued['name']}. Copy it now: it is not shown again.")
    Screen().line((issued["token"], "bold"))
    if listener := issued["listener"]:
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
        headings = ["id", "name", "machine", "used", "scopes"]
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
    return [found["id"], found["name"], found["machine"] or "-", used, " ".join(found["scopes"])]
