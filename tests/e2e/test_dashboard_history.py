"""Long histories, of which the dashboard holds only a window, and agents' events as steps."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from benchmarks.dashboard import LONG_RUN, host_with
from brevi.rules.activity import MAX_CHARS, steps_of
from tests.browser import button, go_to, region, sign_in
from tests.harness import eventually

pytest_plugins = ["tests.browser"]

RUNS, TURNS = 250, 200


@pytest.fixture
def host(home):
    with host_with(home, RUNS, 1 + 5 * TURNS) as running:
        yield running


def test_a_long_log_is_read_from_either_end_with_no_step_lost_or_doubled(page, host):
    sign_in(page, host, f"/runs/{LONG_RUN}")
    activity, turns = region(page, "Activity"), page.locator(".is-say strong")
    expect(turns.last).to_have_text(str(TURNS - 1))
    expect(activity.locator(".patch .added code").last).to_have_text(f"limit = {TURNS - 1}")
    expect(activity.locator(".patch").last).to_be_in_viewport()

    def has_reached_the_start():
        activity.evaluate("(box) => box.scrollTo(0, 0)")
        numbers = [int(text) for text in turns.all_text_contents()]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        return numbers[0] == 0

    eventually(has_reached_the_start)
    assert turns.count() < TURNS / 2
    button(page, "Latest").click()
    expect(turns.last).to_have_text(str(TURNS - 1))
    page.get_by_role("list", name="Phases").get_by_role("button").click()
    expect(activity.get_by_role("heading", name="Implement")).to_be_in_viewport()


def test_the_oldest_run_is_reached_by_scrolling_and_by_searching(page, host):
    sign_in(page, host, "/runs")
    titles = page.locator("main a.row .title")

    def shows_the_oldest():
        page.locator("main .scroller").evaluate("(box) => box.scrollTo(0, box.scrollHeight)")
        return "Raise the limit of part 0" in titles.all_text_contents()

    eventually(shows_the_oldest)
    assert titles.count() < 50
    page.get_by_label("Search runs").fill("PART t-19")
    expect(titles).to_have_count(11)
    go_to(page, "Failed")
    expect(titles).to_have_text(["Raise the limit of part 199", "Raise the limit of part 19"])


def agent_steps(event):
    return [step.model_dump(exclude_none=True, by_alias=False) for step in steps_of({"type": "agent", "event": event})]


def test_codexs_command_is_shown_without_its_shell_and_with_both_ends_of_its_output():
    item = {"id": "item_1", "type": "command_execution", "command": "/bin/bash -lc 'make test'"}
    assert agent_steps({"type": "item.started", "item": item}) == [
        {"kind": "call", "call_id": "item_1", "verb": "Run", "text": "make test"}
    ]
    ending = {"exit_code": 2, "aggregated_output": f"\x1b[31mfirst\x1b[0m{'.' * MAX_CHARS}last"}
    [result] = agent_steps({"type": "item.completed", "item": item | ending})
    assert (result["call_id"], result["failed"], result["text"][:6], result["text"][-5:]) == (
        "item_1",
        True,
        "first.",
        ".last",
    )
    assert len(result["text"]) <= MAX_CHARS


ANYTHING = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "content", "status"]), inner),
    max_leaves=4,
)


@given(
    st.sampled_from(["Bash", "Write", "Edit", "MultiEdit", "Agent", "TodoWrite", "some tool"]),
    st.dictionaries(st.sampled_from(["command", "file_path", "content", "edits", "todos", "new_string"]), ANYTHING),
    ANYTHING,
)
def test_a_call_and_its_result_are_shown_whatever_they_hold(name, arguments, content):
    call = {"type": "tool_use", "id": "one", "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": "one", "content": content}
    steps = agent_steps({"type": "assistant", "message": {"content": [call, content, result]}})
    assert [(step["kind"], step["call_id"]) for step in steps] == [("call", "one"), ("result", "one")]
