"""Home, a run's page and the pull request pages in real Chromium, against a real Gitea and a scripted worker."""

import base64
import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser import button, confirm, go_to, lose_the_next_answer, region, serious_violations, sign_in
from tests.doubles.gitea import GiteaSite
from tests.harness import Host
from tests.sockets import STAMP, Puppet, frame

pytest_plugins = ["tests.browser"]

DESKTOP = {"width": 1360, "height": 860}
PHONE = {"width": 375, "height": 700}
COLOURED_LOG = b"\x1b[31mFAILED\x1b(B\x1b[m test_greeting\n10%\r100%\n"


class Scene:
    """A host with two repositories on the Gitea, and a worker that pushes what a test says to the first."""

    def __init__(self, site, repos, host):
        self.site = site
        self.repo, self.other_repo = repos
        self.host = host
        self.worker = Puppet(host, features=["proof", "steer"])

    def configure(self, **patch):
        self.host.call("PUT", "/api/settings", {"patch": patch})

    def deliver(self, lease, branch, text, **fields):
        commit = self.repo.commit({f"{branch}.txt": text}, branch=branch)
        result = {"summary": "Greet people", "branch": branch, "baseBranch": "main", "commit": commit}
        self.worker.complete(lease, result=result, proof={"commit": commit, "status": "green"}, **fields)
        self.host.finished(lease["runId"])
        return commit


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with GiteaSite() as site:
        repos = [site.add_repo({"README.md": "Hello\n"}) for _ in range(2)]
        config = {
            "forges": {"gitea": site.settings},
            "repos": {"web": {"remote": repos[0].url}, "docs": {"remote": repos[1].url}},
            "agent": {"command": "exec", "args": ["true"]},
            "autopilot": {"ci": False, "reviews": False, "maxRounds": 1},
            "pollIntervalSeconds": 3600,  # so only what a test does is news
        }
        with Host(tmp_path_factory.mktemp("host"), config, local_worker=False) as host:
            yield Scene(site, repos, host)


def badges(page):
    return page.locator(".summary .badge")


def expect_to_fit_a_phone(page):
    page.set_viewport_size(PHONE)
    is_too_wide = "(boxes) => boxes.some((box) => box.scrollWidth > box.clientWidth)"
    assert not page.locator("html, main, .header, .summary, .notice, main a.row").evaluate_all(is_too_wide)
    page.set_viewport_size(DESKTOP)


