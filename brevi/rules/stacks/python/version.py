"""Which Pythons suit a project."""

import re
from datetime import date

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import string
from brevi.rules.stacks.python.needs import PackagingFacts
from brevi.rules.stacks.versions import between, ci_versions, dotted, first_number, pinned_version
from brevi.rules.tools import admits

_MINORS = range(8, 40)  # uv works with 3.8 and later
_CLASSIFIER = re.compile(r"Python :: 3\.(\d{1,2})\b")
_WHEEL_TAG = re.compile(rb"-cp3(\d{1,2})-cp3")
_LAST_WITH_DISTUTILS = 11
_TOX_NAME = re.compile(r"\bpy3\.?(\d{1,2})\b")
_YEAR_OF_MINOR_ZERO = 2011  # since 3.8, minor N has come out in October of this year plus N


def python_version(manifest: PackagingFacts, ci: list[CiJob]) -> str:
    """No newer than the project has been tested with: each release removes something that old code uses."""
    allowed = _allowed_minors(manifest)
    pinned = pinned_version(manifest.folder, "python")[:2]
    if len(pinned) == 2 and pinned[0] == 3 and pinned[1] in allowed:
        return dotted(pinned)
    tested = [minor for major, minor in ci_versions(ci, "python", parts=2) if major == 3]
    if len(tested) < 2:  # one version alone may be that of a lint job
        folder = manifest.folder
        text = "\n".join(folder.text(name) for name in ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini"))
        tested += map(int, _CLASSIFIER.findall(text) + _TOX_NAME.findall(text))
    newest = min(max(tested, default=allowed[-1]), allowed[-1], _newest_by_age(manifest, tested))
    oldest = max(allowed[0], min(tested, default=0))
    return between((3, max(allowed[0], min(oldest, newest))), () if newest == _MINORS[-1] else (3, newest))


def python_of_date(requirement: str, day: date) -> str:
    """The requirement, narrowed to the Pythons that packages had wheels for on that day, if it admits the newest."""
    newest = max(day.year - 1 - _YEAR_OF_MINOR_ZERO, _MINORS[0])  # the one of the October before
    if not admits(requirement, f"3.{newest}.99"):
        return requirement
    oldest = next(minor for minor in _MINORS if admits(requirement, f"3.{minor}.99"))
    return between((3, oldest), (3, newest))


def _newest_by_age(manifest: PackagingFacts, tested: list[int]) -> int:
    folder = manifest.folder
    lock = folder.content("uv.lock") or folder.content("poetry.lock")
    if wheels := set(_WHEEL_TAG.findall(lock)):
        return max(map(int, wheels))  # a later Python would have to compile what is locked
    is_old = not tested and folder.has("setup.py") and not manifest.project
    return _LAST_WITH_DISTUTILS if is_old else _MINORS[-1]


def _allowed_minors(manifest: PackagingFacts) -> list[int]:
    in_setup_py = re.search(r"""python_requires ?= ?["']([^"'\n]*)""", manifest.setup_py)
    written = (
        string(manifest.project, "project", "requires-python")
        or string(manifest.poetry, "dependencies", "python")
        or string(manifest.setup_cfg, "options", "python_requires")
        or (in_setup_py[1] if in_setup_py else "")
    )
    written = written[:200].rpartition("||")[2].strip()
    if written.startswith("^"):
        written = f">={dotted(first_number(written))}"
    elif re.match(r"~?\d", written):
        written = f"=={dotted(first_number(written)[:2])}.*"
    try:
        specifier = SpecifierSet(written)
    except InvalidSpecifier:
        return list(_MINORS)
    allowed = [minor for minor in _MINORS if f"3.{minor}.99" in specifier or f"3.{minor}.0" in specifier]
    return allowed or [_MINORS[0]]
