"""Python projects. Every way installs into `.venv`, and leaves one that is already there in place."""

import re
import shlex

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder, strings, table
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.python.checks import TEST_SCRIPTS, lint_commands, test_commands
from brevi.rules.stacks.python.declared import Declared, read_declared, requirement_name
from brevi.rules.stacks.python.needs import (
    REQUIREMENTS_FILE,
    Manifest,
    Needs,
    needs_of_tests,
    pytest_and_plugins,
    runtime_files,
)
from brevi.rules.stacks.python.version import python_version
from brevi.rules.stacks.shell import unique
from brevi.rules.stacks.stack import Plan

# Naming the program keeps uv from looking for the very patch that `.python-version` gives.
_MAKE_VENV = "test -x .venv/bin/python || uv venv --quiet --seed --no-project --python python3 .venv"
_INSTALL = "uv pip install --python .venv"
_COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".pyx")
_NEIGHBOUR = re.compile(r"""(?:^|[\s"'])(\.\./[\w./-]*)""")


class Python:
    name = "python"
    manifests = r"pyproject\.toml|setup\.(?:py|cfg)|Pipfile|tox\.ini|pytest\.ini|manage\.py|[^/]*requirements[^/]*\.txt"
    dependency_files = (
        r"pyproject\.toml|setup\.(?:py|cfg)|Pipfile|(?:uv|poetry|pdm)\.lock|(?:uv|poetry)\.toml|constraints\.txt"
        rf"|{REQUIREMENTS_FILE}"
    )
    other_files = rf"(?:tox|pytest)\.(?:ini|toml)|noxfile\.py|hatch\.toml|{TEST_SCRIPTS}"
    is_fallback = False

    def plan(self, folder: Folder, ci: list[CiJob]) -> Plan | None:
        manifest = Manifest(folder)
        declared = read_declared(folder, ci)
        tests = test_commands(manifest, declared)
        is_locked = bool(folder.first("uv.lock", "poetry.lock"))
        if not (tests or is_locked or manifest.is_package or runtime_files(manifest)):
            return None
        if not (is_locked or manifest.is_package or any(path.endswith(".py") for path in folder.below())):
            return None
        ways: list[Way] = []
        for source, prefix, setup in _setups(manifest, declared):
            checks = [_in_venv(folder, prefix, command) for command in tests]
            lints = [_in_venv(folder, prefix, command) for command in lint_commands(manifest)]
            if all(way.setup != setup for way in ways):
                ways.append(Way(setup, checks, lints, source))
        written = "\n".join(folder.text(name) for name in ["pyproject.toml", *manifest.files])
        return Plan(
            ways,
            _tools(manifest, ci, tests),
            programs=".venv/bin",
            env=_django_settings(declared),
            members=strings(manifest.project, "tool", "uv", "workspace", "members"),
            uses=_NEIGHBOUR.findall(written),
            is_locked=is_locked,
        )


def _setups(manifest: Manifest, declared: list[Declared]) -> list[tuple[str, str, list[str]]]:
    """Each with where it was read, and what stands in front of `python`. From the lock file to the loosest."""
    folder = manifest.folder
    narrow = needs_of_tests(manifest, declared, with_dev=False)
    wide = needs_of_tests(manifest, declared, with_dev=True)
    setups = []
    if folder.has("uv.lock"):
        for flag, needs in (("--locked", wide), ("--frozen", narrow)):
            setups.append((folder.full("uv.lock"), ".venv/bin/", _uv_sync(manifest, flag, needs)))
    elif folder.has("poetry.lock"):
        setups.append((folder.full("poetry.lock"), "poetry run ", _poetry_install(manifest, wide)))
    named = folder.first("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", *manifest.files) or ""
    source = declared[0].source if declared else folder.full(named)
    is_narrow_enough = bool(narrow.extras or narrow.groups or narrow.files or narrow.requirements)
    bare = Needs([], [], [], list(map(requirement_name, narrow.requirements)))
    for needs in [narrow, wide, bare] if is_narrow_enough else [wide, bare]:
        setups.append((source, ".venv/bin/", _pip_install(manifest, needs, is_built=manifest.is_package)))
    if manifest.is_package:
        setups.append((source, ".venv/bin/", _pip_install(manifest, narrow, is_built=False)))
    return setups


