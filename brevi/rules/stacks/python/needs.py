"""Choosing which of a Python project's extras, groups and requirements its tests need."""

import re
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from brevi.rules.stacks.folder import Folder, Table, dig, string, strings, table
from brevi.rules.stacks.python.declared import Declared, requirement_name
from brevi.rules.stacks.python.imports import imported_by_tests
from brevi.rules.stacks.shell import unique

REQUIREMENTS_FILE = (
    r"(?:(?:tests?|ci|\.ci|\.github)/)?[^/]*(?:requirements|reqs)[^/]*\.(?:txt|in|pip)"
    r"|(?:requirements|reqs)(?:\.d)?/[^/]*\.(?:txt|in|pip)"
)

PRE_COMMIT = ".pre-commit-config.yaml"

_MAX_LINES = 500
_TEST_NAME = re.compile(r"(?:unit[-_]?)?test(?:s|ing)?|pytest")
_DEV_NAME = re.compile(r"dev(?:el|elop|elopment)?|local|ci")
_BASE_NAME = re.compile(r"|base|common|main|default")
# What CI installs to drive or report on a run. Tests do not import it.
_NOT_FOR_TESTS = re.compile(
    r"pip|wheel|uv|tox(?:-.*)?|nox|poetry|pdm|hatch|pipenv|codecov|(?:python-)?coveralls|twine|flit|build|pre-commit"
    r"|pytest-(?:sugar|travis-fold|github-actions-annotate-failures)"
)
_PLUGINS_BY_SETTING = {
    "--cov": "pytest-cov",
    "--mypy": "pytest-mypy",
    "--disable-socket": "pytest-socket",
    "asyncio_mode": "pytest-asyncio",
    "--numprocesses": "pytest-xdist",
    "-n ": "pytest-xdist",
    "-nauto": "pytest-xdist",
    "--benchmark": "pytest-benchmark",
    "timeout": "pytest-timeout",
    "DJANGO_SETTINGS_MODULE": "pytest-django",
}


@dataclass(frozen=True)
class Needs:
    """What to install beside the project."""

    extras: list[str]
    groups: list[str]
    files: list[str]
    requirements: list[str]


class PackagingFacts:
    """What a project's packaging files offer."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.project = folder.toml("pyproject.toml")
        self.poetry = table(self.project, "tool", "poetry")
        self.setup_cfg = folder.ini("setup.cfg")
        self.setup_py = folder.text("setup.py")
        self.files = [name for name in folder.below() if re.fullmatch(REQUIREMENTS_FILE, name)]
        self.groups = list(table(self.project, "dependency-groups"))
        self.name = (
            string(self.project, "project", "name")
            or string(self.poetry, "name")
            or string(self.setup_cfg, "metadata", "name")
        )

    @property
    def is_package(self) -> bool:
        if dig(self.poetry, "package-mode") is False or dig(self.project, "tool", "uv", "package") is False:
            return False
        return self.folder.has("setup.py") or bool(self.name or self.poetry) or "project" in self.project

    @property
    def extras(self) -> list[str]:
        names = [*table(self.project, "project", "optional-dependencies"), *table(self.poetry, "extras")]
        names += table(self.project, "tool", "setuptools", "dynamic", "optional-dependencies")
        names += table(self.project, "tool", "flit", "metadata", "requires-extra")
        names += table(self.setup_cfg, "options.extras_require")
        if "extras_require" in self.setup_py:
            names += re.findall(r"""["']([\w-]{1,40})["'](?::|\] =)""", self.setup_py)
            names += re.findall(r"\b(tests?|testing|dev)=", self.setup_py)
        return [name for name in unique(names) if re.fullmatch(r"\w[\w.-]*", name)]

    @property
    def pytest_settings(self) -> Table:
        tool = table(self.project, "tool", "pytest")
        return (
            table(self.folder.toml("pytest.toml"), "pytest")
            or table(self.folder.ini("pytest.ini"), "pytest")
            or table(tool, "ini_options")
            or tool
            or table(self.folder.ini("tox.ini"), "pytest")
            or table(self.setup_cfg, "tool:pytest")
        )

    def mentions(self, package: str) -> bool:
        names = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "noxfile.py", "Pipfile", *self.files]
        return any(re.search(rf"\b{package}\b", self.folder.text(name)) for name in names)


