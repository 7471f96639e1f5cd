"""brevi config"""

import csv
import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from brevi.cli.host.client import Host
from brevi.cli.host.errands import check_configured, errand_progress
from brevi.cli.host.locate import lasting_address
from brevi.cli.inputs.secret_input import read_secret
from brevi.cli.output.check_report import report_of, show_report
from brevi.cli.output.progress import progress_screen
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.integrations.forges.repo_entry import forge_remote, new_repo
from brevi.protocol.documents import Json
from brevi.protocol.errors import BreviError, InvalidError, NotFoundError
from brevi.protocol.settings.config import Config
from brevi.protocol.work.errands import CheckRequest
from brevi.rules.settings.marks import is_credential, is_write_only
from brevi.rules.settings.names import resolve
from brevi.rules.settings.patch import ABSENT, value_at
from brevi.rules.settings.view import redacted, unknown_keys, without_login
from brevi.system.config_file import parse_config, read_config_document
from brevi.system.home import find_home

key_argument = click.argument("key")


@click.group()
def config() -> None:
    """Show and change the settings in config.json. KEY is a path such as agent.command."""


@config.command()
@json_option
def show(as_json: bool) -> None:
    """List every setting, defaults included. Secrets show as ***."""
    _print(_shown(), [], as_json)


@config.command()
@key_argument
@json_option
def get(key: str, as_json: bool) -> None:
    """Print one setting, or one section."""
    names, _ = resolve(_split(key))
    value = value_at(_shown(), names)
    if value is ABSENT:
        raise NotFoundError(f"{_joined(names)} is not set.")
    _print(value, names, as_json)


@config.command("set", context_settings={"ignore_unknown_options": True})
@key_argument
@click.argument("words", metavar="VALUE...", nargs=-1)
@json_option
def set_value(key: str, words: tuple[str, ...], as_json: bool) -> None:
    """Change a setting. Several values make a list, and JSON works too. A secret is asked for."""
    names, types = resolve(_split(key))
    if names == ["notify", "urls"]:
        raise InvalidError("These URLs are secrets; use `brevi notify add` and `brevi notify remove`.")
    if is_write_only(names):
        if words or str not in types:
            one = _joined(names if str in types else [*names, "NAME"])
            raise InvalidError(f"A secret is never taken as an argument; run `brevi config set {one}`, and paste it.")
        value: object = read_secret(names[-1])
    elif is_credential(names):
        raise InvalidError(f"{_joined(names)} is a credential; save it with `brevi connect`, which checks it.")
    else:
        value = _parsed(key, words, types)
    _change(names, value, as_json)


@config.command()
@key_argument
@json_option
def unset(key: str, as_json: bool) -> None:
    """Put a setting back to its default, or remove a repository or a forge: `unset repos.web`."""
    names = _split(key)
    if names[0] == "repos" and len(names) > 1 and names[1] not in _shown()["repos"]:
        raise NotFoundError(f'There is no repository "{names[1]}"; `brevi config get repos` lists them.')
    if names[0] == "forges" and len(names) > 1 and names[1] not in _shown()["forges"]:
        raise NotFoundError(f'There is no forge "{names[1]}"; `brevi config get forges` lists them.')
    _change(names, None, as_json)


@config.command("add-repo")
@click.argument("remote", default=".")
@click.option("--name", metavar="KEY", help="Its key, if not the last part of the remote.")
@click.option("--issues", is_flag=True, help="Take its labelled issues as tickets.")
@click.option("--project", "projects", multiple=True, metavar="NAME", help="Send this tracker project's tickets to it.")
@click.option(
    "--check/--no-check",
    default=None,
    help="Run its recipe, as `brevi check` does. By default at a terminal, or when `brevi serve` is running.",
)
@json_option
def add_repo(
    remote: str, name: str | None, issues: bool, projects: tuple[str, ...], check: bool | None, as_json: bool
) -> None:
    """Add a repository: owner/name on GitHub, a git URL, or a folder; by default the current one.

    A folder whose origin is on a forge is added as that repository. Any other gets local branches. It stays
    added, and the exit code is 0, whatever its check shows.
    """
    settings = _settings()
    name, entry = new_repo(remote, name, settings, here=Path.cwd())
    on_forge = forge_remote(entry["remote"], settings)
    if issues and not on_forge:
        fix = "give owner/name on GitHub, or add its forge with `brevi connect NAME --url URL`"
        raise InvalidError(f"--issues needs a repository on a forge; {fix}.")
    entry |= ({"issues": True} if issues else {}) | ({"projects": list(projects)} if projects else {})
    outcome = _send(["repos", name], entry)
    screen = progress_screen(as_json=as_json)
    screen.line(f"Added {without_login(entry['remote'])} as ", (name, "bold"), ".")
    if on_forge and not on_forge.is_connected:
        connect = f"brevi connect {on_forge.connector}"
        screen.line(("Next: ", "bold"), f"run `{connect}`, then `brevi check {shlex.quote(name)}`.")
    elif check or (check is None and (screen.live or lasting_address(find_home()))):
        outcome["check"] = _check_added(name, screen, may_wait=screen.live or bool(check))
    else:
        screen.line(("Next: ", "bold"), f"try its recipe with `brevi check {shlex.quote(name)}`.")
    if as_json:
        print_json(outcome)


