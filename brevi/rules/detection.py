"""How to set up and check a repository that does not say, judged from its top-level files."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from brevi.protocol.config import Recipe

Files = Mapping[str, bytes]

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", *_REQUIREMENTS)

DETECTION_FILES = (
    *_PYTHON_MANIFESTS,
    "uv.lock",
    "poetry.lock",
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
    "Cargo.toml",
    "Cargo.lock",
    "go.mod",
    "go.sum",
    "CMakeLists.txt",
    *_MAKEFILES,
)

_NODE_CHECKS = ("lint", "typecheck", "test")
_TEST_EXTRAS = ("dev", "test", "tests", "testing")

_CMAKE_FOLDER = "cmake-build-brevi"
_CMAKE_TESTS = re.compile(r"^[ \t]*(?:enable_testing\s*\(|include\s*\(\s*CTest\b)", re.IGNORECASE | re.MULTILINE)
_CMAKE_TEST_OPTION = re.compile(
    r"^[ \t]*option\s*\(\s*((?:\w+_)?(?:BUILD|ENABLE)_(?:UNIT_?)?TEST(?:S|ING)?)\b", re.IGNORECASE | re.MULTILINE
)


class Commands(NamedTuple):
    setup: list[str]
    verify: list[str]


def detect_recipe(files: Files) -> Recipe:
    """`files` maps those of DETECTION_FILES that exist to their content. A key with nothing found is left unset."""
    detectors: tuple[Callable[[Files], Commands | None], ...] = (_python, _node, _cargo, _go)
    found = [commands for detect in detectors if (commands := detect(files))]
    if not any(commands.verify for commands in found):
        # Beside CMake's tests, a Makefile's `test` often only builds a demo.
        found.append(_cmake(files) or Commands([], _make_checks(files)))
    setup = [command for commands in found for command in commands.setup]
    verify = [command for commands in found for command in commands.verify]
    return Recipe(setup=setup or None, verify=verify or None)


def _python(files: Files) -> Commands | None:
    project = _read_table(files.get("pyproject.toml"), tomllib.loads)
    extras = [name for name in _TEST_EXTRAS if name in _dig(project, "project", "optional-dependencies")]
    if "uv.lock" in files:
        groups = [name for name in _TEST_EXTRAS[1:] if name in _dig(project, "dependency-groups")]
        flags = [f"--extra {name}" for name in extras] + [f"--group {name}" for name in groups]
        setup, prefix = [" ".join(["uv sync --locked", *flags])], "uv run --no-sync "
    elif "poetry.lock" in files:
        setup, prefix = ["poetry install --no-interaction"], "poetry run "
    elif targets := _pip_targets(files, project, extras):
        setup, prefix = ["python3 -m venv .venv", f".venv/bin/pip install {' '.join(targets)}"], ".venv/bin/"
    else:
        return None
    checks = ["ruff check"] if _depends_on(files, "ruff") and "ruff" in _dig(project, "tool") else []
    if _depends_on(files, "pytest"):
        checks.append("python -m pytest -q")
    return Commands(setup, [prefix + check for check in checks])


def _pip_targets(files: Files, project: dict[str, Any], extras: list[str]) -> list[str]:
    targets = [f"-r {name}" for name in _REQUIREMENTS if name in files]
    if "setup.py" in files or "project" in project:
        targets.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    return targets


def _depends_on(files: Files, package: str) -> bool:
    """A lock file is the authority. Without one, a requirement is the name at the start of a line or a string."""
    for lock in ("uv.lock", "poetry.lock"):
        if lock in files:
            return f'name = "{package}"'.encode() in files[lock]
    requirement = re.compile(rb"""(?:^(?:\xef\xbb\xbf)?|["'])""" + package.encode() + rb"(?![\w.])", re.MULTILINE)
    return any(requirement.search(files.get(name, b"")) for name in _PYTHON_MANIFESTS)


def _node(files: Files) -> Commands | None:
    if "package.json" not in files:
        return None
    manager, install = _node_installer(files)
    scripts = _dig(_read_table(files["package.json"], json.loads), "scripts")
    # `npm init` writes a test script that only fails.
    checks = [name for name in _NODE_CHECKS if name in scripts and "no test specified" not in str(scripts[name])]
    return Commands([install], [f"{manager} run {name}" for name in checks])


def _node_installer(files: Files) -> tuple[str, str]:
    if "pnpm-lock.yaml" in files:
        return "pnpm", "pnpm install --frozen-lockfile"
    if "bun.lock" in files or "bun.lockb" in files:
        return "bun", "bun install --frozen-lockfile"
    if "yarn.lock" in files:
        is_modern = b"__metadata:" in files["yarn.lock"]
        return "yarn", "yarn install --immutable" if is_modern else "yarn install --frozen-lockfile"
    if "package-lock.json" in files or "npm-shrinkwrap.json" in files:
        return "npm", "npm ci"
    return "npm", "npm install --no-package-lock"


def _cargo(files: Files) -> Commands | None:
    if "Cargo.toml" not in files:
        return None
    locked = " --locked" if "Cargo.lock" in files else ""
    return Commands([f"cargo fetch{locked}"], [f"cargo test{locked}"])


def _go(files: Files) -> Commands | None:
    return Commands(["go mod download"], ["go vet ./...", "go test ./..."]) if "go.mod" in files else None


def _cmake(files: Files) -> Commands | None:
    text = files.get("CMakeLists.txt", b"").decode("utf-8-sig", errors="replace")
    if not _CMAKE_TESTS.search(text):
        return None
    options = "".join(f" -D{name}=ON" for name in dict.fromkeys(_CMAKE_TEST_OPTION.findall(text)))
    configure = f"cmake -S . -B {_CMAKE_FOLDER}{options}"
    # Set-up may download what the project fetches. The check configures again, to find sources added since.
    setup = [configure, f"echo '*' >{_CMAKE_FOLDER}/.gitignore"]
    build = f'{configure} && cmake --build {_CMAKE_FOLDER} --parallel "$(nproc)"'
    return Commands(setup, [f"{build} && cd {_CMAKE_FOLDER} && ctest"])


def _make_checks(files: Files) -> list[str]:
    makefile = next((files[name] for name in _MAKEFILES if name in files), b"")
    for target in ("test", "check"):
        if re.search(rb"^(?:\xef\xbb\xbf)?" + target.encode() + rb"[ \t]*:(?!:?=)", makefile, re.MULTILINE):
            return [f"make {target}"]
    return []


def _read_table(content: bytes | None, parse: Callable[[str], Any]) -> dict[str, Any]:
    """A broken manifest reads as empty: its own tool will name the fault better during set-up."""
    try:
        return _dig(parse((content or b"").decode("utf-8-sig")))
    except (ValueError, RecursionError):
        return {}


def _dig(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}
