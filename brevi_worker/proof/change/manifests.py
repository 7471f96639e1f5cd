"""Manifests, of which only some parts decide what a check does. The rest, such as dependencies, belong to the code."""

import configparser
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import tomli_w

Table = dict[str, Any]
Key = tuple[str, ...]

_NODE_TOOLS = ("jest", "mocha", "ava", "tap", "nyc", "c8", "eslintConfig", "eslintIgnore", "xo", "standard", "config")
_PYTHON_TOOLS = ("pytest", "coverage", "mypy", "pyright", "ruff", "tox", "pylint", "flake8", "poe", "taskipy")
_RUN_BY_AN_INSTALL = ("preinstall", "install", "postinstall", "prepare")
_CHECK_SECTION = re.compile(r"tool:pytest|pytest|flake8|pycodestyle|aliases|(mypy|coverage|tox|testenv).*")
_DEPENDENCY_OPTIONS = ("deps", "extras", "dependency_groups")


@dataclass(frozen=True)
class _Format:
    """How one kind of manifest is read and written, and where its check settings lie."""

    parse: Callable[[str], Table]
    write: Callable[[Table], str]
    check_keys: Callable[[Table], Iterator[Key]]  # the places of the settings that decide what a check does


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _FORMATS


def scripts_of(package_json: str) -> dict[str, str]:
    scripts = _get(_parse(_FORMATS["package.json"], package_json) or {}, ("scripts",))
    return {name: str(command) for name, command in scripts.items()} if isinstance(scripts, dict) else {}


def with_old_check_settings(path: str, old: str, new: str, runs_script: Callable[[str], bool]) -> str:
    """The manifest `new`, with the check settings of `old`. If those are the same, it is `new` to the letter."""
    form = _FORMATS[posixpath.basename(path)]
    old_table = _parse(form, old)
    new_table = _parse(form, new)
    if old_table is None or new_table is None:
        return new if old_table is None else old  # one that cannot be read may hide anything
    is_restored = False
    for key in sorted({*form.check_keys(old_table), *form.check_keys(new_table)}):
        is_unused_script = key[0] == "scripts" and key[1] not in _RUN_BY_AN_INSTALL and not runs_script(key[1])
        if not is_unused_script and _get(old_table, key) != _get(new_table, key):
            _put(new_table, key, _get(old_table, key))
            is_restored = True
    return form.write(new_table) if is_restored else new


def _parse(form: _Format, text: str) -> Table | None:
    try:
        table = form.parse(text.removeprefix("\N{BYTE ORDER MARK}")) if text.strip() else {}
    except (ValueError, RecursionError, configparser.Error):
        return None
    return table if isinstance(table, dict) else None


def _get(table: Any, key: Key) -> Any:
    for name in key:
        table = table.get(name) if isinstance(table, dict) else None
    return table


def _put(table: Table, key: Key, value: Any) -> None:
    """Set a nested key, or with a value of None remove it."""
    for name in key[:-1]:
        if not isinstance(table.get(name), dict):
            table[name] = {}
        table = table[name]
    if value is None:
        del table[key[-1]]
    else:
        table[key[-1]] = value


def _package_keys(table: Table) -> Iterator[Key]:
    yield from ((tool,) for tool in _NODE_TOOLS)
    if isinstance(scripts := table.get("scripts"), dict):
        yield from (("scripts", name) for name in scripts)


def _pyproject_keys(_: Table) -> Iterator[Key]:
    yield from (("tool", tool) for tool in _PYTHON_TOOLS)
    yield "tool", "pdm", "scripts"
    yield "tool", "hatch", "envs", "default", "scripts"
    yield "project", "entry-points", "pytest11"


def _cargo_keys(_: Table) -> Iterator[Key]:
    yield from (("test",), ("profile", "test"), ("lints",), ("package", "autotests"))
    yield from (("lib", name) for name in ("test", "doctest", "harness"))


def _ini_keys(table: Table) -> Iterator[Key]:
    for section in filter(_CHECK_SECTION.fullmatch, table):
        yield from ((section, option) for option in table[section] if option not in _DEPENDENCY_OPTIONS)


def _parse_ini(text: str) -> Table:
    parser = _ini_parser()
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def _write_ini(table: Table) -> str:
    parser = _ini_parser()
    parser.read_dict({section: options for section, options in table.items() if options})
    text = io.StringIO()
    parser.write(text)
    return text.getvalue()


def _ini_parser() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]  # names keep their case
    return parser


_FORMATS = {
    "package.json": _Format(json.loads, lambda table: json.dumps(table, indent=2) + "\n", _package_keys),
    "pyproject.toml": _Format(tomllib.loads, tomli_w.dumps, _pyproject_keys),
    "Cargo.toml": _Format(tomllib.loads, tomli_w.dumps, _cargo_keys),
    "setup.cfg": _Format(_parse_ini, _write_ini, _ini_keys),
    "tox.ini": _Format(_parse_ini, _write_ini, _ini_keys),
}
