"""Draws the diagram in docs/runs.md from the lifecycle's table. With --check, only compares."""

import re
import sys
from collections import defaultdict
from pathlib import Path

from brevi.rules.lifecycle.table import ENDED, MOVES

PAGE = Path(__file__).with_name("runs.md")
DIAGRAM = re.compile(r"```mermaid\n.*?```", re.DOTALL)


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


if __name__ == "__main__":
    written = PAGE.read_text()
    wanted = DIAGRAM.sub(lambda _: diagram(), written, count=1)
    if "--check" not in sys.argv:
        PAGE.write_text(wanted)
    elif diagram() not in written:
        sys.exit("The diagram in docs/runs.md is out of date; run scripts/types and commit the result.")
