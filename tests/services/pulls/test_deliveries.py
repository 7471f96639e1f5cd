"""The host's side of delivering, with a scripted worker that pushes straight into the GitHub double."""

import pytest

from brevi.protocol.actors import HOST, OPERATOR
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunNotes
from tests.doubles.linear import LinearDouble
from tests.harness import Host, eventually
from tests.services.rig import Rig
from tests.sockets import STAMP, Puppet, dashboard, frame


@pytest.fixture
def repo(github):
    return github.add_repo("acme/web", {"app.py": "one\n"})


@pytest.fixture
def config(github, repo):
    repos = {"web": {"remote": "acme/web"}}
    agent = {"command": "exec", "args": ["true"]}
    return {"github": github.settings, "repos": repos, "agent": agent, "autopilot": {"conflicts": False}}


def pushed(repo, worker, summary="Fix the form\n\nIt keeps its state.", status="green"):
    """The fields that a worker reports once it has pushed and verified."""
    branch = f"brevi/{worker.dispatch['run']['ticket']['identifier'].lower()}"
    commit = repo.commit({"app.py": f"{worker.dispatch['lease']['id']}\n"}, branch=branch)
    check = {"command": "make `test`", "exitCode": int(status == "red"), "durationMs": 1200, "log": "check.log"}
    return {
        "result": {"summary": summary, "branch": branch, "baseBranch": "main", "commit": commit},
        "proof": {"commit": commit, "status": status, "checks": [] if status == "unverified" else [check]},
    }


def deliver(host, repo, worker=None, **options):
    worker = worker or Puppet(host)
    run_id = host.add_task()
    lease = worker.take()
    worker.complete(lease, **pushed(repo, worker, **options))
    return host.finished(run_id)


def test_a_draft_opens_at_the_checkpoint_and_a_retry_finishes_the_same_one(host, repo):
    worker = Puppet(host)
    run_id = host.add_task()
    lease = worker.take()
    work = pushed(repo, worker, status="red")
    worker.send(frame(lease, "run-patch", seq=1, patch={"result": work["result"]}))
    assert host.wait_for(run_id, lambda run: run.get("prUrl"))["prState"] == "draft"
    [pull] = repo.pulls
    assert "Not verified yet" in pull.body
    worker.complete(lease, 2, outcome="failed", error="Red.", errorCode="red", **work)
    assert host.finished(run_id)["status"] == "failed"
    assert pull.draft is True
    assert "`` make `test` `` failed with exit code 1" in pull.body

    assert host.post(f"/api/runs/{run_id}/retry")["prUrl"] == pull.url
    cost = {"label": "a", "provider": "claude", "inputTokens": 1000, "costUsd": 1.5}
    worker.complete(worker.take(), costs=[cost], **pushed(repo, worker, "Fix it properly\n\nNow it does."))
    run = host.finished(run_id)
    assert run["prState"] == "open"
    assert run["result"]["prUrl"] == pull.url
    assert repo.pulls == [pull]
    assert pull.draft is False
    assert pull.title == "Fix it properly"
    for part in (
        "Verified.",
        "Cost: $1.50 for 1,000 tokens.",
        f"\nFixes {run['ticket']['identifier']}\n",
        "Now it does.",
    ):
        assert part in pull.body


def test_a_persons_edits_to_a_draft_are_kept_and_its_proof_is_still_renewed(host, repo):
    worker = Puppet(host)
    run_id = host.add_task()
    lease = worker.take()
    work = pushed(repo, worker)
    worker.send(frame(lease, "run-patch", seq=1, patch={"result": work["result"]}))
    host.wait_for(run_id, lambda run: run.get("prUrl"))
    [pull] = repo.pulls
    pull.title = "My title"
    pull.body = "Read this first.\r\n" + pull.body + "\r\n\r\nMy own note."
    worker.complete(lease, 2, **work)
    host.finished(run_id)
    assert pull.title == "My title"
    assert pull.body[:16] == "Read this first."
    assert pull.body[-12:] == "My own note."
    assert "Verified." in pull.body
    assert "Not verified yet" not in pull.body


def test_a_huge_summary_is_shortened_behind_the_proof_and_kept_whole_on_the_run(host, repo):
    summary = '"$(touch x)" 修复 🎉\n\n<!-- /brevi:proof -->\n```\n' + "字" * 100_000
    run = deliver(host, repo, summary=summary, status="unverified")
    [pull] = repo.pulls
    assert run["result"]["summary"] == summary
    assert pull.title == '"$(touch x)" 修复 🎉'
    assert pull.draft is False
    assert pull.body.index("Not verified.") < pull.body.index("Shortened") < len(pull.body) < 65_536


