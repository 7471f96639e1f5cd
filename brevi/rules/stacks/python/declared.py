"""What a Python project's own automation installs and runs for its tests: tox, nox, Hatch, PDM, CI and make."""

import ast
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from brevi.rules.stacks.ci import CiJob, variables
from brevi.rules.stacks.folder import Folder, Table, dig, items, string, strings, table
from brevi.rules.stacks.makefile import Makefile
from brevi.rules.stacks.shell import Command, parse_command, split_commands, values_of

_RUNS_TESTS = re.compile(r"pytest|py\.test|unittest|nosetests|\btox\b|\bnox\b|\btests?\b|runtests")
_OWN_EXTRAS = re.compile(r"\./?\[([\w, .-]+)\]")
_FACTORS = re.compile(r"([\w{},.!-]+): +(.*)")
_TOX_REFERENCE = re.compile(r"\{\[([^\]]+)\](\w+)\}")
_TOX_VALUES = {"toxinidir": ".", "tox_root": ".", "envpython": "python", "env_python": "python", "/": "/"}
_FLAGS_WITH_VALUE = {"-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--group"}
_FLAGS_WITH_VALUE |= {"--python", "-p", "--only-binary", "--no-binary", "--upgrade-strategy", "--extra", "--resolution"}
_MAX_LINES = 200


@dataclass
class Declared:
    """What one place, such as tox.ini, installs and runs."""

    requirements: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # of requirements
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    source: str = ""

    def add_install(self, words: list[str]) -> None:
        """Notes what these arguments of `pip install` ask for."""
        self.groups += values_of(words, "--group")
        for previous, word in zip(["", *words], words, strict=False):
            if previous in ("-r", "--requirement"):
                self.files.append(word.removeprefix("./"))
            elif word.startswith("-r") and len(word) > 2:
                self.files.append(word[2:].removeprefix("./"))
            elif extras := _OWN_EXTRAS.fullmatch(word.removeprefix("-e")):
                self.extras += extras[1].replace(" ", "").split(",")
            elif previous not in _FLAGS_WITH_VALUE and requirement_name(word):
                self.requirements.append(word)

    def add_command(self, command: Command) -> None:
        words = command.words
        if "install" in words and any(re.fullmatch(r"(?:.*/)?pip3?", word) for word in words):
            self.add_install(words[words.index("install") + 1 :])
            return
        if command.program in ("uv", "poetry", "pdm"):
            self.extras += [name for value in values_of(words, "--extra", "--extras", "-E") for name in value.split()]
            self.extras += ["*"] if "--all-extras" in words else []
            self.groups += values_of(words, "--group", "--only-group", "-G")
            self.requirements += filter(requirement_name, values_of(words, "--with") if "run" in words else [])
        self.commands.append(command)


def requirement_name(text: str) -> str:
    """Empty unless `text` names a package in an index."""
    if len(text) > 300 or text.endswith((".whl", ".gz", ".txt", ".zip")):
        return ""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return ""
    return "" if requirement.url else canonicalize_name(requirement.name)


def read_declared(folder: Folder, ci: list[CiJob]) -> list[Declared]:
    """One for each place that says something, the most exact first."""
    project = folder.toml("pyproject.toml")
    found = [_tox(folder, project), _nox(folder), _task_runners(folder, project), _ci(folder, ci), _make(folder)]
    return [declared for declared in found if declared != Declared(source=declared.source)]


def _tox(folder: Folder, project: Table) -> Declared:
    native = table(folder.toml("tox.toml"), "env_run_base") or table(project, "tool", "tox", "env_run_base")
    if native:
        return _native_tox(native, folder.full(folder.first("tox.toml") or "pyproject.toml"))
    name = folder.first("tox.ini") or "setup.cfg"
    embedded = string(project, "tool", "tox", "legacy_tox_ini")
    sections = Folder([], {name: embedded.encode()}).ini(name) if embedded else folder.ini(name)
    declared = Declared(source=folder.full("pyproject.toml" if embedded else name))
    for line in _tox_lines(sections, "deps"):
        declared.add_install(line.split() if line.startswith(("-", ".")) else [line])
    declared.extras += " ".join(_tox_lines(sections, "extras")).replace(",", " ").split()
    declared.groups += " ".join(_tox_lines(sections, "dependency_groups")).replace(",", " ").split()
    for line in _tox_lines(sections, "commands_pre") + _tox_lines(sections, "commands"):
        declared.add_command(parse_command(line.lstrip("- ")))
    settings = _tox_lines(sections, "setenv") + _tox_lines(sections, "set_env")
    declared.env = variables([re.sub(" ?= ?", "=", line, count=1) for line in settings])
    return declared