def needs_of_tests(manifest: PackagingFacts, declared: list[Declared], *, with_dev: bool) -> Needs:
    """What the automation installs, and whatever is named for tests. `with_dev` adds the development tools."""
    names = re.compile(f"{_TEST_NAME.pattern}|{_DEV_NAME.pattern}") if with_dev else _TEST_NAME
    asked_extras = [canonicalize_name(name) for one in declared for name in one.extras]
    asked_groups = [name for one in declared for name in one.groups]
    extras = [
        name
        for name in manifest.extras
        if names.fullmatch(name) or canonicalize_name(name) in asked_extras or "*" in asked_extras
    ]
    asked_groups = [name for name in asked_groups if not _NOT_FOR_TESTS.fullmatch(name)]
    groups = [name for name in manifest.groups if names.fullmatch(name) or name in asked_groups]
    files = [name for one in declared for name in one.files if manifest.folder.has(name)]
    files += _files_named(manifest, names)
    requirements = [text for one in declared for text in one.requirements] + _other_tools_groups(manifest, names)
    return Needs(extras, groups, unique(files), _one_of_each(requirements, manifest))


def names_test_needs(manifest: PackagingFacts) -> bool:
    """Whether the project keeps what its tests need apart from its other development tools."""
    return needs_of_tests(manifest, [], with_dev=False) != Needs([], [], [], [])


def guessed_needs(manifest: PackagingFacts, known: list[str]) -> list[str]:
    """`known`, and what the tests import."""
    return _one_of_each(known + imported_by_tests(manifest.folder), manifest)


def without_pins(manifest: PackagingFacts, needs: Needs) -> Needs:
    """The same packages at any release, for when what is pinned no longer builds. Extras and groups are left out."""
    files = needs.files + ([] if manifest.is_package else runtime_files(manifest))
    lines = [line.partition("#")[0].strip(" \\") for name in files for line in manifest.folder.text(name).splitlines()]
    # What has a marker is mostly for an old Python, and can break a new one.
    names = [requirement_name(text) for text in needs.requirements + lines[:_MAX_LINES] if ";" not in text]
    return Needs([], [], [], guessed_needs(manifest, names))


def runtime_requirements(manifest: PackagingFacts) -> list[str]:
    """Those that are written where only a build would find them."""
    requirements = string(manifest.setup_cfg, "options", "install_requires").split("\n")
    requirements += _listed_in_setup_py(manifest, "install_requires")
    requirements += _poetry_requirements(table(manifest.poetry, "dependencies"))
    return _one_of_each([text.strip() for text in requirements], manifest)


def ruff_requirement(manifest: PackagingFacts) -> str:
    """The release that the project lints with. Empty if it does not use ruff."""
    folder = manifest.folder
    if "ruff" not in table(manifest.project, "tool") and not folder.first("ruff.toml", ".ruff.toml"):
        return ""
    lock = folder.content("uv.lock") or folder.content("poetry.lock")
    if locked := re.search(rb'name = "ruff"\r?\nversion = "([\d.]+)"', lock):
        return f"ruff=={locked[1].decode()}"
    text = "\n".join(folder.text(name) for name in ["pyproject.toml", *manifest.files])
    if required := re.search(r"""(?:^|["'])(ruff(?: ?[=~<>]=? ?\d[\d.]*)?)(?![\w.-]| [a-z])""", text, re.MULTILINE):
        return required[1].replace(" ", "")
    hook = re.search(r"""ruff-pre-commit\s+rev: ["']?(?:\w{40} +# frozen: )?v([\d.]+)""", folder.text(PRE_COMMIT))
    return f"ruff=={hook[1]}" if hook else ""