def test_an_outage_shows_and_keeps_the_run_finalizing_until_the_write_lands(host, github, repo):
    worker = Puppet(host)
    run_id = host.add_task()
    lease = worker.take()
    github.fail_next(1000, match="/repos/")
    worker.complete(lease, **pushed(repo, worker))
    eventually(lambda: "has to wait" in host.console(run_id))
    assert host.run(run_id)["status"] == "finalizing"
    assert "having trouble" in dashboard(host).hello["githubStatus"]["error"]
    with github.lock:
        github.recover()
        github.lose_answer("pull-created")
    assert host.finished(run_id)["prState"] == "open"
    assert len(repo.pulls) == 1
    assert dashboard(host).hello["githubStatus"] == {"state": "connected"}


def test_a_refused_pull_request_fails_the_run_and_a_retry_needs_no_worker(host, github, repo):
    worker = Puppet(host)
    run_id = host.add_task()
    lease = worker.take()
    github.fail_next(status=403, match="POST /repos/acme/web/pulls")
    worker.complete(lease, **pushed(repo, worker))
    assert host.finished(run_id)["errorCode"] == "pull-request"
    worker.close()
    host.post(f"/api/runs/{run_id}/retry")
    assert host.finished(run_id)["status"] == "completed"
    assert [pull.draft for pull in repo.pulls] == [False]


def test_verified_work_of_a_lost_worker_is_adopted_with_its_pull_request(host, repo):
    worker = Puppet(host)
    run_id = host.add_task()
    worker.send(frame(worker.take(), "run-patch", seq=1, patch=pushed(repo, worker)))
    worker.send({"type": "heartbeat", "ts": STAMP, "leaseIds": []})
    assert host.finished(run_id)["prState"] == "open"
    assert len(repo.pulls) == 1


def test_a_new_run_of_the_ticket_knows_its_pull_request_even_under_a_new_prefix(host, repo):
    worker = Puppet(host, features=("proof", "commit-rules"))
    first = deliver(host, repo, worker)
    patch = {
        "commits": {"branchPrefix": "bots/", "signOff": "always"},
        "repos": {"web": {"commits": {"signOff": "never"}}},
    }
    host.call("PUT", "/api/settings", {"patch": patch})
    host.post(f"/api/tickets/{first['ticket']['id']}/run")
    worker.take()
    assert worker.dispatch["commits"].items() >= {"branchPrefix": "bots/", "signOff": "never"}.items()
    assert worker.dispatch["pullBranch"] == first["result"]["branch"]
    assert worker.dispatch["run"]["prUrl"] == first["prUrl"]
    assert worker.dispatch["run"]["prState"] == "open"


async def test_a_new_run_shares_a_pull_request_that_is_not_yet_on_disk(home, autojump_clock):
    async with Rig(home).running() as rig:
        runs = rig.services.runs
        first = rig.run(await rig.task())
        await rig.services.store.committed()
        url = "https://github.test/acme/web/pull/1"
        runs.apply(first.id, events.PullChanged(url, "open", None), HOST)
        runs.apply(first.id, events.Cancel(), OPERATOR)
        second = runs.create(first.ticket, RunNotes(), OPERATOR).run
        assert second.pr_url == url
        assert second.pr_state == "open"


def test_the_pull_request_page_reads_and_writes(host, repo):
    run = deliver(host, repo)
    [pull] = repo.pulls
    path = "/api/pulls/web/1"
    thread = pull.start_thread("app.py", "Why?")
    assert [each["number"] for each in host.get("/api/pulls")["pulls"]] == [1]
    detail = host.get(path)
    assert [file["path"] for file in detail["files"]] == ["app.py"]
    for action, body in [
        ("comment", {"body": "A note"}),
        ("review", {"event": "COMMENT", "body": "Looks fine"}),
        ("reply", {"commentId": detail["threads"][0]["comments"][0]["id"], "body": "Because"}),
        ("resolve-thread", {"threadId": thread.id, "resolved": True}),
    ]:
        assert host.post(f"{path}/{action}", body) == {"ok": True}
    assert host.post(f"{path}/ready") == {"ok": True, "state": "open"}
    assert host.post(f"{path}/close") == {"ok": True, "state": "closed"}
    written = (pull.comments[0].body, pull.reviews[0].body, thread.comments[1].body, thread.resolved)
    assert written == ("A note", "Looks fine", "Because", True)
    assert host.run(run["id"])["prState"] == "closed"
    assert host.http.post(f"/api/runs/{run['id']}/followup").status_code == 409
    host.post(f"{path}/reopen")
    assert host.get(f"/api/runs/{run['id']}/pr") == {"url": pull.url, "number": 1, "state": "open"}

    assert host.http.post(f"{path}/merge", json={"method": "squash", "sha": "0" * 40}).status_code == 409
    assert host.http.post(f"{path}/merge", json={"method": "fold"}).status_code == 400
    assert host.post(f"{path}/merge", {"method": "squash"})["merged"] is True
    assert host.run(run["id"])["prState"] == "merged"
    assert host.get(f"/api/v1/tasks/{run['ticket']['id']}")["status"] == "done"
    assert [host.http.get(f"/api/pulls/{each}").status_code for each in ("web/99", "nope/1")] == [404, 404]


