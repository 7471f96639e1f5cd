"""What detection finds. It is all a guess, which the worker tries on the base before it trusts it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Way:
    """One way to set up and check a project. Each command is a line for /bin/sh, run at the top of the repository."""

    setup: list[str]
    tests: list[str]  # candidates for the check that runs its tests, the best first; the first that works is kept
    lints: list[str] = field(default_factory=list)  # further checks, each kept only if it works
    source: str = ""  # where it was read, such as ".github/workflows/test.yml"


@dataclass(frozen=True)
class Project:
    """One thing that is built and tested by itself. A workspace is one project."""

    stack: str
    folder: str  # "" for the top
    ways: list[Way]  # the best first
    covers: list[str] = field(default_factory=list)  # the paths that its checks can depend on; empty means all

    @property
    def is_declared(self) -> bool:
        """Whether some file describes it, and not only its sources."""
        return any(way.source for way in self.ways)


@dataclass(frozen=True)
class Detection:
    """All that was found in a repository: its projects, and the tools and services that they need."""

    projects: list[Project] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)  # as in `Recipe.tools`
    start: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for people: what it could not provide, and what to write
