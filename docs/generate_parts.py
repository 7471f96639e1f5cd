"""Writes the diagram, tables and lists of the manual that only restate the code. With --check, only compares.

Each part is found in its page by its first line, and reaches to the next blank one.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

import click

from brevi.api.v1.discovery import all_routes
from brevi.cli.main import SECTIONS, brevi
from brevi.protocol.v1.problems import KINDS
from brevi.protocol.worker import frames
from brevi.rules.lifecycle.table import ENDED, MOVES
from brevi.rules.lifecycle.tasks import STATES

DOCS = Path(__file__).parent
ACCESS_WITHOUT_SCOPE = {"open": "No token", "person": "The launch token, or a person's"}


def words_of(class_name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r" \1", class_name).lower()


def diagram() -> str:
    """One arrow for each pair of stages, with the events that lead along it. The three endings are one box."""
    events: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for move in MOVES:
        for source in move.sources:
            for target in move.targets:
                ends = tuple("ended" if stage in ENDED else stage for stage in (source, target))
                if source != target:
                    events[ends[0], ends[1]][words_of(move.event.__name__)] = None
    lines = ["```mermaid", "stateDiagram-v2", "    [*] --> queued", f"    ended: {', '.join(ENDED)}"]
    lines += [f"    {source} --> {target}: {', '.join(names)}" for (source, target), names in events.items()]
    return "\n".join([*lines, "```"])


def table(heading: str, rows: Mapping[str, Iterable[str]]) -> str:
    """A table of two columns, with a label and its names in each row."""
    lines = [heading, "| --- | --- |"]
    lines += [f"| {label} | `{'`, `'.join(names)}` |" for label, names in rows.items()]
    return "\n".join(lines)


def routes() -> str:
    rows = defaultdict(list)
    for route in all_routes():
        label = ACCESS_WITHOUT_SCOPE.get(route.access, f"`{route.access}`")
        rows[label].append(f"{route.method} {route.path or '/api/v1'}")
    return table("| Needs | Routes |", rows)


def task_moves() -> str:
    return table("| Status | `PATCH` may move it to |", {f"`{name}`": state.moves for name, state in STATES.items()})


def error_codes() -> str:
    rows = defaultdict(list)
    for code, kind in KINDS.items():
        rows[str(kind.status)].append(code)
    return table("| Status | Codes |", rows)


def frame_types(union: Any) -> list[str]:
    """The `type` of each frame in one of the protocol's annotated unions."""
    shapes = get_args(get_args(union)[0])
    return [shape.model_fields["type"].default for shape in shapes]


def worker_frames() -> str:
    # `register` is read before any other frame, and `run-event` is never parsed, so neither is in a union.
    rows = {
        "The host": frame_types(frames.HostFrame),
        "A worker": ["register", *frame_types(frames.UnsequencedFrame)],
        "A worker, with `seq`": ["run-event", *frame_types(frames.SequencedReport)],
    }
    return table("| From | Frames |", rows)


def commands(section: str) -> str:
    """One section of `brevi --help`, with each command's subcommands."""
    lines = [f"## {section}"]
    for name, (_, summary) in SECTIONS[section].items():
        command = brevi.get_command(click.Context(brevi), name)
        subcommands = f" (`{'`, `'.join(command.commands)}`)" if isinstance(command, click.Group) else ""
        lines.append(f"- `brevi {name}`: {summary}{subcommands}")
    return "\n".join(lines)


def parts_by_page() -> dict[str, list[str]]:
    return {
        "cli.md": [commands(section) for section in SECTIONS],
        "runs.md": [diagram()],
        "api.md": [routes(), task_moves(), error_codes()],
        "protocol.md": [worker_frames()],
    }


def with_part(text: str, part: str) -> str:
    """The page with `part` in place of the block that starts as it does."""
    first_line = part.partition("\n")[0]
    text, count = re.subn(rf"^{re.escape(first_line)}(\n.+)*", lambda _: part, text, flags=re.MULTILINE)
    if count != 1:
        sys.exit(f"A page of the manual must have exactly one block that starts with {first_line}")
    return text


if __name__ == "__main__":
    for name, parts in parts_by_page().items():
        page = DOCS / name
        wanted = page.read_text()
        for part in parts:
            wanted = with_part(wanted, part)
        if "--check" not in sys.argv:
            page.write_text(wanted)
        elif page.read_text() != wanted:
            sys.exit(f"docs/{name} is out of date; run scripts/types and commit the result.")
