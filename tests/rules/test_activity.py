"""Agents' events as steps: as the worker stores them, and as logs without stored steps have them."""

import json
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brevi.protocol.work.steps import Step
from brevi.rules.activity import MAX_CHARS, steps_of
from brevi.rules.agents import AGENTS
from brevi.rules.agents.stored_steps import pack_steps

LONG = "".join(f"line {number}\n" for number in range(500))


def stored(agent, event):
    return json.loads(
        json.dumps({"type": "agent", "event": event, "steps": pack_steps(AGENTS[agent].steps(event), event)})
    )


def message(*blocks, role="assistant", **fields):
    return {"type": role, "message": {"content": list(blocks)}, **fields}


def tool(name, **inputs):
    return {"type": "tool_use", "id": "t", "name": name, "input": inputs}


def result(content, **fields):
    return message({"type": "tool_result", "tool_use_id": "t", "content": content, **fields}, role="user")


def item(stage, kind, **fields):
    return {"type": f"item.{stage}", "item": {"id": "t", "type": kind, **fields}}


TODOS = [{"content": "A", "status": "completed"}, {"content": "B", "status": "in_progress"}]
FOUND = {
    "type": "GrepSearch",
    "stdout": [60, 119],
    "file_matches": [{"path": "/workspace/a.py", "matches": [{"line_number": 2, "content": "y = 2"}]}],
}
APPLIED = {"structuredPatch": [{"oldStart": 7, "newStart": 7, "lines": ["-x", "+y"]}]}


@pytest.mark.parametrize(
    ("agent", "event", "steps"),
    [
        ("claude", message({"type": "text", "text": LONG}), [Step("say", LONG)]),
        ("claude", message({"type": "thinking", "thinking": "Hm."}), [Step("thought", "Hm.")]),
        (
            "claude",
            message(tool("Edit", file_path="/workspace/a.py", old_string="x", new_string="y")),
            [Step("call", "a.py", "Edit", "t", patch="@@ -1 +1 @@\n-x\n+y")],
        ),
        (
            "claude",
            result("Edited") | {"tool_use_result": APPLIED},
            [Step("result", "Edited", call_id="t", patch="@@ -7 +7 @@\n-x\n+y")],
        ),
        (
            "claude",
            message(tool("Bash", command="ls"), parent_tool_use_id="p"),
            [Step("call", "ls", "Run", "t", delegated=True)],
        ),
        ("claude", message(tool("mcp__db", limit=1, sql="select 1")), [Step("call", "select 1", "mcp__db", "t")]),
        (
            "claude",
            message(tool("TodoWrite", todos=TODOS)),
            [Step("call", "1 of 2 done; next: B", "Plan", "t", detail="- [x] A\n- [ ] B")],
        ),
        (
            "claude",
            result("<tool_use_error>No such file</tool_use_error>", is_error=True),
            [Step("result", "No such file", call_id="t", failed=True)],
        ),
        ("claude", result([{"type": "text", "text": LONG}]), [Step("result", LONG, call_id="t")]),
        ("claude", message({"type": "text", "text": "Bad key"}, error="billing_error"), [Step("problem", "Bad key")]),
        (
            "claude",
            {"type": "system", "subtype": "api_retry", "error_status": 529},
            [Step("problem", "The model call failed (529); trying again.")],
        ),
        ("claude", message({"type": "text", "text": "the whole prompt"}, role="user"), []),
        ("claude", {"type": "system", "subtype": "init", "tools": ["Bash"]}, []),
        ("claude", {"type": "result", "result": "Said already."}, []),
        ("grok", message(tool("read_file", target_file="/workspace/a")), [Step("call", "a", "Read", "t")]),
        ("grok", result(json.dumps(FOUND)), [Step("result", "a.py:2:y = 2", call_id="t")]),
        ("grok", result('{"type": "Other", "n": 1}'), [Step("result", '{"type": "Other", "n": 1}', call_id="t")]),
        (
            "codex",
            item("started", "command_execution", command="/bin/bash -lc 'pytest -q'"),
            [Step("call", "pytest -q", "Run", "t")],
        ),
        (
            "codex",
            item("completed", "command_execution", exit_code=2, aggregated_output="\x1b[31mno such file\x1b[0m"),
            [Step("result", "no such file", call_id="t", failed=True)],
        ),
        (
            "codex",
            item("completed", "command_execution", exit_code=2, aggregated_output=""),
            [Step("result", "Exit code 2", call_id="t", failed=True)],
        ),
        (
            "codex",
            item("completed", "file_change", changes=[{"path": "/workspace/a", "kind": "delete"}]),
            [Step("call", "a", "Delete")],
        ),
        ("codex", item("completed", "agent_message", text="Done."), [Step("say", "Done.")]),
        ("codex", {"type": "error", "message": "Reconnecting... 1/5"}, [Step("problem", "Reconnecting... 1/5")]),
    ],
)
def test_an_event_gives_the_same_steps_whether_or_not_they_were_stored(agent, event, steps):
    assert steps_of(stored(agent, event)) == steps
    assert steps_of({"type": "agent", "event": event}) == steps


