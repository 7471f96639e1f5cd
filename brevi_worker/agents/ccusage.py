"""The transcripts in an agent's home, cut down to the figures that ccusage reads, for the host's usage archive."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pydantic_core
import trio
from pydantic import ValidationError

from brevi.protocol.worker.frames import MAX_USAGE_SNAPSHOT_BYTES, UsageSnapshot
from brevi.rules.agents.events import Event, count_at, object_at, text_at
from brevi_worker.git.untrusted import open_inside

EXPORT_SECONDS = 3
MAX_TRANSCRIPTS = 500
MAX_LINE_BYTES = 16 * 2**20
CLOCK_SLACK_SECONDS = 2  # a file's time is coarser than ours

_PROJECTS = ".claude/projects"
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CACHE_COUNTS = ("ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
# The agent can write these files, so only what is shaped like a name or a time is copied.
_NAME = re.compile(r"[A-Za-z0-9][\w.:@/\[\]-]{0,127}", re.ASCII)


async def take_snapshots(home: Path, since_epoch: float) -> list[UsageSnapshot]:
    """A snapshot of each conversation and subagent that has changed since then. A cancel does not stop it."""
    with trio.move_on_after(EXPORT_SECONDS, shield=True):
        return await trio.to_thread.run_sync(lambda: list(_snapshots(home, since_epoch)), abandon_on_cancel=True)
    return []


def _snapshots(home: Path, since_epoch: float) -> Iterator[UsageSnapshot]:
    projects = home / _PROJECTS
    for pattern in ("*/*.jsonl", "*/*/subagents/**/agent-*.jsonl"):
        changed = (path for path in projects.glob(pattern) if _changed_at(path) >= since_epoch - CLOCK_SLACK_SECONDS)
        with suppress(OSError):
            for path in islice(changed, MAX_TRANSCRIPTS):
                if snapshot := _snapshot(home, path.relative_to(projects)):
                    yield snapshot


def _changed_at(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return 0


def _snapshot(home: Path, path: Path) -> UsageSnapshot | None:
    """The snapshot of one transcript, whose `path` is relative to the projects folder. None if it has no usage."""
    if (file := open_inside(home, _PROJECTS / path)) is None:
        return None
    project, session, *below = path.with_suffix("").parts
    with io.BufferedReader(file) as lines:
        jsonl = _minimise(iter(partial(lines.readline, MAX_LINE_BYTES), b""), session)
    names = {"project_key": project, "session_id": session, "subagent_id": below[-1] if below else None}
    try:
        figures = {"jsonl": jsonl.decode(), "content_hash": hashlib.sha256(jsonl).hexdigest()}
        return UsageSnapshot.model_validate(names | figures) if jsonl else None
    except ValidationError:  # no file of Claude's has such a name
        return None


def _minimise(lines: Iterator[bytes], session_id: str) -> bytes:
    """One line for each reply, whose last block has its final count. Past the size limit, the oldest go."""
    replies: dict[str, bytes] = {}
    size = 0
    for line in lines:
        trio.from_thread.check_cancelled()
        if record := _usage_record(line, session_id):
            compact = pydantic_core.to_json(record) + b"\n"  # ccusage reads spaced JSON as no usage
            size += len(compact) - len(replies.get(record["message"]["id"], b""))
            replies[record["message"]["id"]] = compact
        while size > MAX_USAGE_SNAPSHOT_BYTES:
            size -= len(replies.pop(next(iter(replies))))
    return b"".join(replies.values())


def _usage_record(line: bytes, session_id: str) -> dict[str, Any] | None:
    """What ccusage reads of one line. None unless the line is a model's reply."""
    try:
        event = pydantic_core.from_json(line) if b'"usage"' in line else None
    except ValueError:
        return None
    if not isinstance(event, dict) or event.get("type") != "assistant":
        return None
    message = _names(object_at(event, "message"), "id", "model")
    stamps = _names(event, "timestamp", "requestId")
    if len(message) < 2 or "timestamp" not in stamps:
        return None
    usage = _counts(object_at(object_at(event, "message"), "usage"))
    return {"type": "assistant", "sessionId": session_id, **stamps, "message": {**message, "usage": usage}}


def _names(source: Event, *keys: str) -> dict[str, str]:
    """Those of the fields that are shaped like a name or a time."""
    return {key: source[key] for key in keys if _NAME.fullmatch(text_at(source, key))}


def _counts(usage: Event) -> dict[str, object]:
    counts: dict[str, object] = {name: count_at(usage, name) for name in _COUNTS}
    counts |= _names(usage, "speed")  # fast mode has its own price
    by_lifetime = {name: count_at(object_at(usage, "cache_creation"), name) for name in _CACHE_COUNTS}
    # The split overrides the flat count, so an empty one would hide it.
    return counts | ({"cache_creation": by_lifetime} if any(by_lifetime.values()) else {})
