"""The dashboard loses nothing that was typed or stored, and does each thing once."""

import base64
import json

import pytest
from playwright.sync_api import expect

from tests.browser import button, confirm, go_to, lose_the_next_answer, region, serious_violations, sign_in
from tests.harness import Host, eventually
from tests.sockets import STAMP, Puppet, frame

pytest_plugins = ["tests.browser"]

DIFF = b"diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-hi\n+HELLO\n"
SCRIPT = "if true; then\n  make test\nfi"
REPO = {"remote": "ssh://git.test/web", "verify": [SCRIPT], "env": {"A": "1\n2"}, "setupSecrets": {"OLD": "hunter1"}}
CONFIG = {"repos": {"web": REPO}, "github": {"webhookSecret": "hunter2"}}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Host(tmp_path_factory.mktemp("host"), CONFIG, local_worker=False) as running:
        yield running


def stored(host):
    return json.loads((host.state / "config.json").read_text())


def set_elsewhere(host, patch):
    host.call("PUT", "/api/settings", {"patch": patch})


def save(page, card):
    form = page.get_by_role("form", name=card, exact=True)
    button(form, "Save").click()
    expect(button(form, "Save")).to_have_count(0)


def test_a_form_changes_only_what_was_edited_and_never_keeps_a_secret(page, host):
    sign_in(page, host, "/settings/repositories/web")
    page.get_by_label("Checks 2").fill("make lint")
    page.get_by_label("Variables, name 2").fill("B")
    page.get_by_label("Variables, value 2").fill("3")
    page.reload()
    page.get_by_label("Set-up secrets, name 2").fill("ghp_pasted_in_the_wrong_box")
    button(page, "Save").click()
    expect(page.get_by_text("each name needs its secret")).to_be_visible()
    page.get_by_label("Set-up secrets, name 2").fill("NEW")
    page.get_by_label("Set-up secrets, value 2").fill("hunter3")
    assert "hunter" not in str(page.context.storage_state())
    assert serious_violations(page) == []
    set_elsewhere(host, {"repos": {"web": {"env": {"THEIRS": "x"}, "setupSecrets": {"THEIRS": "hunter4"}}}})
    save(page, "web")
    assert stored(host)["repos"]["web"] == REPO | {
        "verify": [SCRIPT, "make lint"],
        "env": {"A": "1\n2", "THEIRS": "x", "B": "3"},
        "setupSecrets": {"OLD": "hunter1", "THEIRS": "hunter4", "NEW": "hunter3"},
    }

    go_to(page, "Tickets")
    secret = page.get_by_role("form", name="GitHub", exact=True).get_by_label("Webhook secret")
    secret.click()
    page.keyboard.type("fresh")
    save(page, "GitHub")
    assert stored(host)["github"]["webhookSecret"] == "fresh"

    go_to(page, "Budgets")
    page.get_by_label("Per day, in dollars").fill("50")
    set_elsewhere(host, {"budget": {"dailyUsd": 70}})
    expect(page.get_by_text("This was changed elsewhere")).to_contain_text("70")
    button(page, "Save").click()
    expect(page.get_by_text("Not saved: see Per day")).to_be_visible()
    assert stored(host)["budget"]["dailyUsd"] == 70
    button(page, "Keep mine").click()
    save(page, "Budgets")
    assert stored(host)["budget"]["dailyUsd"] == 50


