"""The recipes that can be made of what was detected, in the order that they are worth trying. It does no I/O."""

import fnmatch
import posixpath
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date

from brevi.protocol.settings.config import Recipe
from brevi.rules.stacks.found import Detection, Project, Way
from brevi.rules.stacks.python.version import python_of_date

_SERVICES = ("postgresql", "redis")
# With these, an installer takes the newest release that there was at a given time.
_DATE_VARIABLES = ("UV_EXCLUDE_NEWER", "PIP_UPLOADED_PRIOR_TO", "npm_config_before")
_FOLLOWS_A_LOCK = ("--locked", "--frozen", "--immutable", "--pure-lockfile", "--no-save", "npm ci", "poetry install")
_DATED_STACKS = ("python", "node")
_SUFFIXES = {
    "python": (".py", ".pyx"),
    "node": (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue", ".svelte"),
    "go": (".go",),
    "rust": (".rs",),
    "jvm": (".java", ".kt", ".scala", ".groovy"),
    "ruby": (".rb",),
}


@dataclass(frozen=True)
class Option:
    """One way to set a project up, with one of its candidates for running the tests."""

    way: Way
    test: str | None


@dataclass(frozen=True)
class Choice:
    """What to try next."""

    options: tuple[int | None, ...]  # for each project; None for one that cannot be set up
    as_of: str | None = None  # the time as of which unpinned dependencies are installed
    has_python_of_date: bool = False  # and on a Python of that time, since they have no wheels for a later one
    has_services: bool = True

    def with_option(self, project: int, option: int | None) -> "Choice":
        return replace(self, options=(*self.options[:project], option, *self.options[project + 1 :]))


@dataclass(frozen=True)
class Guess:
    """What a person wrote, and what was detected to fill its gaps."""

    given: Recipe
    detection: Detection

    @property
    def chooses_setup(self) -> bool:
        return self.given.setup is None

    @property
    def chooses_checks(self) -> bool:
        return self.given.verify is None

    @property
    def chooses_services(self) -> bool:
        return self.chooses_checks and self.given.start is None and bool(self.detection.start)

    @property
    def projects(self) -> list[Project]:
        if self.chooses_checks:
            return self.detection.projects
        # Checks that a person wrote get a set-up only from a file that says what to install.
        return [project for project in self.detection.projects if self.chooses_setup and project.is_declared]

    @property
    def first_choice(self) -> Choice:
        return Choice(tuple(0 if project.ways else None for project in self.projects))

    def options(self, project: int) -> list[Option]:
        options = []
        for way in self.projects[project].ways:
            tests: list[str | None] = [*way.tests] if self.chooses_checks and way.tests else [None]
            options += [Option(way, test) for test in tests]
        return options

    def chosen(self, choice: Choice) -> dict[int, Option]:
        """By project."""
        picks = enumerate(choice.options)
        return {project: self.options(project)[option] for project, option in picks if option is not None}

    def next_option(self, choice: Choice, project: int, *, with_other_setup: bool) -> int | None:
        """None when the project has no more that would make a difference."""
        current = choice.options[project]
        options = self.options(project)
        if current is None:
            return None
        for number in range(current + 1, len(options)):
            tried = options[:number]
            if with_other_setup:
                is_new = options[number].way.setup != options[current].way.setup
            else:
                is_new = all(self._commands(options[number]) != self._commands(other) for other in tried)
            if is_new:
                return number
        return None

    def can_be_dated(self, choice: Choice, project: int) -> bool:
        """Whether its dependencies may have drifted since the base was committed."""
        option = self.chosen(choice).get(project)
        if option is None or not self.chooses_setup or self.projects[project].stack not in _DATED_STACKS:
            return False
        is_locked = any(flag in command for command in option.way.setup for flag in _FOLLOWS_A_LOCK)
        return bool(option.way.setup) and not is_locked

    def recipe(self, choice: Choice) -> Recipe:
        recipe = self.given.model_copy()
        chosen = self.chosen(choice)
        if self.chooses_setup:
            recipe.setup = _once([command for option in chosen.values() for command in option.way.setup]) or None
        if self.chooses_checks:
            checks = {project: [*option.way.lints, *filter(None, [option.test])] for project, option in chosen.items()}
            recipe.verify = _once([command for commands in checks.values() for command in commands]) or None
            covers = {command: self.projects[project].covers for project in checks for command in checks[project]}
            recipe.covers = {command: paths for command, paths in covers.items() if paths} or None
        if self.chooses_services and choice.has_services:
            recipe.start = self.detection.start
        if self.projects:
            dates = dict.fromkeys(_DATE_VARIABLES, choice.as_of) if choice.as_of else {}
            recipe.env = (self.detection.env | dates | (self.given.env or {})) or None
        tools = self._detected_tools(recipe)
        if choice.as_of and choice.has_python_of_date and "python" in tools:
            tools["python"] = python_of_date(tools["python"], date.fromisoformat(choice.as_of[:10]))
        recipe.tools = (tools | (self.given.tools or {})) or None
        return recipe

    def _detected_tools(self, recipe: Recipe) -> dict[str, str]:
        """Beside commands that a person wrote, only those whose version the repository states, or that they name."""
        words = {word for command in (*(recipe.setup or ()), *(recipe.verify or ())) for word in command.split()}
        return {
            name: version
            for name, version in self.detection.tools.items()
            if (self.chooses_services if name in _SERVICES else self.projects or version or name in words)
        }

    def _commands(self, option: Option) -> tuple[list[str], str | None]:
        return option.way.setup if self.chooses_setup else [], option.test


def is_code_of(project: Project, path: str) -> bool:
    """Where projects share a folder, each has the files of its own language."""
    is_inside = is_covered(path, project.covers or [project.folder or "."])
    return is_inside and path.endswith(_SUFFIXES.get(project.stack, ""))


def is_covered(path: str, covers: Collection[str]) -> bool:
    """Each of `covers` is a file, a folder or a pattern, from the top of the repository."""
    for cover in map(posixpath.normpath, covers):
        if cover in (".", path) or path.startswith(f"{cover}/") or fnmatch.fnmatchcase(path, cover.replace("**/", "*")):
            return True
    return False


def _once(commands: list[str]) -> list[str]:
    return list(dict.fromkeys(commands))
