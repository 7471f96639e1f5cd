"""A run's events as the steps that the dashboard shows. An agent's events may have any shape at all."""

import difflib
import re
import shlex
from collections.abc import Iterator
from typing import Any

from brevi.protocol.dashboard import Step

Fields = dict[str, Any]

MAX_CHARS = 20_000
STEERING = "Steering: "  # how the host notes a person's message
# Claude's tools: the verb, then the input that names the object.
TOOLS = {
    "Bash": "Run command",
    "Read": "Read file_path",
    "Write": "Write file_path",
    "Edit": "Edit file_path",
    "MultiEdit": "Edit file_path",
    "NotebookEdit": "Edit notebook_path",
    "Grep": "Search pattern",
    "Glob": "Find pattern",
    "WebFetch": "Fetch url",
    "WebSearch": "Search query",
    "Agent": "Delegate description",
    "Task": "Delegate description",
}
FILE_VERBS = {"add": "Write", "delete": "Delete"}
NOISE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|</?tool_use_error>|^\(Bash completed with no output\)$")


def steps_of(event: Fields) -> list[Step]:
    """Bookkeeping, and whatever is not recognised, gives none."""
    match event:
        case {"type": "log", "phase": str(phase)}:
            return [Step(kind="phase", verb=phase, text=_text(event.get("text")))]
        case {"type": "log", "stream": "system", "text": str(text)} if text.startswith(STEERING):
            return [Step(kind="steer", text=_text(text.removeprefix(STEERING)))]
        case {"type": "log", "stream": "system"}:
            text = _text(event.get("text")).removeprefix(f"Candidate {candidate_of(event)}: ")
            return [Step(kind="note", text=text)]
        case {"type": "log"}:
            return [Step(kind="output", text=_text(event.get("text")))]
        case {"type": "attempt", "number": int(number)} if number > 1:
            return [Step(kind="attempt", text=f"Attempt {number}")]
        case {"type": "limit", "limit": {"message": message}}:
            return [Step(kind="problem", text=_text(message))]
        case {"type": "agent", "event": dict(inner)}:
            steps = [step for step in _agent_steps(inner) if step.text.strip() or step.kind in ("call", "result")]
            for step in steps if inner.get("parent_tool_use_id") else ():
                step.delegated = True
            return steps
    return []


def candidate_of(event: Fields) -> int | None:
    number = event.get("candidate")
    return number if isinstance(number, int) else None


def _agent_steps(event: Fields) -> Iterator[Step]:
    match event:
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
            for block in blocks:
                yield from _claude_block(block, event)
        case {"type": "system", "subtype": "api_retry"}:
            cause = event.get("error_status") or event.get("error")
            yield Step(kind="problem", text=_text(f"The model call failed ({cause}); trying again."))
        case {"type": "item.started", "item": dict(item)}:
            yield from _codex_start(item)
        case {"type": "item.completed", "item": dict(item)}:
            yield from _codex_end(item)
        case {"type": "error", "message": message} | {"type": "turn.failed", "error": {"message": message}}:
            yield Step(kind="problem", text=_text(message))


def _claude_block(block: object, event: Fields) -> Iterator[Step]:
    match block:
        case {"type": "text", "text": text} if event["type"] == "assistant":
            yield Step(kind="problem" if event.get("error") else "say", text=_text(text))
        case {"type": "thinking", "thinking": text}:
            yield Step(kind="thought", text=_text(text))
        case {"type": "tool_use", "id": str(call_id), "name": str(name), "input": dict(given)}:
            yield _claude_call(call_id, name, given)
        case {"type": "tool_result", "tool_use_id": str(call_id), **rest}:
            content = rest.get("content")
            text = _text(content) or _text("\n".join(_text(part.get("text")) for part in _objects(content)))
            patch = _applied_patch(event.get("tool_use_result"))
            yield Step(kind="result", call_id=call_id, text=text, patch=patch, failed=bool(rest.get("is_error")))


