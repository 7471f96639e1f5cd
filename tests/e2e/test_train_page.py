"""A person merges a train in Chromium, on a real Gitea, and the host is killed as Gitea merges."""

import threading

from playwright.sync_api import expect

from benchmarks.train import file_tickets, host_config, project
from tests.browser import button, confirm, lose_the_next_answer, serious_violations, sign_in
from tests.doubles.gitea import GiteaSite
from tests.harness import Host, eventually

pytest_plugins = ["tests.browser"]


def test_the_accepted_changes_are_squashed_in_order_though_the_host_is_killed(page, home):
    merges = []
    was_killed = threading.Event()

    def kill_at_the_first_merge(write):
        if write.target.endswith("/merge"):
            merges.append(write)
            if len(merges) == 1:
                host.kill()
                was_killed.set()

    with GiteaSite() as site:
        repo = site.add_repo(project() | {"brevi.toml": 'verify = "true"\n'})
        config = host_config(site, repo) | {"train": {"quietSeconds": 3600}, "autopilot": {"reviews": False}}
        with Host(home, config) as host:
            site.on_write = kill_at_the_first_merge
            below, above, other = file_tickets(host, ["Add chain 1", "Extend chain 2", "Add part 3"])
            eventually(lambda: [run["status"] for run in host.get("/api/runs")] == ["completed"] * 3, 120)
            [objected] = [pull for pull in repo.pulls if pull.fields["title"] == "Add part 3"]
            objected.review("Not yet.")
            host.get(f"/api/pulls/web/{objected.fields['number']}")  # sooner than a poll
            sign_in(page, host, "/train")
            button(page, "Prove now").click()
            expect(page.get_by_role("listitem").filter(has_text="Extend chain 2")).to_contain_text(f"on {below}")
            expect(page.get_by_label(f"Accept {above}")).to_be_disabled()
            expect(page.get_by_role("listitem").filter(has_text="Add part 3")).to_contain_text("Changes requested")
            button(page, "Tick all").click()
            page.reload()
            button(page, "Prove and merge").click()
            expect(page.get_by_role("dialog")).to_contain_text(f"{other}: Changes requested")
            confirm(page, "Go back")
            page.get_by_label(f"Accept {other}").uncheck()
            assert serious_violations(page) == []
            button(page, "Prove and merge").click()
            lose_the_next_answer(page, "**/merge")
            confirm(page, "Merge")
            expect(page.get_by_role("dialog")).to_have_count(0)
            expect(button(page, "Stop")).to_be_visible()

            assert was_killed.wait(90), host.log
            host.start()
            sign_in(page, host, "/train/web")
            expect(page.get_by_text("Merged 2 changes")).to_be_visible(timeout=120_000)
            assert serious_violations(page) == []

        subjects = [commit["commit"]["message"].split(" (#")[0] for commit in repo.call("GET", "/commits?sha=main")]
        assert subjects == ["Extend chain 2", "Add chain 1", "Work"]
        assert len(merges) == 2
        # Gitea marks a pull request as being checked only a moment after a push, so one that it has just called
        # mergeable may still get "try again later". Once it has merged, nothing more may be sent.
        last_answers = {request.path: request.status for request in site.requests if request.path.endswith("/merge")}
        assert list(last_answers.values()) == [200, 200]