def test_stored_steps_are_shown_without_reading_the_event_again():
    line = {"type": "agent", "event": {"words": ["Hello"]}, "steps": [{"kind": "say", "text": ["words", 0]}]}
    assert steps_of(line) == [Step("say", "Hello")]
    assert steps_of({"type": "agent", "event": message({"type": "text", "text": "Hello"}), "steps": []}) == []


@pytest.mark.parametrize(
    "event",
    [
        result(LONG),
        message(tool("Write", file_path="a", content=LONG)),
        message(tool("Edit", file_path="a", old_string=LONG, new_string=LONG.upper())),
        message(tool("Agent", description="Do it", prompt=LONG)),
    ],
)
def test_a_long_text_is_not_stored_twice(event):
    line = stored("claude", event)
    assert len(json.dumps(line["steps"])) < 250
    [step] = steps_of(line)
    assert "line 499" in (step.patch or step.detail or step.text)


def test_a_search_with_countless_matches_is_not_stored_with_a_path_for_each():
    event = result(json.dumps(FOUND | {"file_matches": [{"path": "p" * 1000, "matches": [{}] * 100_000}]}))
    assert len(json.dumps(stored("grok", event)["steps"])) < len(json.dumps(event)) / 2


def test_both_ends_of_a_very_long_text_are_shown():
    [step] = steps_of(stored("claude", result(f"first{'.' * MAX_CHARS}last")))
    assert step.text.startswith("first.")
    assert step.text.endswith(".last")
    assert len(step.text) <= MAX_CHARS


def test_steering_is_told_by_its_field_and_not_by_its_words():
    line = {"type": "log", "stream": "system", "text": "Steering: use tabs"}
    assert steps_of(line | {"steering": True}) == [Step("steer", "use tabs")]
    assert steps_of(line) == [Step("note", "Steering: use tabs")]


JUNK = st.recursive(
    st.none() | st.integers(-1, 1) | st.sampled_from(["text", "\ud800", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "before"]), inner),
    max_leaves=4,
)
FIELDS = dict.fromkeys(["text", "verb", "callId", "patch", "detail", "edits", "failed"], JUNK)
DAMAGED_STEP = st.fixed_dictionaries({"kind": st.sampled_from(["call", "steer"]) | JUNK}, optional=FIELDS)


@given(JUNK, st.lists(DAMAGED_STEP, max_size=2) | JUNK)
def test_stored_steps_of_any_shape_are_shown_as_the_agents_or_not_at_all(event, steps):
    for step in steps_of({"type": "agent", "event": event, "steps": steps}):
        assert step.kind == "call"
        assert all(isinstance(value, str | bool | None) for value in asdict(step).values())
        json.dumps(asdict(step), ensure_ascii=False).encode()  # raises on half a surrogate pair
