"""An agent's steps as a run's log holds them, beside the event that they were read from.

The worker packs them once, and whoever shows them unpacks them without knowing the agent. A long text is not stored
twice: its place in the event stands for it, as a list of keys and indexes such as `["message", "content", 0, "text"]`.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from brevi.protocol.work.steps import StepKind
from brevi.rules.agents.adapter import AgentStep
from brevi.rules.agents.events import Event, objects_at, text_at

MAX_STEPS = 500  # of one event
MAX_PLACE_DEPTH = 10
MAX_COPIED_CHARS = 60  # a longer text takes more room than its place does

Place = list[str | int]

_AGENT_KINDS: tuple[StepKind, ...] = ("say", "thought", "call", "result", "problem")


def pack_steps(steps: Iterable[AgentStep], event: Event) -> list[dict[str, Any]]:
    """The JSON of an event's steps, with empty fields left out."""
    kept = list(islice(steps, MAX_STEPS))
    places = dict(_long_texts(event, [])) if kept else {}

    def pack(text: str | None) -> str | Place | None:
        return places.get(text or "", text)

    packed = []
    for step in kept:
        fields = {
            "kind": step.kind,
            "verb": step.verb,
            "callId": step.call_id,
            "text": pack(step.text),
            "patch": pack(step.patch),
            "detail": pack(step.detail),
            "edits": [{"before": pack(before), "after": pack(after)} for before, after in step.edits],
            "failed": step.failed,
            "delegated": step.delegated,
        }
        packed.append({name: value for name, value in fields.items() if value})
    return packed


def unpack_steps(line: Event) -> Iterator[AgentStep]:
    """The steps of a log's `agent` line. The host stores those lines unread, so no field's type is taken on trust."""

    def unpack(fields: Event, name: str) -> str:
        value = fields.get(name)
        return _text_in(line.get("event"), value) if isinstance(value, list) else text_at(fields, name)

    for fields in objects_at(line, "steps")[:MAX_STEPS]:
        if fields.get("kind") in _AGENT_KINDS:
            yield AgentStep(
                kind=fields["kind"],
                verb=text_at(fields, "verb"),
                call_id=text_at(fields, "callId"),
                text=unpack(fields, "text"),
                patch=unpack(fields, "patch"),
                detail=unpack(fields, "detail"),
                edits=[(unpack(edit, "before"), unpack(edit, "after")) for edit in objects_at(fields, "edits")],
                failed=bool(fields.get("failed")),
                delegated=bool(fields.get("delegated")),
            )


def _long_texts(container: Event | list[Any], place: Place) -> Iterator[tuple[str, Place]]:
    """Each long text in a JSON object or array, with its place. Those whose place is itself long are left out."""
    children = container.items() if isinstance(container, dict) else enumerate(container)
    for key, child in children:
        if len(str(key)) > MAX_COPIED_CHARS or len(place) == MAX_PLACE_DEPTH:
            continue
        if isinstance(child, dict | list):
            yield from _long_texts(child, [*place, key])
        elif isinstance(child, str) and len(child) > MAX_COPIED_CHARS:
            yield child, [*place, key]


def _text_in(value: Any, place: Place) -> str:
    """The text at that place. Empty if there is none."""
    try:
        for key in place:
            value = value[key]
    except (LookupError, TypeError):
        return ""
    return value if isinstance(value, str) else ""
