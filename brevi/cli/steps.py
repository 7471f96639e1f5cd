"""The agents' JSON events as short steps. They come from inside the sandbox, so any shape may turn up."""

import shlex
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Event = dict[str, Any]

# A tool of Claude's or Grok's: its verb, and the input that says what it acts on.
_TOOLS = {
    "Bash": ("Run", "command"),
    "Read": ("Read", "file_path"),
    "Write": ("Write", "file_path"),
    "Edit": ("Edit", "file_path"),
    "MultiEdit": ("Edit", "file_path"),
    "NotebookEdit": ("Edit", "notebook_path"),
    "Grep": ("Search", "pattern"),
    "Glob": ("Find", "pattern"),
    "WebFetch": ("Fetch", "url"),
    "WebSearch": ("Search", "query"),
    "Agent": ("Delegate", "description"),
    "Task": ("Delegate", "description"),
    "run_terminal_command": ("Run", "command"),
    "read_file": ("Read", "target_file"),
    "write": ("Write", "file_path"),
    "search_replace": ("Edit", "file_path"),
    "grep": ("Search", "pattern"),
    "list_dir": ("List", "target_directory"),
    "spawn_subagent": ("Delegate", "description"),
}
_CHANGES = {"add": "Write", "update": "Edit", "delete": "Delete"}
_SHELL_FLAGS = ("-c", "-lc")
_MAX_UNWRAPPED_CHARS = 20_000  # shlex is slow, and only a command's start is shown


class Step(NamedTuple):
    kind: Literal["say", "act", "problem"]
    text: str
    verb: str = ""
    delegated: bool = False


def steps_of(event: object) -> list[Step]:
    """Bookkeeping, and anything not recognised, gives no step."""
    fields = _object(event)
    delegated = bool(fields.get("parent_tool_use_id"))
    return [step._replace(delegated=delegated) for step in _steps(fields) if step.text.strip() or step.verb]


def _steps(event: Event) -> Iterator[Step]:
    match event.get("type"):
        case "assistant" | "user":
            for block in _objects(_object(event.get("message")).get("content")):
                yield from _claude_block(block, event)
        case "system" if event.get("subtype") == "api_retry":
            cause = event.get("error_status") or event.get("error")
            yield Step("problem", f"The model call failed ({cause}); try {event.get('attempt')} follows")
        case "item.started":
            yield from _codex_start(_object(event.get("item")))
        case "item.completed":
            yield from _codex_end(_object(event.get("item")))
        case "error":
            yield Step("problem", _text(event.get("message")))


def _claude_block(block: Event, event: Event) -> Iterator[Step]:
    match block.get("type"):
        case "text" if event["type"] == "assistant":
            yield Step("problem" if event.get("error") else "say", _text(block.get("text")))
        case "tool_use":
            yield _claude_tool(_text(block.get("name")), _object(block.get("input")))
        case "tool_result" if block.get("is_error"):
            content = block.get("content")
            text = _text(content) or "\n".join(_text(part.get("text")) for part in _objects(content))
            yield Step("problem", _gist(text.replace("<tool_use_error>", "").replace("</tool_use_error>", "")))


def _claude_tool(name: str, arguments: Event) -> Step:
    if name == "TodoWrite":
        doing = [
            _text(todo.get("content"))
            for todo in _objects(arguments.get("todos"))
            if todo.get("status") == "in_progress"
        ]
        return Step("act", "; ".join(doing), "Plan")
    if name in _TOOLS:
        verb, key = _TOOLS[name]
        return Step("act", _relative(_text(arguments.get(key))), verb)
    return Step("act", next(filter(None, map(_text, arguments.values())), ""), name)


def _codex_start(item: Event) -> Iterator[Step]:
    match item.get("type"):
        case "command_execution":
            yield Step("act", _unwrap_shell(_text(item.get("command"))), "Run")
        case "mcp_tool_call":
            yield Step("act", _text(item.get("tool")), "Call")
        case "todo_list":
            yield Step("act", "; ".join(_text(todo.get("text")) for todo in _objects(item.get("items"))), "Plan")


def _codex_end(item: Event) -> Iterator[Step]:
    match item.get("type"):
        case "agent_message":
            yield Step("say", _text(item.get("text")))
        case "command_execution" if item.get("exit_code"):
            yield Step("problem", _gist(f"Exit code {item['exit_code']}\n{_text(item.get('aggregated_output'))}"))
        case "file_change":
            for change in _objects(item.get("changes")):
                yield Step("act", _relative(_text(change.get("path"))), _CHANGES.get(_text(change.get("kind")), "Edit"))
            if item.get("status") == "failed":
                yield Step("problem", "The edit did not apply")
        case "web_search":
            yield Step("act", _text(item.get("query")), "Search")
        case "error":
            yield Step("problem", _text(item.get("message")))


def _unwrap_shell(command: str) -> str:
    """Codex reports `/bin/bash -lc 'the command'`."""
    try:
        words = shlex.split(command) if len(command) <= _MAX_UNWRAPPED_CHARS else []
    except ValueError:
        return command
    return words[2] if len(words) == 3 and words[1] in _SHELL_FLAGS else command


def _gist(output: str) -> str:
    """The first line names a failure, and the last usually sums it up."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return ": ".join(lines[:1] + lines[1:][-1:])


def _relative(text: str) -> str:
    return text.removeprefix("/workspace/")


def _object(value: object) -> Event:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Event]:
    return [_object(each) for each in value] if isinstance(value, list) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
