"""Python projects. Every way installs into `.venv`, and leaves one that is already there in place."""

import re
import shlex
from dataclasses import replace

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder, string, strings, table
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.python.checks import TEST_SCRIPTS, test_commands
from brevi.rules.stacks.python.declared import Declared, read_declared, requirement_name
from brevi.rules.stacks.python.imports import TEST_SAMPLES
from brevi.rules.stacks.python.needs import (
    PRE_COMMIT,
    REQUIREMENTS_FILE,
    Needs,
    PackagingFacts,
    guessed_needs,
    names_test_needs,
    needs_of_tests,
    pytest_and_plugins,
    ruff_requirement,
    runtime_files,
    runtime_requirements,
    without_pins,
)
from brevi.rules.stacks.python.version import python_version
from brevi.rules.stacks.shell import unique
from brevi.rules.stacks.stack import FolderPlan

# Naming the program keeps uv from looking for the very patch that `.python-version` gives.
_MAKE_BARE_VENV = "test -x .venv/bin/python || uv venv --quiet --no-project --python python3 .venv"
_MAKE_VENV = _MAKE_BARE_VENV.replace("--quiet", "--quiet --seed")  # with pip, which scripts and tests may call
_INSTALL = "uv pip install --python .venv"
_RUFF = "python -m ruff check --no-fix --no-fix-only"  # its settings can say `fix = true`
_COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".pyx")
_NEIGHBOUR = re.compile(r"""(?:^|[\s"'])(\.\./[\w./-]*)""")


class Python:
    """The stack of Python projects."""

    name = "python"
    manifests = r"pyproject\.toml|setup\.(?:py|cfg)|Pipfile|tox\.ini|pytest\.ini|manage\.py|[^/]*requirements[^/]*\.txt"
    dependency_files = (
        r"pyproject\.toml|setup\.(?:py|cfg)|Pipfile|(?:uv|poetry|pdm)\.lock|(?:uv|poetry)\.toml|constraints\.txt"
        rf"|{REQUIREMENTS_FILE}"
    )
    other_files = (
        rf"(?:tox|pytest)\.(?:ini|toml)|noxfile\.py|(?:hatch|\.?ruff)\.toml|{re.escape(PRE_COMMIT)}|{TEST_SCRIPTS}"
    )
    test_samples = TEST_SAMPLES
    suffixes: tuple[str, ...] = (".py",)
    is_fallback = False

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        manifest = PackagingFacts(folder)
        declared = read_declared(folder, ci)
        tests = test_commands(manifest, declared)
        is_locked = bool(folder.first("uv.lock", "poetry.lock"))
        if not (is_locked or manifest.is_package or self._is_loose_code(manifest, tests)):
            return None
        ruff = ruff_requirement(manifest)
        ways: list[Way] = []
        setups = _setups(manifest, declared)
        for number, (source, setup) in enumerate(setups, start=1):
            lints = [_in_venv(folder, _RUFF)] if ruff and number < len(setups) else []  # the last asks for least
            checks = [_in_venv(folder, command) for command in tests]
            if source.endswith("poetry.lock"):  # for a `setup` that is given, and lets Poetry place the environment
                checks += [f"poetry run {command}" for command in tests[:1]]
            make_venv = _MAKE_BARE_VENV if source.endswith("uv.lock") else _MAKE_VENV  # `uv sync` would remove pip
            steps = [make_venv, *setup, *([f"{_INSTALL} {shlex.quote(ruff)}"] if lints else [])]
            if all(way.setup != steps for way in ways):
                ways.append(Way(steps, checks, lints, source))
        written = "\n".join(folder.text(name) for name in ["pyproject.toml", *manifest.files])
        return FolderPlan(
            ways,
            _tools(manifest, ci, tests),
            programs=".venv/bin",
            env=_django_settings(declared),
            members=strings(manifest.project, "tool", "uv", "workspace", "members"),
            uses=_NEIGHBOUR.findall(written),
            is_locked=is_locked,
        )

    def _is_loose_code(self, manifest: PackagingFacts, tests: list[str]) -> bool:
        """Whether a folder that is no package has Python code of its own to set up."""
        folder = manifest.folder
        if not folder.count(self.suffixes):
            return False
        if runtime_files(manifest) or folder.has("manage.py"):
            return True
        inner = [name.rpartition("/")[0] for name in folder.read_matching(rf".*/(?:{self.manifests})")]
        projects = tuple(f"{name}/" for name in inner if not re.fullmatch(r"tests?|docs?|ci|\..*", name))
        has_own_tests = any(
            "test" in path and not path.startswith(projects) for path in folder.below() if path.endswith(".py")
        )
        return bool(tests) and (has_own_tests or not projects)