def _tox_lines(sections: Table, key: str) -> list[str]:
    """The lines of a setting that hold in an ordinary test environment."""
    text = "\n".join(string(sections, name, key) for name in ("testenv", "testenv:test", "testenv:tests"))
    text = _TOX_REFERENCE.sub(lambda match: string(sections, match[1], match[2])[:2000], text, count=20)
    lines = []
    for written in text.replace("\\\n", " ").splitlines()[:_MAX_LINES]:
        line = written[:1000].partition(" #")[0].strip()
        if conditional := _FACTORS.fullmatch(line):
            line = _under_condition(conditional[1], conditional[2], is_dependency=key == "deps")
        line = re.sub(r"\{posargs:?([^{}]*)\}|\[\]", lambda match: match[1] or "", line)
        line = re.sub(r"\{(\w+|/)\}", lambda match: _TOX_VALUES.get(match[1], match[0]), line)
        lines.append(line.strip())
    return [line for line in lines if line]


def _under_condition(condition: str, line: str, *, is_dependency: bool) -> str:
    """What a conditional line adds to a plain run. Of `django42: Django~=4.2`, that is any release of Django."""
    if _is_ordinary(condition):
        return line
    name = requirement_name(line) if is_dependency and ";" not in line else ""
    factor = re.match("[a-z]*", condition.lower())
    is_a_release_to_test = factor and len(factor[0]) > 1 and name.startswith(factor[0]) and re.search(r"\d", condition)
    return name if is_a_release_to_test and not condition.startswith("py") else ""


def _is_ordinary(condition: str) -> bool:
    """Whether a condition such as `tests` or `!pypy` holds for a plain run of the tests."""
    return any(
        all(factor in ("test", "tests", "py", "py3") or factor.startswith("!") for factor in choice.split("-"))
        for choice in condition.split(",")
    )


def _native_tox(settings: Table, source: str) -> Declared:
    declared = Declared(extras=strings(settings, "extras"), groups=strings(settings, "dependency_groups"))
    declared.source = source
    for line in strings(settings, "deps"):
        declared.add_install(line.split() if line.startswith("-") else [line])
    for command in items(settings, "commands"):
        words = [word for item in items(command) for word in strings(item) or strings(item, "default")]
        declared.add_command(Command(" ".join(words), words))
    declared.env = variables(table(settings, "set_env"))
    return declared


def _nox(folder: Folder) -> Declared:
    declared = Declared(source=folder.full("noxfile.py"))
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(folder.text("noxfile.py"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return declared
    sessions = [node for node in module.body if isinstance(node, ast.FunctionDef) and "test" in node.name]
    for session in sorted(sessions, key=lambda node: len(node.name))[:1]:
        for call in ast.walk(session):
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
                words = strings([node.value for node in call.args if isinstance(node, ast.Constant)])
                if call.func.attr == "install":
                    declared.add_install(words)
                elif call.func.attr == "dependency_groups":
                    declared.groups += words
                elif call.func.attr in ("run", "run_install", "run_always"):
                    declared.add_command(Command(" ".join(words), words))
    return declared


def _task_runners(folder: Folder, project: Table) -> Declared:
    declared = Declared(source=folder.full("pyproject.toml"))
    hatch = table(folder.toml("hatch.toml"), "envs") or table(project, "tool", "hatch", "envs")
    name = next((name for name in ("hatch-test", "test", "tests") if name in hatch), "default")
    environment = table(hatch, "default") | table(hatch, name)
    declared.add_install(strings(environment, "dependencies") + strings(environment, "extra-dependencies"))
    declared.extras += strings(environment, "features")
    declared.groups += strings(environment, "dependency-groups")
    tasks: list[Any] = [dig(environment, "scripts", "test")]
    for runner, key in (("pdm", "scripts"), ("poe", "tasks"), ("taskipy", "tasks")):
        tasks.append(dig(project, "tool", runner, key, "test"))
    for task in tasks:
        for command in split_commands("\n".join(strings(task) + strings(task, "cmd"))):
            declared.add_command(command)
    return declared


def _ci(folder: Folder, ci: list[CiJob]) -> Declared:
    def runs(job: CiJob, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(one.text) and "install" not in one.words for one in job.commands_in(folder))

    jobs = [job for pattern in (re.compile("pytest|unittest"), _RUNS_TESTS) for job in ci if runs(job, pattern)]
    if not jobs:
        return Declared()
    declared = Declared(source=jobs[0].source, env=dict(jobs[0].env))
    for command in jobs[0].commands_in(folder):
        declared.add_command(command)
    return declared


def _make(folder: Folder) -> Declared:
    makefile = Makefile(folder)
    declared = Declared(source=folder.full(makefile.name))
    for command in makefile.test_commands():
        declared.add_command(command)
    return declared
