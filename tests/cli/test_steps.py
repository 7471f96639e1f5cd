import pytest
from hypothesis import given
from hypothesis import strategies as st

from brevi.cli.steps import Step, steps_of


def claude(*blocks, role="assistant", **fields):
    return {"type": role, "message": {"content": list(blocks)}, **fields}


def tool(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def codex(stage, kind, **fields):
    return {"type": f"item.{stage}", "item": {"type": kind, **fields}}


@pytest.mark.parametrize(
    ("event", "steps"),
    [
        (claude({"type": "text", "text": "Looking."}), [Step("say", "Looking.")]),
        (claude(tool("Edit", file_path="/workspace/a.py", old_string="x")), [Step("act", "a.py", "Edit")]),
        (claude(tool("Bash", command="ls"), parent_tool_use_id="t1"), [Step("act", "ls", "Run", delegated=True)]),
        (claude(tool("mcp__db__query", limit=1, sql="select 1")), [Step("act", "select 1", "mcp__db__query")]),
        (
            claude(tool("TodoWrite", todos=[{"content": "A"}, {"content": "B", "status": "in_progress"}])),
            [Step("act", "B", "Plan")],
        ),
        (claude({"type": "tool_result", "content": "all fine"}, role="user"), []),
        (
            claude({"type": "tool_result", "is_error": True, "content": "Exit code 1\n..F\n1 failed\n"}, role="user"),
            [Step("problem", "Exit code 1: 1 failed")],
        ),
        (claude({"type": "text", "text": "Bad key"}, error="authentication_failed"), [Step("problem", "Bad key")]),
        (claude({"type": "text", "text": "the whole prompt"}, role="user"), []),
        ({"type": "system", "subtype": "init", "tools": ["Bash"]}, []),
        ({"type": "result", "result": "Said already."}, []),
        (
            codex("started", "command_execution", command="/bin/bash -lc 'pytest -q'"),
            [Step("act", "pytest -q", "Run")],
        ),
        (codex("completed", "command_execution", command="ls", exit_code=0), []),
        (
            codex("completed", "command_execution", exit_code=2, aggregated_output="no such file\n"),
            [Step("problem", "Exit code 2: no such file")],
        ),
        (
            codex("completed", "file_change", changes=[{"path": "/workspace/a", "kind": "delete"}]),
            [Step("act", "a", "Delete")],
        ),
        (codex("completed", "agent_message", text="Done."), [Step("say", "Done.")]),
        ({"type": "error", "message": "Reconnecting... 1/5"}, [Step("problem", "Reconnecting... 1/5")]),
    ],
)
def test_events_become_steps(event, steps):
    assert steps_of(event) == steps


junk = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "path", "kind"]), inner),
    max_leaves=4,
)
kinds = st.sampled_from(["text", "tool_use", "tool_result", "command_execution", "file_change", "todo_list"])
keys = ["text", "name", "input", "is_error", "content", "command", "exit_code", "changes", "items"]
block = st.fixed_dictionaries({"type": kinds}, optional=dict.fromkeys(keys, junk))


@given(st.sampled_from(["assistant", "user", "item.started", "item.completed"]), block | junk)
def test_fields_of_the_wrong_type_still_give_text(kind, part):
    for step in steps_of({"type": kind, "item": part, "message": {"content": [part]}}) + steps_of(part):
        assert isinstance(step.text, str)
        assert isinstance(step.verb, str)