def _claude_call(call_id: str, name: str, given: Fields) -> Step:
    if name == "TodoWrite":
        todos = [(todo.get("status") == "completed", todo.get("content")) for todo in _objects(given.get("todos"))]
        return _todo_list(call_id, todos)
    verb, _, key = TOOLS.get(name, name).partition(" ")
    target = _text(given.get(key)) or next(filter(None, map(_text, given.values())), "")
    step = Step(kind="call", call_id=call_id, verb=verb, text=target.removeprefix("/workspace/"))
    if verb == "Write":
        step.patch = _hunks("", given.get("content"))
    elif verb == "Edit":
        edits = _objects(given.get("edits")) or [given]
        step.patch = _text("\n".join(_hunks(edit.get("old_string"), edit.get("new_string")) for edit in edits))
    elif verb == "Delegate":
        step.detail = _text(given.get("prompt"))
    return step


def _hunks(before: object, after: object) -> str:
    lines = difflib.unified_diff(_text(before).splitlines(), _text(after).splitlines(), lineterm="")
    return "\n".join(list(lines)[2:])


def _applied_patch(result: object) -> str | None:
    """Claude reports an edit again once it is made, now with its place in the file."""
    hunks = _objects(result.get("structuredPatch")) if isinstance(result, dict) else []
    lines: list[str] = []
    for hunk in hunks:
        match hunk:
            case {"oldStart": int(old), "newStart": int(new), "lines": list(changed)}:
                lines += [f"@@ -{old} +{new} @@", *map(_text, changed)]
    return _text("\n".join(lines)) or None


def _todo_list(call_id: str, todos: list[tuple[bool, object]]) -> Step:
    detail = "\n".join(f"- [{'x' if done else ' '}] {_text(text)}" for done, text in todos)
    count = f"{sum(done for done, _ in todos)} of {len(todos)} done"
    return Step(kind="call", call_id=call_id, verb="Plan", text=count, detail=_text(detail))


def _codex_start(item: Fields) -> Iterator[Step]:
    call_id = _text(item.get("id"))
    match item.get("type"):
        case "command_execution":
            yield Step(kind="call", call_id=call_id, verb="Run", text=_without_shell(_text(item.get("command"))))
        case "mcp_tool_call":
            yield Step(kind="call", call_id=call_id, verb="Call", text=_text(item.get("tool")))
        case "todo_list":
            todos = _objects(item.get("items"))
            yield _todo_list(call_id, [(bool(todo.get("completed")), todo.get("text")) for todo in todos])


def _codex_end(item: Fields) -> Iterator[Step]:
    failed = bool(item.get("exit_code")) or item.get("status") == "failed"
    match item.get("type"):
        case "agent_message":
            yield Step(kind="say", text=_text(item.get("text")))
        case "reasoning":
            yield Step(kind="thought", text=_text(item.get("text")))
        case "command_execution" | "mcp_tool_call":
            output = _text(item.get("aggregated_output"))
            yield Step(kind="result", call_id=_text(item.get("id")), text=output, failed=failed)
        case "file_change":
            for change in _objects(item.get("changes")):
                verb, path = FILE_VERBS.get(_text(change.get("kind")), "Edit"), _text(change.get("path"))
                yield Step(kind="call", verb=verb, text=path.removeprefix("/workspace/"), failed=failed)
        case "web_search":
            yield Step(kind="call", verb="Search", text=_text(item.get("query")))
        case "error":
            yield Step(kind="problem", text=_text(item.get("message")))


def _without_shell(command: str) -> str:
    try:
        match shlex.split(command):
            case [_, "-c" | "-lc", script]:
                return script
    except ValueError:  # unbalanced quotes: it is shown as it came
        pass
    return command


def _objects(value: object) -> list[Fields]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _text(value: object) -> str:
    """Plain text. Of a long one, both ends are kept: the last lines usually say how it went."""
    text = NOISE.sub("", value).encode(errors="replace").decode() if isinstance(value, str) else ""
    if len(text) <= MAX_CHARS:
        return text
    kept = MAX_CHARS // 2 - 50
    return f"{text[:kept]}\n… {len(text) - 2 * kept:,} characters left out …\n{text[-kept:]}"
