"""The tools that a run was given, and what its sandboxes need in order to show them."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from brevi.protocol.errors import BreviError
from brevi_worker.sandbox.spec import Bind

INSTALLS = "installs"  # under the worker's `tools` folder
INSIDE = "/run/brevi/tools"  # where sandboxes see each install, by its folder's name
COMMANDS = "commands"  # in an install: links to the tool's own programs, without those of its dependencies
ALIASES = f"{INSIDE}/aliases"

Origin = Literal["worker", "conda-forge", "npm"]


class ToolError(BreviError):
    """A tool could not be had. The message is a clause, to be quoted within a sentence."""

    def __init__(self, message: str, *, is_passing: bool = False) -> None:
        super().__init__(message)
        self.is_passing = is_passing  # its source is down, busy or out of reach


@dataclass(frozen=True)
class Provided:
    """One tool of a run."""

    name: str
    version: str  # empty if the worker's own program does not say
    origin: Origin
    install: str = ""  # the name of its folder in the store, unless it is the worker's own
    search_path: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        origin = "the worker's own" if self.origin == "worker" else self.origin
        return " ".join(filter(None, [self.name, self.version, f"({origin})"]))


@dataclass(frozen=True)
class Tools:
    """Each tool comes after those that it runs on."""

    described: list[Provided] = field(default_factory=list)
    terminal_path: str | None = None  # the PATH of `brevi run`, if it is not the worker's

    @property
    def identity(self) -> str:
        """Changes when any tool does, so it can key whatever was made with them."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    @property
    def env(self) -> dict[str, str]:
        return {name: value for tool in self.described for name, value in tool.env.items()}

    @property
    def search_path(self) -> list[str]:
        """Installed tools come first, as a folder of the worker's may hold other versions of them."""
        dependents_first = self.described[::-1]  # so that a pinned npm comes before the one that Node brings
        ordered = sorted(dependents_first, key=lambda tool: tool.origin == "worker")
        return [folder for tool in ordered for folder in tool.search_path]

    def binds(self, tools_folder: Path) -> list[Bind]:
        installs = [tool.install for tool in self.described if tool.install]
        binds = [Bind(tools_folder / INSTALLS / install, f"{INSIDE}/{install}") for install in installs]
        if ALIASES in self.search_path:
            binds.append(Bind(Path(__file__).with_name("aliases"), ALIASES))
        return binds

    def find(self, name: str) -> Provided | None:
        return next((tool for tool in self.described if tool.name == name), None)