def _check_added(key: str, screen: Screen, *, may_wait: bool) -> Json | None:
    """Check a repository that was just added, and show the report. Returns it, or None if no worker could check."""
    progress = errand_progress(screen, "Checking", verbose=False)
    try:
        with Host() as host:
            report = report_of(check_configured(host, CheckRequest(repo=key, may_wait=may_wait), progress))
    except BreviError as error:
        screen.paragraph("", f"It is not checked yet. {error} Then run `brevi check {shlex.quote(key)}`.", "warn")
        return None
    show_report(screen, report)
    return report


@config.command()
def path() -> None:
    """Print where config.json is."""
    Screen().line(str(find_home() / "config.json"))


def _shown() -> Json:
    """The settings with defaults filled in and secrets hidden."""
    return redacted(_settings())


def _settings() -> Config:
    """The settings in the file. This needs no host, and reports a broken edit that a running host is ignoring."""
    home = find_home()
    document = read_config_document(home)
    parsed = parse_config(document, home)
    for warning in unknown_keys(document, parsed):
        Screen(sys.stderr).line((f"Warning: {warning}", "warn"))
    return parsed


def _send(names: Sequence[str], value: object) -> Json:
    """Have the host save one setting. Returns its answer, which says whether a restart is needed."""
    for name in reversed(names):
        value = {name: value}
    with Host() as host:
        outcome: Json = host.call("PUT", "/api/settings", {"patch": value})
        return outcome | {"applied": "live"} if host.temporary else outcome


def _change(names: list[str], value: object, as_json: bool) -> None:
    """Save one setting, or remove it if `value` is None, and show the result."""
    outcome = _send(names, value)
    if as_json:
        print_json(outcome)
        return
    for line in _lines(value_at(outcome["config"], names), names):
        Screen().line(line)
    if outcome["applied"] == "restart":
        advice = "Restart `brevi serve` for this to take effect; `brevi service install` restarts a service."
        Screen().line((advice, "warn"))


def _parsed(key: str, words: tuple[str, ...], types: set[type]) -> object:
    """The value that the typed words stand for.

    The setting's type decides: `true` is a command in `verify`, and a flag in `issues`.
    """
    if not words or (len(words) > 1 and list not in types):
        raise InvalidError(f"{key} takes one value; put it after the key, in quotes if it has spaces.")
    if len(words) == 1:
        with suppress(ValueError, RecursionError):
            value = json.loads(words[0])
            if type(value) in types & {list, dict} or (value is not None and not types & {str, list}):
                return value
    if list in types:
        return [] if words == ("",) else list(words)
    return words[0]


def _split(key: str) -> list[str]:
    """The parts of a dotted key. One with a dot in it goes in double quotes, as in repos."example.com".remote."""
    if not key or not key.isprintable():
        raise InvalidError("KEY must be a setting's name, such as agent.command; `brevi config show` lists them.")
    return next(csv.reader([key], delimiter="."))


def _joined(names: Sequence[str]) -> str:
    return ".".join(f'"{name}"' if "." in name else name for name in names)


def _lines(value: Any, names: list[str]) -> Iterator[str]:
    """A `key = value` line for each setting under `names`."""
    if value is ABSENT:
        yield f"{_joined(names)} is not set"
    elif isinstance(value, dict) and value:
        for name, child in value.items():
            yield from _lines(child, [*names, name])
    else:
        yield f"{_joined(names)} = {json.dumps(value, ensure_ascii=False)}"


def _print(value: Any, names: list[str], as_json: bool) -> None:
    if as_json:
        print_json(value)
        return
    bare = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    for line in _lines(value, names) if isinstance(value, dict) else bare.split("\n"):
        Screen().line(line)
