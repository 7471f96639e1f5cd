"""A retry has the ticket as it now reads."""

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.v1.tasks import TaskPatch
from brevi.rules.lifecycle.state import RunNotes
from brevi.services.tickets.retries import TRACKER_PATIENCE_SECONDS
from tests.doubles.github import GithubDouble
from tests.doubles.linear import LinearDouble
from tests.harness import Host
from tests.services.rig import Rig
from tests.sockets import Puppet

EXEC = {"command": "exec", "args": ["true"]}


def fail_and_retry(host, worker, lease):
    """The next lease of the run."""
    worker.complete(lease, outcome="failed", errorCode="agent", error="It gave up.")
    host.finished(lease["runId"])
    host.post(f"/api/runs/{lease['runId']}/retry", {})
    return worker.take()


async def test_a_task_is_retried_with_its_edits(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        await worker.fail(run_id, "no-changes")
        edit = TaskPatch(title="Do it so", description="In blue.", labels=["model:small"], verify=["make check"])
        rig.services.tasks.update(rig.run(run_id).ticket.id, edit, OPERATOR)
        await rig.retry(run_id)
        dispatch = worker.dispatches[run_id]
        assert dispatch["run"]["ticket"]["title"] == "Do it so"
        assert dispatch["run"]["ticket"]["description"] == "In blue."
        assert dispatch["config"]["agent"]["model"] == "small"
        assert dispatch["repo"]["verify"] == ["make check"]


async def test_the_next_worker_gets_the_unpushed_work_until_that_is_pushed(home, autojump_clock):
    handover = {"attempt": 1, "assignment": "digest", "base": "a" * 40, "head": "b" * 40, "bundle": "work.bundle"}
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        artifact = {"name": "work.bundle", "type": "other", "size": 3}
        await worker.report(run_id, "run-artifact", artifact=artifact, data="QUJD")
        await worker.patch(run_id, handover=handover)
        await worker.fail(run_id, "agent")
        await worker.hang_up()
    async with Rig(home).running() as rig:
        other = await rig.worker()
        await rig.retry(run_id)
        assert other.dispatches[run_id]["handover"].items() >= handover.items()
        assert other.dispatches[run_id]["handoverBundle"] == "QUJD"
        await other.patch(run_id, result={"branch": "brevi/t", "commit": "c" * 40})
        assert rig.state(run_id).notes.handover is None


async def test_a_tracker_that_hangs_holds_a_retry_up_only_briefly(home, autojump_clock, monkeypatch):
    class Hanging:
        async def read(self, _ticket_id):
            await trio.sleep_forever()

    async with Rig(home).running() as rig:
        services = rig.services
        worker = await rig.worker()
        model = rig.state(await rig.task())
        await worker.complete(model.id)
        ticket = model.run.ticket.replace(id="outside", source="linear")
        run_id = services.runs.create(ticket, RunNotes(), OPERATOR).id
        await trio.sleep(1)
        await worker.fail(run_id, "agent")
        monkeypatch.setattr(services.accounts, "is_watched", lambda _source: True)
        monkeypatch.setattr(services.accounts, "tracker", lambda _source: Hanging())
        with trio.fail_after(TRACKER_PATIENCE_SECONDS + 1):
            await rig.retry(run_id)
        assert run_id in worker.leases
        assert "keeps the ticket as it read before" in rig.console(run_id)


def test_a_linear_ticket_is_read_again_unless_linear_is_down(home):
    with LinearDouble() as linear:
        issue = linear.add_issue("First", labels=["brevi", "web"])
        config = {"linear": linear.settings, "repos": {"web": {"remote": "ssh://git.test/web"}}, "agent": EXEC}
        with Host(home, config, local_worker=False) as host:
            worker = Puppet(host)
            lease = worker.take()
            linear.edit(issue, title="Second")
            lease = fail_and_retry(host, worker, lease)
            assert worker.dispatch["run"]["ticket"]["title"] == "Second"
            assert worker.dispatch["run"]["ticket"]["repo"] == "web"

            linear.edit(issue, title="Third")
            linear.rate_limit_next(10, retry_after=600)
            fail_and_retry(host, worker, lease)
            assert worker.dispatch["run"]["ticket"]["title"] == "Second"


@pytest.mark.parametrize(("labeller", "expected"), [(None, "First"), ("visitor", "First"), ("maintainer", "Second")])
def test_a_github_issues_edit_counts_once_a_trusted_person_has_labelled_it(home, labeller, expected):
    with GithubDouble() as github:
        issue = github.add_repo("acme/web").add_issue("First", "First")
        repos = {"web": {"remote": "acme/web", "issues": True}}
        config = {"github": github.settings, "repos": repos, "agent": EXEC, "pollIntervalSeconds": 3000}
        with Host(home, config, local_worker=False) as host:
            worker = Puppet(host)
            lease = worker.take()
            issue.edit(title="Second", body="Second")
            github.advance(2)
            if labeller:
                issue.label(by=labeller)
            fail_and_retry(host, worker, lease)
            assert worker.dispatch["run"]["ticket"]["title"] == expected
            assert worker.dispatch["run"]["ticket"]["description"] == expected
