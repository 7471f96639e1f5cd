"""Reading a run's history for people: a page of steps, and the outline of the whole."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import trio

from brevi.protocol.management.dashboard import Activity, ActivityLine, Outline, PhaseSpan
from brevi.protocol.work.runs import ArtifactRef
from brevi.rules.activity import candidate_of, steps_of
from brevi.rules.lifecycle.state import FINISHED
from brevi.services.runs.history import History

PAGE_LINES = 150
KEPT_OUTLINES = 64
# Searching for these is far quicker than parsing every line. Inside a JSON string, their quotes would be escaped.
LANDMARKS = (b'"phase":', b'"type":"status"', b'"type":"artifact"', b'"type":"attempt"')


class ActivityReader:
    """Reads runs' logs for the dashboard, and keeps the outlines that were last asked for."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._outlines: dict[str, Outline] = {}

    async def page(self, run_id: str, *, after: int | None, before: int | None) -> Activity:
        """The steps of the lines that follow `after` or precede `before`; with neither, of the newest lines."""
        total = self._history.log_of(run_id).lines
        if after is None:
            last = total if before is None else min(max(before - 1, 0), total)
            after = max(last - PAGE_LINES, 0)
        else:
            last = min(after + PAGE_LINES, total)
        lines = []
        number = after
        for block in await self._history.read(run_id, after=after, before=last + 1, limit=None):
            for line in block.split(b"\n")[:-1]:
                number += 1
                event = _parsed(line)
                if steps := steps_of(event):
                    lines.append(ActivityLine(n=number, ts=event["ts"], steps=steps, candidate=candidate_of(event)))
            await trio.lowlevel.checkpoint()
        return Activity(lines=lines, first=after + 1, last=number, total=total)

    async def outline(self, run_id: str) -> Outline:
        """The run's phases and artifacts. A log only grows, so only the lines since the last call are read."""
        outline = self._outlines.pop(run_id, None) or Outline()
        for block in await self._history.read(run_id, after=outline.lines, before=None, limit=None):
            for number, line in _landmarks(block):
                with suppress(KeyError, ValueError):
                    _take_in(outline, outline.lines + number, _parsed(line))
            outline.lines += block.count(b"\n")
            await trio.lowlevel.checkpoint()
        self._outlines[run_id] = outline
        if len(self._outlines) > KEPT_OUTLINES:
            oldest = next(iter(self._outlines))
            del self._outlines[oldest]
        return outline


def _parsed(line: bytes) -> dict[str, Any]:
    """The line's event, or an empty one if it cannot be read."""
    try:
        event: dict[str, Any] = json.loads(line)
    except (ValueError, RecursionError):  # damaged on disk, or nested without end by an agent
        return {}
    return event


def _landmarks(block: bytes) -> Iterator[tuple[int, bytes]]:
    """The lines that may belong in an outline, with their numbers in the block."""
    starts = set()
    for landmark in LANDMARKS:
        found = block.find(landmark)
        while found >= 0:
            starts.add(block.rfind(b"\n", 0, found) + 1)
            found = block.find(landmark, block.index(b"\n", found))
    number = 1
    counted = 0
    for start in sorted(starts):
        number += block.count(b"\n", counted, start)
        counted = start
        yield number, block[start : block.index(b"\n", start)]


def _take_in(outline: Outline, number: int, event: dict[str, Any]) -> None:
    """Add the log's line of that number to the outline. Raises KeyError or ValueError if it does not belong."""
    match event["type"]:
        case "artifact":
            artifact = ArtifactRef.model_validate(event["artifact"])
            outline.artifacts[artifact.name] = artifact
        case "attempt":
            outline.attempt = event["number"]
        case "status" if event["status"] in (*FINISHED, "waiting", "queued"):
            _end_phase(outline, event["ts"])
        case "log":
            span = PhaseSpan(phase=event["phase"], n=number, attempt=outline.attempt, started_at=event["ts"])
            _end_phase(outline, event["ts"])
            outline.phases.append(span)


def _end_phase(outline: Outline, moment: str) -> None:
    if outline.phases and outline.phases[-1].ended_at is None:
        outline.phases[-1].ended_at = moment