def test_words_outlast_a_closed_dialog_a_reload_and_a_lost_answer_and_arrive_once(page, host):
    sign_in(page, host)
    button(page, "New task").click()
    page.get_by_label("Title").fill("Only once")
    page.get_by_label("Priority").select_option("High")
    page.get_by_label("Race").select_option("Race of 2")
    page.get_by_label("Show me a plan first").check()
    page.keyboard.press("Escape")
    page.reload()
    button(page, "New task").click()
    page.get_by_label("Title").hover()
    page.mouse.down()
    page.mouse.move(5, 5)
    page.mouse.up()
    lose_the_next_answer(page, "**/api/v1/tasks")
    page.get_by_role("button", name="Create task").click()
    expect(page.get_by_text("The host cannot be reached")).to_be_visible()
    page.get_by_role("button", name="Create task").click()
    expect(page.get_by_role("heading", name="Only once")).to_be_visible()
    [run] = host.get("/api/runs")
    assert (run["ticket"]["labels"], run["ticket"]["priority"]) == (["plan", "race:2"], 2)

    button(page, "Edit").click()
    page.get_by_role("dialog").get_by_label("Labels").fill("agent:nope")
    confirm(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("must name one of")
    page.get_by_role("dialog").get_by_label("Labels").fill("")
    confirm(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    eventually(lambda: host.run(run["id"])["ticket"]["labels"] == [])

    words = page.get_by_label("Message to the agent")
    words.fill("Mind the newline.")
    go_to(page, "Overview")
    go_to(page, "Activity")
    lose_the_next_answer(page, "**/steer")
    button(page, "Send").click()
    expect(page.get_by_text("The host cannot be reached")).to_be_visible()
    button(page, "Send").click()
    expect(words).to_be_empty()
    assert host.console(run["id"]).count("Mind the newline.") == 1

    words.fill("Half a sent")
    host.post(f"/api/runs/{run['id']}/cancel")
    expect(page.get_by_text("The run has ended")).to_be_visible()
    page.keyboard.type("ence, c")
    expect(words).to_have_value("Half a sentence, c")

    button(page, "Archive").dblclick(delay=150)
    expect(page.locator(".summary")).to_contain_text("Archived")
    assert [entry["action"] for entry in host.get("/api/audit?q=archive")["entries"]] == ["archive or unarchive a run"]


def test_comments_on_lines_go_out_as_one_follow_up_and_an_old_failure_still_needs_you(page, home):
    with Host(home, CONFIG | {"agent": {"command": "exec", "args": ["true"]}}, local_worker=False) as host:
        worker = Puppet(host, features=["proof", "steer"])
        run_id = host.add_task("Greet")
        lease = worker.take()
        artifact = {"name": "changes.diff", "type": "log", "size": len(DIFF)}
        worker.send(frame(lease, "run-artifact", seq=1, artifact=artifact, data=base64.b64encode(DIFF).decode()))
        event = {"type": "artifact", "runId": run_id, "ts": STAMP, "artifact": artifact}
        worker.send(json.dumps(frame(lease, "run-event", seq=2, event=event), separators=(",", ":")))
        worker.complete(lease, 3, "failed", errorCode="agent", error="It stopped.")
        for number in range(25):  # as many as Home shows at first
            host.add_task(f"Failure {number}")
            worker.complete(worker.take(), outcome="failed", errorCode="agent", error="It stopped.")
        for number in range(76):  # with those, more than the live socket starts with
            host.add_task(f"Newer {number}", labels=["agent:grok"])  # which this worker lacks
        sign_in(page, host)
        expect(region(page, "Getting started")).to_be_visible()  # a failure is no first result
        button(region(page, "Needs you"), "Show 1 more").click()
        region(page, "Needs you").get_by_role("link", name="Greet").click()
        go_to(page, "Changes")
        button(page, "Comment on a.txt, line 1 (removed)").press("ArrowDown")
        page.keyboard.press("Enter")
        page.keyboard.type("Too loud.")
        button(page, "Comment on a.txt, line 1 (removed)").click()
        page.keyboard.type("Keep this.")
        page.reload()
        expect(page.get_by_text("2 comments, not sent")).to_be_visible()
        button(page, "Send as a follow-up").click()
        worker.take()
        [words] = worker.dispatch["prompts"]["steering"]
        assert worker.dispatch["run"]["id"] == run_id
        assert words["text"].startswith("a.txt, line 1:\n\n    HELLO\n\nToo loud.")
        assert words["text"].endswith("Keep this.")


def test_signing_out_reaches_a_second_tab(page, host):
    sign_in(page, host)
    second = page.context.new_page()
    second.goto(host.url)
    expect(second.get_by_role("navigation", name="Main")).to_be_visible()
    button(page, "Sign out of this browser").click()
    expect(second.get_by_text("brevi open", exact=True)).to_be_visible()
