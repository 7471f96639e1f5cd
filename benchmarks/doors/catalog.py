"""Every door, as the code lists it, and which of them a call goes through."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import trio

from brevi.api.management.app import management_app
from brevi.api.management.pages import loopback_sign_in_routes, pages_app
from brevi.api.management.sockets import SOCKETS
from brevi.api.v1.discovery import all_routes
from brevi.api.v1.routing import BASE
from brevi.cli.commands.mcp_tools import mcp_server
from brevi.cli.main import brevi
from brevi.services.api_wiring import ApiServices
from brevi.services.wiring import Services
from brevi.store.store import Store


@dataclass(frozen=True)
class Door:
    """A route, a socket, a command or a tool. Its name is spelt as a call's first words are."""

    name: str

    def takes(self, call: str) -> bool:
        """Whether the call, with its `{names}` still in it, goes through this door."""
        pattern = re.sub(r"<(path|remote):\w+>", "[^? ]+", self.name.replace("<path:repo>/<number>", "<pull>"))
        pattern = re.sub(r"<\w+>|\{\w+\}", "[^/? ]+", pattern)
        return re.match(rf"{pattern}($|[? ])", call) is not None


def all_doors() -> list[Door]:
    names = [
        *(f"{route.method} {BASE}{route.path}" for route in all_routes()),
        *_management_routes(),
        *(f"WS {socket.path}" for socket in SOCKETS),
        *_commands(brevi, "brevi"),
        *(f"mcp {tool.name}" for tool in trio.run(mcp_server(Path()).list_tools)),
    ]
    return [Door(name) for name in dict.fromkeys(names)]


def _management_routes() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as home, Store(Path(home)) as store:
        api = ApiServices(Services(store))
        apps = [management_app(api, is_team=False), pages_app(api, loopback_sign_in_routes("token"))]
    for rule in (rule for app in apps for rule in app.url_map.iter_rules()):
        path = re.sub(r"<int\(.*?\):", "<", rule.rule)
        choice = re.search(r"<any\((.*?)\):\w+>", path)
        paths = [path.replace(choice[0], word) for word in choice[1].split(", ")] if choice else [path]
        for method in sorted((rule.methods or set()) - {"HEAD", "OPTIONS"}):
            yield from (f"{method} {path}" for path in paths)


def _commands(command: click.Command, name: str) -> Iterator[str]:
    if not isinstance(command, click.Group):
        yield name
        return
    context = click.Context(command)
    for word in command.list_commands(context):
        inner = command.get_command(context, word)
        assert inner is not None
        yield from _commands(inner, f"{name} {word}")
