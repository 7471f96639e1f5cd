"""The one way to the terminal. Tickets, agents and logs are untrusted, so all text is made inert here."""

import json
import os
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, Literal, TextIO

import click

from brevi.cli.output.cells import cell_len, set_cell_size

ERROR_PREFIX = "Error: "
LAST_COLUMN_CELLS = 24

Style = Literal["", "bold", "dim", "good", "bad", "warn", "accent"]
StyledText = str | tuple[str, Style]  # a piece of a line, plain or in one style

_COLOURS: dict[Style, str] = {"bold": "1", "dim": "2", "good": "32", "bad": "31", "warn": "33", "accent": "36"}
# Whole sequences go first, so that coloured output leaves no "[31m" behind.
_SEQUENCES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-9A-B]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def inert(text: str) -> str:
    """`text` without escape sequences, control characters and direction overrides. Tabs and newlines stay."""
    return _CONTROLS.sub("", _SEQUENCES.sub("", text))


def spelled_out(text: str) -> str:
    """`text` with each control character as its escape, for a reader who must see all that is there."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """`text` made inert, with each stretch of white space as one space."""
    return " ".join(inert(text).split())


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2), flush=True)  # ASCII only, so no control character gets through


class Screen:
    """A stream that people read. On a terminal it colours and fits text; anywhere else it writes plain, whole lines."""

    def __init__(self, stream: TextIO | None = None, *, optional: bool = False) -> None:
        """The command carries on when an `optional` screen can no longer be written to."""
        self._stream = stream or sys.stdout
        self._optional = optional
        self.live = self._stream.isatty() and os.environ.get("TERM") != "dumb"
        self._coloured = self.live and not os.environ.get("NO_COLOR")
        self._showing_status = False

    def line(self, *parts: StyledText) -> None:
        self._write(self._paint(parts, None) + "\n")

    def lines(self, text: str, style_of: Callable[[str], Style]) -> None:
        """A long text in one write, each line in its own style."""
        text = inert(text)
        if self._coloured:
            text = "\n".join(self._paint([(line, style_of(line))], None) for line in text.split("\n"))
        self._write(text + "\n")

    def clipped(self, *parts: StyledText) -> None:
        """One row, cut at the terminal's edge."""
        self._write(self._paint(parts, self._width()) + "\n")

    def paragraph(self, lead: StyledText, text: str, style: Style = "") -> None:
        """`text` after `lead`, with its later lines hanging under its first."""
        indent = cell_len(_split(lead)[0])
        width = self._width()
        for line in inert(text).split("\n"):
            rows = textwrap.wrap(line, max(width - indent, 10), break_on_hyphens=False) if width else [line]
            for row in rows or [""]:
                self.line(lead, (row, style))
                lead = " " * indent

    def table(
        self, headings: Sequence[str], rows: Sequence[Sequence[StyledText]], *, spare: Sequence[str] = ()
    ) -> None:
        """Aligned columns. A narrow terminal goes without the `spare` ones, in that order, and cuts the last."""
        cells: list[list[tuple[str, Style]]] = [[(heading.upper(), "dim") for heading in headings]]
        cells += [[(one_line(text), style) for text, style in map(_split, row)] for row in rows]
        *widths, last_width = (max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True))
        shown = {index: width + 2 for index, width in enumerate(widths)}
        room = self._width()
        for heading in spare:
            if room and sum(shown.values()) + min(last_width, LAST_COLUMN_CELLS) > room:
                del shown[headings.index(heading)]
        for row in cells:
            self.clipped(*[(set_cell_size(row[at][0], width), row[at][1]) for at, width in shown.items()], row[-1])

    def status(self, text: str) -> None:
        """A last row that the next output replaces. Only a terminal shows it."""
        if width := self._width():
            self._write(self._paint([(text, "dim")], width - 1))
            self._showing_status = True

    def clear_status(self) -> None:
        self._write("")

    def _width(self) -> int | None:
        try:
            return (os.get_terminal_size(self._stream.fileno()).columns or 80) if self.live else None
        except OSError:  # the terminal hung up
            return None

    def _paint(self, parts: Sequence[StyledText], room: int | None) -> str:
        """The parts made inert and coloured, and cut to `room` cells if that is given."""
        painted = []
        for raw, style in map(_split, parts):
            text = inert(raw).replace("\n", " ")
            if room is not None:
                text = text.expandtabs(4)
                if cell_len(text) > room:
                    text = set_cell_size(text, room - 1) + "…" if room else ""
                room -= cell_len(text)
            painted.append(f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if text and style and self._coloured else text)
        return "".join(painted)

    def _write(self, text: str) -> None:
        erase = "\r\x1b[K" if self._showing_status else ""
        self._showing_status = False
        try:
            self._stream.write(erase + text)
            self._stream.flush()
        except OSError:
            if not self._optional:
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def _split(part: StyledText) -> tuple[str, Style]:
    return (part, "") if isinstance(part, str) else part
