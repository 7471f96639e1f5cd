"""Reading, approving and following sub-tasks, in real Chromium against a real host."""

from playwright.sync_api import expect

from tests.browser import button, confirm, lose_the_next_answer, sign_in
from tests.harness import Host
from tests.sockets import Puppet

pytest_plugins = ["tests.browser"]

REPOS = {name: {"remote": f"ssh://git.test/{name}"} for name in ("web", "lib")}
CONFIG = {"repos": REPOS, "agent": {"command": "exec", "args": ["true"]}}
PARTS = [
    {"title": "Add shout()", "repo": "lib", "description": "With a test. <img src=x onerror=alert(1)>"},
    {"title": "Shout the greeting", "repo": "web", "after": [1]},
]


def test_sub_tasks_are_shown_before_their_approval_and_as_a_checklist_after_it(page, home):
    with Host(home, CONFIG, local_worker=False) as host:
        worker = Puppet(host, features=["proof", "steer"])
        run_id = host.add_task("Shout", repo="web", labels=["plan"])
        worker.complete(worker.take(), outcome="waiting", plan={"text": "Shout it.", "subTasks": PARTS})
        sign_in(page, host, f"/runs/{run_id}")
        expect(page.get_by_text("With a test. <img")).to_be_visible()
        expect(page.get_by_text("web · after 1")).to_be_visible()
        lose_the_next_answer(page, "**/approve")
        with page.expect_response(f"**/api/runs/{run_id}"):  # the outcome is looked up
            button(page, "Approve plan").click()
        worker.complete(worker.take(), outcome="waiting", question={"text": "How loud?"})
        expect(page.get_by_role("listitem").get_by_text("Question to answer")).to_be_visible()  # as on Home
        assert page.locator(".toast").count() == 0
        host.post(f"/api/runs/{host.run(run_id)['checklist'][0]['runId']}/steer", {"text": "Very."})
        worker.complete(worker.take(), outcome="failed", errorCode="red", error="A test broke.")
        expect(page.get_by_text("Failed, and needs a person")).to_be_visible()
        expect(page.get_by_text("Waits for 1")).to_be_visible()
        checklist = host.get(f"/api/v1/runs/{run_id}?fields=checklist")["checklist"]
        assert [item["state"] for item in checklist] == ["failed", "held"]
        button(page, "Cancel").click()
        confirm(page, "Cancel the run")
        expect(page.get_by_role("listitem").get_by_text("Cancelled", exact=True)).to_have_count(2)
