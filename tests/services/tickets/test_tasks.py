from tests.services.rig import Rig
from tests.sockets import Puppet, frame

COMMIT = "a" * 40


def add(host, **fields):
    return host.post("/api/v1/tasks", {"title": "A task", **fields})


def change(host, task, **fields):
    return host.http.patch(f"/api/v1/tasks/{task['id']}", json=fields)


def status(host, task):
    return host.get(f"/api/v1/tasks/{task['id']}")["status"]


def test_a_task_follows_its_run_and_frees_what_it_blocked_once_it_lands(host):
    first = add(host, verify="make check", base="develop")
    second = add(host, blocked_by=[first["id"].lower()])
    assert [ticket.get("holdReason") for ticket in host.get("/api/tickets")] == [None, f"Waiting on {first['id']}"]
    worker = Puppet(host, slots=2)
    lease = worker.take()
    assert worker.dispatch["repo"]["verify"] == ["make check"]
    assert worker.dispatch["repo"]["defaultBranch"] == "develop"
    worker.send(frame(lease, "run-patch", seq=1, patch={"status": "running"}))
    worker.watermark(lease)
    assert status(host, first) == "in_progress"
    worker.complete(lease, 2, result={"branch": "b", "commit": COMMIT})
    assert status(host, first) == "in_review"
    assert len(host.get("/api/runs")) == 1

    worker = Puppet(host, worker.auth, features=["proof", "repo-query"])
    query = worker.until("repo-query")
    worker.send(
        {"type": "repo-query-result", "requestId": query["requestId"], "baseCommit": COMMIT, "merged": query["commits"]}
    )
    worker.take()
    assert worker.dispatch["run"]["ticket"]["id"] == second["id"]
    assert status(host, first) == "done"


def test_a_queued_run_takes_up_edits_and_is_cancelled_with_its_task(host):
    task = add(host)
    change(host, task, title="Better")
    assert host.run(task["run_id"])["ticket"]["title"] == "Better"
    assert change(host, task, status="in_review").status_code == 422
    assert change(host, task, status="cancelled").json()["status"] == "cancelled"
    assert host.run(task["run_id"])["status"] == "cancelled"
    assert change(host, task, status="todo").json()["run_id"] != task["run_id"]


def test_a_new_blocker_takes_a_task_out_of_the_queue_and_a_cycle_is_refused(host):
    first = add(host)
    second = add(host)
    assert change(host, second, blocked_by=[first["id"]]).json()["status"] == "todo"
    assert host.run(second["run_id"])["status"] == "cancelled"
    assert "waiting for itself" in change(host, first, blocked_by=[second["id"]]).json()["detail"]
    assert "no task T-NONE" in change(host, first, blocked_by=["T-NONE"]).json()["detail"]


def test_a_task_may_name_only_a_configured_repository(host):
    assert add(host, repo="WEB")["repo"] == "web"
    refused = host.http.post("/api/v1/tasks", json={"title": "x", "repo": "/etc"})
    assert refused.status_code == 400
    assert refused.json()["detail"] == "There is no repository '/etc'; choose one of web."


def test_pages_neither_skip_nor_repeat(host):
    ids = [add(host)["id"] for _ in range(5)]
    first = host.get("/api/v1/tasks?limit=3")
    add(host)
    second = host.get(f"/api/v1/tasks?limit=3&cursor={first['next_cursor']}")
    assert [task["id"] for task in first["items"] + second["items"]] == ids[::-1]
    assert first["has_more"] is True
    assert second["has_more"] is False


async def test_only_checks_given_on_the_task_must_pass_outright(home, autojump_clock):
    repo = {"remote": "ssh://git.test/web", "verify": "make test", "reports": "out/*.xml", "knownFailures": ["net"]}
    async with Rig(home, repos={"web": repo}).running() as rig:
        worker = await rig.worker(slots=2)
        await rig.task()
        await rig.task(verify="make one")
    usual, own = worker.frames("dispatch")
    assert not usual["mustPassOutright"]
    assert usual["repo"]["reports"] == ["out/*.xml"]
    assert usual["repo"]["knownFailures"] == ["net"]
    assert own["mustPassOutright"]