def test_one_state_shows_everywhere_from_a_review_through_a_round_to_the_merge(page, scene):
    host = scene.host
    dialog = page.get_by_role("dialog")
    run_id = host.add_task("Greet people", repo="web")
    head = scene.deliver(scene.worker.take(), "greeting", "helo\n")
    [pull] = scene.repo.pulls
    pull.review("That is no word.")
    scene.repo.add_status(head, "unit", "failure")

    sign_in(page, host, "/pulls/web/1")
    expect(badges(page)).to_have_text(["Open", "Verified", "CI failed, Changes requested"])
    expect(region(page, "Conversation")).to_contain_text("Gitea takes no verdict from operator, who opened this.")
    expect(page.get_by_role("button", name=re.compile("Approve|Request changes"))).to_have_count(0)
    expect_to_fit_a_phone(page)
    page.get_by_role("link", name="See the run").click()
    expect(badges(page)).to_have_text(["Completed", "Verified", "CI failed, Changes requested"])
    for place in ("Home", "Runs", "Pull requests"):
        go_to(page, place)
        expect(page.locator("main a.row", has_text="Greet people")).to_contain_text("CI failed, Changes requested")
        expect(page.locator("main a.row > svg.good")).to_have_count(0)
        expect_to_fit_a_phone(page)

    # A round starts while the page is open, with a comment on a line that the round then changes.
    page.get_by_role("link", name="Greet people").click()
    go_to(page, "Files")
    button(page, "Comment on greeting.txt, line 1").click()
    page.keyboard.type("Spell it out.")
    scene.configure(autopilot={"ci": True})
    host.post(f"/api/runs/{run_id}/autopilot", {"enabled": True})  # which has it looked at now
    lease = scene.worker.take()
    expect(badges(page)).to_contain_text(["Round under way"])
    button(page, "Merge").click()
    expect(dialog.locator(".notice")).to_contain_text(["cancels a round", "CI has failed", "asked for changes"])
    assert serious_violations(page) == []
    expect_to_fit_a_phone(page)
    confirm(page, "Go back")
    button(page, "Close").click()
    expect(dialog).to_contain_text("A round is cancelled")
    confirm(page, "Go back")
    costs = [{"label": "a", "provider": "claude", "model": "sonnet", "costUsd": 3}]
    head = scene.deliver(lease, "greeting", "hello\n", costs=costs)
    expect(badges(page)).to_have_text(["Open", "Verified", "To review again"])
    expect(page.locator(".lost-note").get_by_role("textbox")).to_have_value("Spell it out.")
    expect_to_fit_a_phone(page)
    button(page, "Send as a review").click()
    expect(page.locator(".lost-note")).to_have_count(0)
    assert pull.reviews[-1].body.endswith("helo\n\nSpell it out.")

    # Its one round is spent.
    scene.repo.add_status(head, "unit", "failure")
    host.post(f"/api/runs/{run_id}/autopilot", {"enabled": True})
    page.get_by_role("link", name="See the run").click()
    expect(page.locator(".summary .notice")).to_contain_text("the most that autopilot.maxRounds allows")
    expect(badges(page)).to_contain_text(["Autopilot gave up", "CI failed", "To review again"])
    expect(button(page, "Try again")).to_have_count(0)
    expect(region(page, "Activity")).to_contain_text(re.compile("round 1 of 1.*Autopilot gave up. CI fails", re.DOTALL))
    expect(page.get_by_role("link", name="Raise it")).to_have_attribute("href", "/settings/autopilot")
    expect_to_fit_a_phone(page)
    scene.configure(autopilot={"maxRounds": 2, "ci": False}, budget={"ticketUsd": 3})
    expect(page.get_by_role("link", name="Raise it")).to_have_attribute("href", "/settings/budgets")
    scene.configure(budget=None)
    button(page, "Try again").click()
    expect(page.locator(".summary .notice")).to_have_count(0)

    # Someone pushes while the dialog is open.
    page.get_by_role("link", name="Review", exact=True).click()
    button(page, "Merge").click()
    expect(dialog).to_contain_text("CI has failed")
    scene.repo.commit({"unseen.txt": "new\n"}, branch="greeting")
    confirm(page, "Merge")
    expect(dialog).to_contain_text("#1 was not merged")
    confirm(page, "See the commits")
    expect(region(page, "Commits").locator(".row")).to_have_count(3)
    expect(badges(page)).to_have_text(["Open", "Changed since its proof", "To review again"])
    page.get_by_role("link", name="See the run").click()
    expect(badges(page)).to_have_text(["Completed", "Changed since its proof", "To review again"])
    page.go_back()
    button(page, "Merge").click()
    expect(dialog).to_contain_text("commits that brevi has not verified")
    lose_the_next_answer(page, "**/merge")
    confirm(page, "Merge")
    expect(badges(page)).to_have_text(["Merged"])
    expect(dialog).to_have_count(0)
    expect(page.get_by_role("link", name="Commits")).to_be_focused()  # since the button that had the focus is gone
    assert scene.repo.read("main", "unseen.txt") == "new\n"


def test_a_lost_answer_or_a_failing_forge_leaves_nothing_doubled_or_untrue(page, scene):
    host = scene.host
    repo = scene.other_repo
    repo.commit({"notes.txt": "notes\n"}, branch="notes")
    repo.call("POST", "/pulls", by="maintainer", head="notes", base="main", title="Add notes")
    [pull] = repo.pulls
    run_id = host.add_task("Say goodbye", repo="web")
    scene.deliver(scene.worker.take(), "farewell", "bye\n")

    sign_in(page, host, "/pulls")
    page.set_viewport_size(PHONE)
    expect(page.locator("a.row .identifier").first).to_have_text(re.compile(r"web\s#\d"), use_inner_text=True)
    page.get_by_role("link", name="docs #1 Add notes").click()
    page.set_viewport_size(DESKTOP)
    page.get_by_label("Comment").fill("Too short.")
    go_to(page, "Commits")
    go_to(page, "Conversation")
    lose_the_next_answer(page, "**/comment")
    button(page, "Comment").click()
    expect(region(page, "Conversation").get_by_role("alert")).to_be_visible()
    button(page, "Comment").click()
    expect(page.get_by_label("Comment")).to_be_empty()
    page.get_by_label("Comment").fill("Say more.")
    scene.site.lose_answer("review-created")  # between Gitea and the host
    button(page, "Request changes").click()
    expect(badges(page)).to_have_text(["Open", "Changes requested"])
    expect(page.get_by_label("Comment")).to_be_empty()
    assert [each.body for each in [*pull.comments, *pull.reviews]] == ["Too short.", "Say more."]

    scene.site.fail_next(10_000, match="GET ")
    button(page, "Close").click()
    expect(page.locator("main")).to_contain_text("out of date")
    expect(badges(page)).to_have_text(["Closed"])
    expect(button(page, "Reopen")).to_be_visible()
    expect_to_fit_a_phone(page)
    go_to(page, "Home")
    expect(page.locator("a.row", has_text="Say goodbye")).to_contain_text("May be out of date")
    page.goto(f"{host.url}/runs/{run_id}")
    expect(badges(page)).to_contain_text(["Ready for review", "May be out of date"])
    go_to(page, "Pull requests")
    expect(region(page, "Pull requests")).to_contain_text("Not listed: docs, web.")
    expect(page.get_by_text("No open pull requests")).to_have_count(0)
    expect_to_fit_a_phone(page)
    scene.site.recover()
    host.get("/api/pulls")