def _uv_sync(manifest: Manifest, flag: str, needs: Needs) -> list[str]:
    words = ["uv", "sync", flag, "--inexact", "--python", ".venv"]
    if table(manifest.project, "tool", "uv", "workspace"):
        words.append("--all-packages")
    words += [f"--extra={name}" for name in needs.extras]
    words += [f"--group={name}" for name in needs.groups]
    return [_MAKE_VENV, shlex.join(words), *_what_the_lock_lacks(manifest, "uv.lock", needs)]


def _poetry_install(manifest: Manifest, needs: Needs) -> list[str]:
    words = ["poetry", "install", "--no-interaction", *(f"--extras={name}" for name in needs.extras)]
    words += [f"--with={name}" for name in table(manifest.poetry, "group") if name in ("test", "tests", "testing")]
    return [_MAKE_VENV, shlex.join(words), *_what_the_lock_lacks(manifest, "poetry.lock", needs)]


def _what_the_lock_lacks(manifest: Manifest, lock: str, needs: Needs) -> list[str]:
    locked = manifest.folder.content(lock)
    wanted = needs.requirements + pytest_and_plugins(manifest)
    missing = [text for text in wanted if f'name = "{requirement_name(text)}"'.encode() not in locked]
    return [f"{_INSTALL} {shlex.join(unique(missing))}"] if missing else []


def _pip_install(manifest: Manifest, needs: Needs, *, is_built: bool) -> list[str]:
    """A project that is not built is only put on the import path, which works where its build no longer does."""
    folder = manifest.folder
    words = []
    files = needs.files
    if is_built:
        words += ["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."]
    elif "project" in manifest.project:
        words += ["-r", "pyproject.toml", *(f"--extra={name}" for name in needs.extras)]
    if not is_built or not (needs.extras or needs.groups or needs.files):
        files = unique(runtime_files(manifest) + files)
    words += [word for name in files for word in ("-r", name)]
    words += [f"--group={name}" for name in needs.groups]
    words += unique(needs.requirements + pytest_and_plugins(manifest))
    setup = [_MAKE_VENV, f"{_INSTALL} {shlex.join(words)}"]
    if not is_built and (manifest.is_package or folder.below("src")):
        sources = "$PWD/src" if folder.below("src") else "$PWD"
        setup.append(f'echo "{sources}" >"$(echo .venv/lib/python3*/site-packages)/project.pth"')
    return setup


def _in_venv(folder: Folder, prefix: str, command: str) -> str:
    line = prefix + command if command.startswith("python ") or prefix == "poetry run " else command
    # Another project's environment may come earlier on PATH.
    return f'PATH="$PWD/.venv/bin:$PATH" {line}' if folder.path else line


def _tools(manifest: Manifest, ci: list[CiJob], tests: list[str]) -> dict[str, str]:
    folder = manifest.folder
    tools = {"python": python_version(manifest, ci), "uv": ">=0.7"}
    if folder.has("poetry.lock") and not folder.has("uv.lock"):
        tools["poetry"] = ""
    if any(command.startswith("make ") for command in tests):
        tools["make"] = ""
    if any(path.endswith(_COMPILED_SUFFIXES) for path in folder.below()):
        tools["cc"] = ""
    return tools


def _django_settings(declared: list[Declared]) -> dict[str, str]:
    name = "DJANGO_SETTINGS_MODULE"
    modules = [one.env[name] for one in declared if re.fullmatch(r"[\w.]+", one.env.get(name, ""))]
    return {name: modules[0]} if modules else {}
