"""Reading a brevi.toml, and deciding between the places where a recipe may be given."""

import difflib
import re
import tomllib
import unicodedata
from typing import Any

from pydantic import ValidationError

from brevi.protocol.base import explain
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Recipe
from brevi.rules.tools import MAX_TOOLS, normal_name, normal_requirement

RECIPE_FILE = "brevi.toml"
MAX_RECIPE_BYTES = 256 * 2**10

_COMMANDS = "a string or a list of strings"
_EXPECTED = {
    "tools": 'a table such as { python = "3.12" }, or a list such as ["node@22", "redis"]',
    "setup": _COMMANDS,
    "start": _COMMANDS,
    "verify": _COMMANDS,
    "reports": _COMMANDS,
    "known_failures": _COMMANDS,
    "network": _COMMANDS,
    "env": 'a table of strings, such as PORT = "3000"',
    "instructions": "a string",
}


def parse_recipe(content: bytes, origin: str) -> Recipe:
    """The recipe in a brevi.toml. Raises InvalidError, whose message calls the file `origin`."""
    document = _parse_toml(content, origin)
    _refuse_unknown_keys(document, origin)
    _refuse_keys_under_tables(document, origin)
    if "tools" in document:
        document["tools"] = _parse_tools(document["tools"], origin)
    _take_out_paths(document, origin)
    try:
        return Recipe.model_validate(document)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        raise InvalidError(f"{origin} has a bad value ({explain(error)}); make `{key}` {_EXPECTED[key]}.") from error


def merge_recipes(*lowest_to_highest: Recipe) -> Recipe:
    """One recipe, with each key from the last that gives it. A blank command is dropped, as it would always pass."""
    chosen: dict[str, Any] = {
        key: [line for line in value if line.strip()] if isinstance(value, list) else value
        for recipe in lowest_to_highest
        for key in Recipe.model_fields
        if (value := getattr(recipe, key)) is not None
    }
    return Recipe(**chosen)


def _parse_toml(content: bytes, origin: str) -> dict[str, Any]:
    if len(content) > MAX_RECIPE_BYTES:
        raise InvalidError(f"{origin} is over {MAX_RECIPE_BYTES // 2**10} KiB; move long commands into a script.")
    try:
        text = content.decode("utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidError(f"{origin} is not UTF-8 text at line {line}; save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InvalidError(f"{origin} is not valid TOML: {_locate(error, text)}; correct it there.") from error
    except (RecursionError, ValueError) as error:
        raise InvalidError(f"{origin} holds a value that is too large or too deep; remove it.") from error


def _locate(error: tomllib.TOMLDecodeError, text: str) -> str:
    """The parser's complaint with its line, and the name of a character that only looks right."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        line = text.split("\n")[int(place[1]) - 1]
        column = int(place[2])
        found = line[column - 1 : column]
        name = {"\r": "lone carriage return"}.get(found, "") if found.isascii() else unicodedata.name(found, "")
        return f"{error}, where there is a {name.lower()}" if name else str(error)
    last_line = text.rstrip().count("\n") + 1
    return str(error).replace("at end of document", f"at line {last_line}, the last")


def _refuse_unknown_keys(document: dict[str, Any], origin: str) -> None:
    """Raise InvalidError for a key that means nothing: a misspelt `verify` would let unchecked work through."""
    for key in document:
        if key not in _EXPECTED:
            close = difflib.get_close_matches(key[:80].lower(), _EXPECTED, n=1)
            fix = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(_EXPECTED)}."
            raise InvalidError(f"{origin} has an unknown key {key[:80]!r}; {fix}")


def _take_out_paths(document: dict[str, Any], origin: str) -> None:
    """Move the paths of each check that is written as a table into `covers`, and leave its command in `verify`."""
    written = document.get("verify")
    checks = [written] if isinstance(written, dict) else written
    if not isinstance(checks, list):
        return
    for number, check in enumerate(checks):
        if not isinstance(check, dict):
            continue
        paths = [check["paths"]] if isinstance(check.get("paths"), str) else check.get("paths")
        has_paths = isinstance(paths, list) and paths and all(isinstance(path, str) and path for path in paths)
        if check.keys() != {"run", "paths"} or not isinstance(check["run"], str) or not has_paths:
            example = '{ run = "npm test", paths = ["web/"] }'
            raise InvalidError(f"{origin} has a bad check at place {number + 1} of `verify`; write it as {example}.")
        document.setdefault("covers", {})[check["run"]] = paths
        checks[number] = check["run"]
    document["verify"] = checks


def _refuse_keys_under_tables(document: dict[str, Any], origin: str) -> None:
    """Raise InvalidError for a recipe's key below `[env]` or `[tools]`, where TOML makes it part of that table."""
    for name in ("env", "tools"):
        table = document.get(name)
        for key in table if isinstance(table, dict) else ():
            if key in _EXPECTED and key not in document:
                raise InvalidError(f"{origin} has `{key}` inside the [{name}] table; move it above the [{name}] line.")


def _parse_tools(written: object, origin: str) -> dict[str, str]:
    """`tools` as a table of usual names and requirements in normal form, however it was written."""
    tools: dict[str, str] = {}
    try:
        for written_name, version in _tool_pairs(written):
            name = normal_name(written_name)
            requirement = normal_requirement(name, _version_text(name, version))
            if tools.setdefault(name, requirement) != requirement:
                raise InvalidError(f"{name} is there twice, with different versions; keep one")
        if len(tools) > MAX_TOOLS:
            raise InvalidError(f"there are more than {MAX_TOOLS}; install libraries in `setup`")
    except InvalidError as error:
        raise InvalidError(f"{origin} has a bad value in `tools`: {error}.") from error
    return tools


def _tool_pairs(written: object) -> list[tuple[str, object]]:
    """Each name with its version, from a table, a list such as ["node@22", "redis"], or one string."""
    if isinstance(written, dict):
        return list(written.items())
    entries = [written] if isinstance(written, str) else written
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise InvalidError(f"make it {_EXPECTED['tools']}")
    pairs: list[tuple[str, object]] = []
    for entry in entries:
        # A comma before a word starts the next tool; one before a comparison belongs to a version.
        for tool in re.split(r", *(?=[A-Za-z])", entry.strip()):
            name = re.split(r"[@:<>=!^~\s]", tool, maxsplit=1)[0]
            if tool:
                pairs.append((name or tool, tool.removeprefix(name).lstrip("@: ")))
    return pairs


def _version_text(name: str, version: object) -> str:
    if version is True:
        return ""
    if isinstance(version, float):
        raise InvalidError(
            f"the version of {name} has no quotes, and as a number 3.10 is the same as 3.1; put it in quotes"
        )
    if version is False or not isinstance(version, str | int):
        raise InvalidError(f'give {name} one version in quotes, or "" for any')
    return str(version)