def test_a_failure_leads_to_its_log_and_its_fix_and_typed_words_outlast_the_run(page, scene):
    host = scene.host
    worker = scene.worker
    run_id = host.add_task("Count sheep", repo="web")
    lease = worker.take()
    sign_in(page, host, f"/runs/{run_id}")
    words = page.get_by_label("Message to the agent")
    words.press_sequentially("Count ")
    artifact = {"name": "verify-1.log", "type": "log", "size": len(COLOURED_LOG)}
    worker.send(frame(lease, "run-artifact", seq=1, artifact=artifact, data=base64.b64encode(COLOURED_LOG).decode()))
    event = {"type": "artifact", "runId": run_id, "ts": STAMP, "artifact": artifact}
    worker.send(json.dumps(frame(lease, "run-event", seq=2, event=event), separators=(",", ":")))
    check = {"command": "make test", "exitCode": 1, "durationMs": 5, "log": "verify-1.log"}
    proof = {"commit": "a" * 40, "status": "red", "checks": [check]}
    error = "`make test` still failed when the agent was done; see verify-1.log, then retry."
    worker.complete(lease, 3, "failed", errorCode="red", error=error, proof=proof)
    expect(badges(page).first).to_have_text("Failed")
    page.keyboard.type("2 goats")  # none of these acts as a shortcut
    expect(words).to_have_value("Count 2 goats")

    page.get_by_role("link", name="See the log").click()
    expect(region(page, "Artifacts").locator("pre")).to_have_text("FAILED test_greeting\n100%")
    go_to(page, "Proof")
    expect(region(page, "Proof").locator("pre")).to_have_text("FAILED test_greeting\n100%")
    go_to(page, "Activity")
    expect(words).to_have_value("Count 2 goats")

    scene.configure(budget={"ticketUsd": 1})
    button(page, "Retry").click()
    costs = [{"label": "a", "provider": "claude", "model": "sonnet", "costUsd": 1}]
    worker.complete(worker.take(), 1, "failed", errorCode="budget", error="Spent.", costs=costs)
    notice = page.locator(".summary .notice")
    expect(notice.get_by_role("link", name="budget.ticketUsd")).to_have_attribute("href", "/settings/budgets")
    expect(region(page, "Activity")).to_contain_text("Attempt 2The one before failed: make test still failed")
    expect(notice).not_to_contain_text("brevi ")
    expect(button(page, "Retry")).to_have_count(0)
    assert serious_violations(page) == []
    expect_to_fit_a_phone(page)
    scene.configure(budget={"ticketUsd": 2})
    expect(button(page, "Retry")).to_be_visible()
    button(notice, "Retry now").click()
    lease = worker.take()
    assert lease["runId"] == run_id
    worker.complete(lease, 1, "cancelled")

    # A plan arrives mid-sentence, which opens another tab.
    page.goto(f"{host.url}/runs/{host.add_task('Count cows', repo='web', labels=['plan'])}")
    lease = worker.take()
    words.fill("Only ")
    worker.complete(lease, 1, "waiting", plan={"text": "Count them twice."})
    expect(region(page, "Overview")).to_contain_text("Count them twice.")
    page.keyboard.type("1 count")
    button(page, "Approve plan").click()
    confirm(page, "Go back")
    words.press("Control+Enter")
    worker.take()
    assert worker.dispatch["prompts"]["steering"][-1]["text"].endswith("Only 1 count")