def runtime_files(manifest: PackagingFacts) -> list[str]:
    return [name for name in _files_named(manifest, _BASE_NAME) if not name.startswith((".", "ci/"))]


def pytest_and_plugins(manifest: PackagingFacts) -> list[str]:
    """pytest refuses to start if its settings name a plugin that is missing."""
    settings = manifest.pytest_settings
    options = " ".join(strings(settings, "addopts"))
    keys = {key.lower() for key in settings}
    plugins = [
        plugin
        for mark, plugin in _PLUGINS_BY_SETTING.items()
        if mark.lower() in keys or (mark.startswith("-") and mark in options)
    ]
    return unique(["pytest", *plugins])


def _files_named(manifest: PackagingFacts, names: re.Pattern[str]) -> list[str]:
    def purpose(path: str) -> str:
        name = re.sub(r"requirements(?:\.d)?|reqs|\.github|\.\w+$", "", path).strip("-_./")
        return name.rpartition("/")[2].strip("-_.")

    chosen = [name for name in manifest.files if names.fullmatch(purpose(name))]
    return [name for name in chosen if not (name.endswith(".in") and f"{name[:-3]}.txt" in chosen)]


def _other_tools_groups(manifest: PackagingFacts, names: re.Pattern[str]) -> list[str]:
    """Requirements that are written where only Poetry, PDM, uv, Pipenv or setuptools would look."""
    tool = table(manifest.project, "tool")
    groups: dict[str, list[str]] = {"test": string(manifest.setup_cfg, "options", "tests_require").split("\n")}
    groups["test"] += _listed_in_setup_py(manifest, "tests?_require(?:s|ments)?")
    groups["dev"] = strings(tool, "uv", "dev-dependencies") + strings(tool, "rye", "dev-dependencies")
    groups["dev"] += _poetry_requirements(table(manifest.poetry, "dev-dependencies"))
    pipfile = manifest.folder.toml("Pipfile")
    groups["dev"] += _poetry_requirements(table(pipfile, "packages") | table(pipfile, "dev-packages"))
    for name, group in table(manifest.poetry, "group").items():
        groups.setdefault(name, []).extend(_poetry_requirements(table(group, "dependencies")))
    for name, group in table(tool, "pdm", "dev-dependencies").items():
        groups.setdefault(name, []).extend(strings(group))
    return [text.strip() for name, group in groups.items() if names.fullmatch(name) for text in group]


def _listed_in_setup_py(manifest: PackagingFacts, name: str) -> list[str]:
    listed = re.search(rf"{name}[ =]{{1,5}}[\[(](.{{0,2000}}?)[\])],?$", manifest.setup_py, re.I | re.S | re.M)
    return [text for _, text in re.findall(r"""(["'])(.+?)\1""", listed[1])] if listed else []


def _poetry_requirements(dependencies: Table) -> list[str]:
    requirements = []
    for name, written in dependencies.items():
        if name != "python" and not table(written).keys() & {"path", "git", "url", "source", "python", "markers"}:
            version = string(written) or string(written, "version")
            extras = ",".join(strings(written, "extras"))
            package = f"{name}[{extras}]" if extras else name
            requirements.append(package + _poetry_range(version))
    return requirements


def _poetry_range(version: str) -> str:
    if caret := re.fullmatch(r"\^(\d{1,6})[\d.]*", version):
        return f">={version[1:]},<{int(caret[1]) + 1}"
    if re.fullmatch(r"\d[\d.]*", version):
        return f"=={version}"
    return version if version.startswith((">", "<", "==", "~=")) else ""


def _one_of_each(requirements: list[str], manifest: PackagingFacts) -> list[str]:
    """Two places may pin a package differently. The project itself must come from the tree, never from an index."""
    chosen: dict[str, str] = {}
    for text in requirements:
        name = requirement_name(text)
        if name and not _NOT_FOR_TESTS.fullmatch(name) and name != canonicalize_name(manifest.name):
            chosen.setdefault(name + text.partition(";")[2], text)
    return list(chosen.values())
