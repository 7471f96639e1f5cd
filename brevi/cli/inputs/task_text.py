"""A task as a person writes it: the first line is the title, the rest the description."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

import click

from brevi.protocol.errors import InvalidError

MAX_FILE_BYTES = 8 * 2**20
MAX_TITLE_CHARS = 200

_FRONT_MATTER = re.compile(r"---[ \t]*\n(?P<fields>\w[\w -]*:.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title:(.*)$", re.MULTILINE | re.IGNORECASE)
_HEADING_MARK = re.compile(r"#{1,6}(?:\s+|$)")
_UNDERLINE = re.compile(r"(?:={3,}|-{3,})[ \t]*(?:\n|\Z)")

file_option = click.option(
    "-f", "--file", metavar="FILE", help="Read the task from FILE, or from stdin for -. Its first line is the title."
)


class TaskText(NamedTuple):
    """A task's title and description."""

    title: str
    description: str


def given_task(text: str | None, file: str | None) -> TaskText:
    """The task from the command's argument or from `--file`, of which exactly one must be given."""
    if text is not None and file is None:
        return split_task(text, "The task")
    if file is not None and text is None:
        origin = "Standard input" if file == "-" else file
        return split_task(_read(file, origin), origin)
    raise click.UsageError("Give the task either as text in quotes or with -f FILE.", click.get_current_context())


def given_list(values: tuple[str, ...]) -> list[str] | None:
    """A repeatable flag's values, or None if it was left out. `--verify ''` means no check, not one that passes."""
    return [value for value in values if value.strip()] if values else None


def split_task(text: str, origin: str) -> TaskText:
    """Split text into a title and a description. `origin` names the text in an error."""
    text = re.sub(r"\r\n?", "\n", text).strip()
    title, description = _split_front_matter(text) or _split_first_line(text)
    if not title:
        raise InvalidError(f"{origin} has no title; say on its first line what should be done.")
    if len(title) > MAX_TITLE_CHARS:  # a paragraph, not a title: the agent still gets all of it
        return TaskText(title[: MAX_TITLE_CHARS - 1].rsplit(" ", 1)[0] + "…", text)
    return TaskText(title, description)


def _split_first_line(text: str) -> TaskText:
    first, _, rest = text.partition("\n")
    return TaskText(_after(_HEADING_MARK, first).strip(), _without_blank_lines(_after(_UNDERLINE, rest)))


def _split_front_matter(text: str) -> TaskText | None:
    """The task, if its text opens with fields between two `---` lines, as notes and issue templates do."""
    block = _FRONT_MATTER.match(text)
    if block is None:
        return None
    field = _TITLE_FIELD.search(block["fields"])
    title = field[1].strip().strip("\"'") if field else ""
    return TaskText(title or _split_first_line(text[block.end() :].strip()).title, text)


def _after(prefix: re.Pattern[str], text: str) -> str:
    found = prefix.match(text)
    return text[found.end() :] if found else text


def _without_blank_lines(text: str) -> str:
    """The text without blank lines around it. Unlike strip(), this keeps the indent of a leading code block."""
    start = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
    return text[start:].rstrip()


def _read(file: str, origin: str) -> str:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
            content = source.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidError(f"Cannot read {file} ({error.strerror}); check the path.") from error
    if len(content) > MAX_FILE_BYTES:
        raise InvalidError(f"{origin} is over {MAX_FILE_BYTES // 2**20} MiB; commit the bulk of it and name its path.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidError(f"{origin} is not UTF-8 text at line {line}; save it as UTF-8.") from error
    if "\0" in text:
        raise InvalidError(f"{origin} holds NUL bytes, so it is not UTF-8 text; save it as UTF-8.")
    return text