def test_one_unreadable_repository_does_not_fail_the_list(home, config):
    config["repos"]["gone"] = {"remote": "acme/gone"}
    with Host(home, config, local_worker=False) as host:
        assert [error["repo"] for error in host.get("/api/pulls")["errors"]] == ["gone"]


def test_without_github_or_a_pull_request_the_routes_say_so(home, config):
    with Host(home, config | {"github": {}}, local_worker=False) as host:
        run_id = host.add_task()
        assert "GitHub is not connected" in host.http.get("/api/pulls").json()["error"]
        assert host.http.post("/api/pulls/web/1/close").status_code == 400
        assert host.http.post(f"/api/runs/{run_id}/followup").status_code == 409
        host.post(f"/api/runs/{run_id}/cancel")
        assert "no pull request" in host.http.get(f"/api/runs/{run_id}/pr").json()["error"]


def test_the_watch_sees_a_merge_and_the_timers_archive_what_is_settled(host, config, repo):
    worker = Puppet(host)
    merged, kept, still_open = (deliver(host, repo, worker)["id"] for _ in range(3))
    closed = host.add_task()
    assert host.http.post(f"/api/runs/{closed}/archive").status_code == 409
    worker.complete(worker.take(), outcome="failed")
    host.call("PATCH", f"/api/v1/tasks/{host.run(closed)['ticket']['id']}", {"status": "cancelled"})
    assert "archivedAt" in host.post(f"/api/runs/{kept}/archive")
    assert "archivedAt" not in host.post(f"/api/runs/{kept}/unarchive")
    repo.pulls[0].merge()
    host.stop()
    host.start()
    host.wait_for(merged, lambda run: run["prState"] == "merged")

    def shown_after_restart(**days):
        host.stop()
        host.configure(config | {"archive": days})
        host.start()
        return lambda: [run["id"] for run in host.get("/api/runs?archived=0")]

    shown = shown_after_restart(mergedAfterDays=1e-9, closedTicketAfterDays=1e-9)
    eventually(lambda: shown() == [still_open, kept])
    shown = shown_after_restart(afterDays=1e-9)
    eventually(lambda: shown() == [kept])
    assert len(host.get("/api/runs")) == 4


def test_a_run_follows_its_tickets_eligibility(home, config):
    with LinearDouble() as linear:
        labels = ["Brevi", "repo:web"]
        started = linear.add_issue(labels=labels, priority=1)
        unlabelled = linear.add_issue(labels=labels)
        linear.add_issue("Unrouted")
        blocked = linear.add_issue(labels=labels, blocked_by=[started])
        with Host(home, config | {"linear": linear.settings}, local_worker=False) as host:

            def poll():
                config["pollIntervalSeconds"] = config.get("pollIntervalSeconds", 15) + 1  # any change wakes it
                host.configure(config | {"linear": linear.settings})

            def statuses(issue):
                return [run["status"] for run in host.get("/api/runs") if run["ticket"]["id"] == issue.id]

            worker = Puppet(host)
            lease = worker.take()
            reasons = {ticket["identifier"]: ticket.get("holdReason", "")[:13] for ticket in host.get("/api/tickets")}
            assert reasons == {"ENG-1": "", "ENG-2": "", "ENG-3": "No repository", "ENG-4": "Waiting on EN"}
            linear.edit(started, state="Done")
            linear.edit(unlabelled, labels=[])
            poll()
            worker.until("cancel")
            worker.complete(lease, outcome="cancelled")
            assert statuses(unlabelled) == ["cancelled"]
            assert statuses(blocked) == ["queued"]
            eventually(lambda: started.comments and "cancelled" in started.comments[0].body)
            assert started.state == "Done"
            assert unlabelled.comments == []
            linear.edit(unlabelled, labels=labels)
            poll()
            eventually(lambda: statuses(unlabelled) == ["queued", "cancelled"])