def _setups(manifest: PackagingFacts, declared: list[Declared]) -> list[tuple[str, list[str]]]:
    """Each with where it was read, from the lock file to the loosest.

    Tests that cannot import a package still give results, so a way that installs too little would be kept. One
    that asks for too much merely fails, and the next is tried.
    """
    folder = manifest.folder
    narrow = needs_of_tests(manifest, declared, with_dev=False)
    wide = needs_of_tests(manifest, declared, with_dev=True)
    setups = []
    if folder.has("uv.lock"):
        setups += [(folder.full("uv.lock"), _uv_sync(manifest, flag, wide)) for flag in ("--locked", "--frozen")]
    elif folder.has("poetry.lock"):
        setups.append((folder.full("poetry.lock"), _poetry_install(manifest, wide)))
    named = folder.first("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", *manifest.files) or ""
    source = declared[0].source if declared else folder.full(named)
    choices = [narrow, wide] if names_test_needs(manifest) else [wide, narrow]
    for needs in [*(_with_runtime_files(manifest, needs) for needs in choices), without_pins(manifest, choices[0])]:
        setups.append((source, _pip_install(manifest, needs, is_built=manifest.is_package)))
    if manifest.is_package:
        needs = _with_runtime_files(manifest, choices[0])
        needs = replace(needs, files=unique(runtime_files(manifest) + needs.files))
        setups.append((source, _pip_install(manifest, needs, is_built=False)))
    if folder.has("uv.lock"):  # for an index that has nothing but what the project asks for
        setups.append((folder.full("uv.lock"), _uv_sync(manifest, "--frozen", wide)[:1]))
    return setups


def _with_runtime_files(manifest: PackagingFacts, needs: Needs) -> Needs:
    """A package names its dependencies in its manifest. Its requirements.txt may well be for its manual."""
    if manifest.is_package and (needs.extras or needs.groups or needs.files):
        return needs
    requirements = needs.requirements if needs.files else guessed_needs(manifest, needs.requirements)
    files = [] if manifest.is_package and needs.requirements else runtime_files(manifest)
    return replace(needs, files=unique(files + needs.files), requirements=requirements)


def _uv_sync(manifest: PackagingFacts, flag: str, needs: Needs) -> list[str]:
    words = ["uv", "sync", flag, "--inexact", "--python", ".venv"]
    if table(manifest.project, "tool", "uv", "workspace"):
        words.append("--all-packages")
    words += [f"--extra={name}" for name in needs.extras]
    words += [f"--group={name}" for name in needs.groups]
    return [shlex.join(words), *_what_the_lock_lacks(manifest, "uv.lock", needs)]


def _poetry_install(manifest: PackagingFacts, needs: Needs) -> list[str]:
    words = ["poetry", "install", "--no-interaction", *(f"--extras={name}" for name in needs.extras)]
    words += [f"--with={name}" for name in table(manifest.poetry, "group") if name in ("test", "tests", "testing")]
    return [f'VIRTUAL_ENV="$PWD/.venv" {shlex.join(words)}', *_what_the_lock_lacks(manifest, "poetry.lock", needs)]


def _what_the_lock_lacks(manifest: PackagingFacts, lock: str, needs: Needs) -> list[str]:
    locked = manifest.folder.content(lock)
    wanted = needs.requirements + pytest_and_plugins(manifest)
    missing = [text for text in wanted if f'name = "{requirement_name(text)}"'.encode() not in locked]
    return [f"{_INSTALL} {shlex.join(unique(missing))}"] if missing else []


def _pip_install(manifest: PackagingFacts, needs: Needs, *, is_built: bool) -> list[str]:
    """A project that is not built is only put on the import path, which works where its build no longer does."""
    folder = manifest.folder
    words = []
    if is_built:
        words += ["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."]
    elif "project" in manifest.project:
        words += ["-r", "pyproject.toml", *(f"--extra={name}" for name in needs.extras)]
    else:
        words += runtime_requirements(manifest)
    words += [word for name in needs.files for word in ("-r", name)]
    words += [f"--group={name}" for name in needs.groups]
    words += unique(needs.requirements + pytest_and_plugins(manifest))
    setup = [f"{_INSTALL} {shlex.join(words)}"]
    if not is_built and (manifest.is_package or folder.below("src")):
        sources = "$PWD/src" if folder.below("src") else "$PWD"
        setup.append(f'echo "{sources}" >"$(echo .venv/lib/python3*/site-packages)/project.pth"')
    return setup


def _in_venv(folder: Folder, command: str) -> str:
    line = f".venv/bin/{command}" if command.startswith("python ") else command
    # Another project's environment may come earlier on PATH.
    return f'PATH="$PWD/.venv/bin:$PATH" {line}' if folder.path else line


def _tools(manifest: PackagingFacts, ci: list[CiJob], tests: list[str]) -> dict[str, str]:
    folder = manifest.folder
    tools = {"python": python_version(manifest, ci), "uv": ">=0.7"}
    required = string(manifest.project, "tool", "uv", "required-version").replace(" ", "").removeprefix("==")
    if re.fullmatch(r"\d[\d.]*|[<>]=?\d[\d.]*(?:,[<>]=?\d[\d.]*)?", required):
        tools["uv"] = required  # any other refuses to run
    if folder.has("poetry.lock") and not folder.has("uv.lock"):
        tools["poetry"] = ""
    if any(command.startswith("make ") for command in tests):
        tools["make"] = ""
    if folder.count(_COMPILED_SUFFIXES):
        tools["cc"] = ""
    return tools


def _django_settings(declared: list[Declared]) -> dict[str, str]:
    name = "DJANGO_SETTINGS_MODULE"
    modules = [one.env[name] for one in declared if re.fullmatch(r"[\w.]+", one.env.get(name, ""))]
    commands = "\n".join(command.text for one in declared for command in one.commands)
    modules += re.findall(rf"{name}=([\w.]+)", commands)
    return {name: modules[0]} if modules else {}
