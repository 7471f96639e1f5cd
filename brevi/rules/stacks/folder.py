"""One folder of a commit, as detection sees it: every path below it, and the content of the few files that were read.

A broken file reads as empty. Its own tool will name the fault better during set-up.
"""

import configparser
import json
import re
import shlex
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Table = dict[str, Any]

_MAX_TEXT_BYTES = 256 * 2**10
_MAX_DOTS_IN_LINE = 500


@dataclass(frozen=True)
class Folder:
    """Every name given to its methods, and every path they return, is relative to the folder."""

    sorted_paths: list[str]  # of the whole commit
    files: Mapping[str, bytes]
    path: str = ""  # "" for the top

    @property
    def top(self) -> "Folder":
        return Folder(self.sorted_paths, self.files)

    def child(self, name: str) -> "Folder":
        return Folder(self.sorted_paths, self.files, self.full(name))

    def full(self, name: str) -> str:
        """The path from the top of the repository."""
        return f"{self.path}/{name}" if self.path else name

    def has(self, name: str) -> bool:
        path = self.full(name)
        index = bisect_left(self.sorted_paths, path)
        return self.sorted_paths[index : index + 1] == [path]

    def first(self, *names: str) -> str | None:
        return next((name for name in names if self.has(name)), None)

    def below(self, name: str = "") -> list[str]:
        """The files at any depth in the sub-folder `name`, or in this folder."""
        start, end = self._span(name)
        prefix = self.full("")
        paths = self.sorted_paths[start:end]
        return [path.removeprefix(prefix) for path in paths] if prefix else paths

    def exists(self, name: str) -> bool:
        """Whether `name` is a file or a folder."""
        name = name.removeprefix("./").rstrip("/")
        start, end = self._span(name)
        return bool(name) and (start < end or self.has(name))

    def count(self, suffixes: tuple[str, ...]) -> int:
        return sum(path.endswith(suffixes) for path in self.below())

    def read_matching(self, pattern: str) -> list[str]:
        """The files that were read and whose whole path matches."""
        prefix = self.full("")
        names = [path.removeprefix(prefix) for path in self.files if path.startswith(prefix)]
        return sorted(name for name in names if re.fullmatch(pattern, name))

    def content(self, name: str) -> bytes:
        return self.files.get(self.full(name), b"")

    def text(self, name: str) -> str:
        text = self.content(name)[:_MAX_TEXT_BYTES].decode("utf-8-sig", errors="replace")
        return text.replace("\r\n", "\n").replace("\0", "")

    def toml(self, name: str) -> Table:
        return _parse(self.text(name), _parse_toml)

    def json(self, name: str) -> Table:
        return _parse(self.text(name), json.loads)

    def ini(self, name: str) -> Table:
        return _parse(self.text(name), _parse_ini)

    def run(self, command: str) -> str:
        """`command` as a line that starts at the top of the repository."""
        if not self.path:
            return command
        place = f"./{self.path}" if self.path.startswith("-") else self.path
        return f"cd {shlex.quote(place)} && {command}"

    def _span(self, name: str) -> tuple[int, int]:
        prefix = self.full(f"{name}/" if name else "")
        if not prefix:
            return 0, len(self.sorted_paths)
        after = prefix[:-1] + "0"  # "0" sorts straight after "/"
        return bisect_left(self.sorted_paths, prefix), bisect_left(self.sorted_paths, after)


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: Any, *keys: str) -> Table:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def string(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) and _is_argument(found) else ""


def items(value: Any, *keys: str) -> list[Any]:
    """A list as it is, and any other value as a list of one."""
    found = dig(value, *keys)
    if found is None:
        return []
    return found if isinstance(found, list) else [found]


def strings(value: Any, *keys: str) -> list[str]:
    return [item for item in items(value, *keys) if isinstance(item, str) and _is_argument(item)]


def _is_argument(text: str) -> bool:
    """An escape in JSON, TOML or YAML can write what no command line or variable can hold."""
    return "\0" not in text and (text.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in text))


def _parse(text: str, parse: Callable[[str], Any]) -> Table:
    try:
        return table(parse(text))
    except (ValueError, RecursionError, configparser.Error):
        return {}


def _parse_toml(text: str) -> Table:
    # The parser's time grows with the square of a dotted key's length.
    is_reasonable = all(line.count(".") < _MAX_DOTS_IN_LINE for line in text.splitlines())
    return tomllib.loads(text) if is_reasonable else {}


def _parse_ini(text: str) -> Table:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}
