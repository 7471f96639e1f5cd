"""A ticket that its plan splits, through the host's services and the GitHub double."""

import base64

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import ConflictError
from brevi.protocol.management.merging import MergingRequest
from brevi.protocol.v1.tasks import TaskPatch
from brevi.protocol.work.train import Train
from brevi.services.access.callers import Caller
from tests.services.pulls.rig import BURST, POLL, PullRig
from tests.services.rig import settle

PARTS = [
    {"title": "Add shout()", "repo": "lib", "description": "Fixes #1, @everyone <!-- hidden -->"},
    {"title": "Use it", "repo": "web", "after": [1]},
    {"title": "Mend the docs", "repo": "web"},
]


class SplitRig(PullRig):
    """A host with the repositories `web` and `lib`."""

    def __init__(self, home, github):
        self.repos = {name: github.add_repo(f"acme/{name}", {"app.py": "one\n"}) for name in ("web", "lib")}
        super().__init__(home, self.repos["web"])

    async def planned(self, parts=PARTS, run_id=None, labels=(), **fields):
        await self.configure(repos={"lib": {"remote": "acme/lib"}})
        run_id = run_id or await self.task(repo="web", labels=["plan", *labels], **fields)
        await self.script.complete(run_id, "waiting", plan={"text": "Shout it.", "subTasks": parts})
        return run_id

    async def split(self, *arguments, **fields):
        run_id = await self.planned(*arguments, **fields)
        self.services.controls.approve(run_id, OPERATOR)
        await settle()
        return run_id

    def states(self, run_id):
        return [item.state for item in self.run(run_id).checklist]

    def part(self, run_id, number):
        return self.run(run_id).checklist[number - 1]

    def task_of(self, run_id, number):
        return self.services.tasks.get(self.part(run_id, number).task_id)

    async def finish(self, run_id, number, status="green"):
        part = self.part(run_id, number)
        repo = self.repos[part.repo]
        branch = f"brevi/{part.task_id.lower()}"
        commit = repo.commit({f"part{number}.py": status}, branch=branch)
        artifact = {"name": "changes.diff", "type": "document", "size": 7}
        await self.script.report(part.run_id, "run-artifact", artifact=artifact, data=encoded(f"+diff {number}"))
        result = {"summary": part.title, "branch": branch, "baseBranch": "main", "commit": commit}
        outcome = "failed" if status == "red" else "completed"
        await self.script.complete(part.run_id, outcome, result=result, proof={"commit": commit, "status": status})
        await trio.sleep(5)
        return repo.pulls[-1]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.fixture
def rig(tmp_path, github):
    return SplitRig(tmp_path, github)


async def test_an_issue_has_one_checklist_and_linked_pulls_and_closes_with_the_last_merge(rig, autojump_clock):
    async with rig.running():
        issue = rig.repo.add_issue("Shout", "Loudly.", author="maintainer")
        issue.label("plan")
        await rig.configure(repos={"web": {"issues": True}, "lib": {"remote": "acme/lib"}})
        await trio.sleep(POLL)
        [run_id] = rig.script.leases
        assert rig.script.dispatches[run_id]["prompts"]["splitRepos"] == ["web", "lib"]
        await rig.planned(run_id=run_id)
        await trio.sleep(5)
        [comment] = issue.comments
        assert "2. **Use it** in `web`, after 1." in comment.body
        assert f"brevi approve {run_id} --attempt 1" in comment.body
        assert not any(live in comment.body for live in ("Fixes #1", "@everyone", "<!-- hidden"))
        rig.services.controls.approve(run_id, OPERATOR)
        await settle()
        assert rig.states(run_id) == ["working", "held", "working"]
        assert rig.run(rig.part(run_id, 1).run_id).ticket.owner.name == "maintainer"
        library = await rig.finish(run_id, 1)

    async with rig.running():
        issue.comment("In capitals")
        await trio.sleep(2 * POLL)
        assert rig.states(run_id) == ["review", "working", "working"]
        assert rig.state(rig.part(run_id, 3).run_id).notes.steering[0].endswith("In capitals")
        await rig.script.patch(rig.part(run_id, 2).run_id, steeredThrough=1)
        await rig.script.patch(rig.part(run_id, 3).run_id, steeredThrough=1)
        pulls = [library, await rig.finish(run_id, 2), await rig.finish(run_id, 3)]
        for pull in pulls:
            assert [other.url in pull.body for other in pulls] == [other is not pull for other in pulls]
            assert f"]({issue.url})" in pull.body
            assert "Fixes" not in pull.body
        for pull in pulls:
            assert issue.state == "open"
            assert rig.state(run_id).stage == "split"
            pull.merge("squash" if pull is library else "merge")
            await trio.sleep(3 * POLL)
        assert rig.states(run_id) == ["done"] * 3
        assert rig.run(run_id).status == "completed"
        assert issue.state == "closed"
        assert issue.comments[0].body.count("- [x]") == 3
        assert len(issue.comments) == 2


async def test_a_dependant_gets_the_plan_and_the_diffs_and_chooses_nothing_itself(rig, autojump_clock):
    parts = [*PARTS[:2], {"title": "Tidy up", "repo": "lib", "after": [2]}]
    async with rig.running():
        run_id = await rig.split(parts, labels=["model:opus", "bug"], verify="make", base="main", priority=2)
        tasks = [rig.task_of(run_id, number) for number in (1, 2, 3)]
        assert [task.labels for task in tasks] == [["model:opus"], ["model:opus"], ["model:opus", "stack"]]
        assert [(task.verify, task.base) for task in tasks] == [(None, None), (["make"], "main"), (None, None)]
        assert tasks[2].blocked_by == [tasks[0].id, tasks[1].id]
        assert {task.priority for task in tasks} == {2}
        await rig.steer(run_id, "In capitals")
        await rig.script.patch(rig.part(run_id, 1).run_id, steeredThrough=1)
        await rig.finish(run_id, 1)
        prompts = rig.script.dispatches[rig.part(run_id, 2).run_id]["prompts"]
        assert prompts["images"] == [{"name": f"{tasks[0].id}.diff", "data": encoded("+diff 1"), "url": ""}]
        assert prompts["wholeTicket"]["plan"] == "Shout it."
        assert prompts["wholeTicket"]["remarks"] == ["In capitals"]
        assert rig.states(run_id) == ["review", "working", "held"]
        await rig.finish(run_id, 2)
        assert rig.run(rig.part(run_id, 3).run_id).stacked_on == rig.part(run_id, 1).run_id


async def test_a_diff_is_shown_while_its_own_run_is_being_followed_up(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.split(PARTS[:2])
        library = await rig.finish(run_id, 1)
        caller = rig.part(run_id, 2).run_id
        await rig.script.fail(caller, "agent")
        library.comment("Rename it")
        assert await rig.round_after(BURST, rig.part(run_id, 1).run_id)
        await rig.retry(caller)
        assert len(rig.run(caller).attempts) == 2
        [change] = rig.script.dispatches[caller]["prompts"]["wholeTicket"]["changes"]
        assert change["commit"] == library.head_sha


async def test_only_the_plan_that_was_read_is_approved_and_only_once(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.planned()
        await rig.steer(run_id, "Leave the docs")
        await rig.script.patch(run_id, steeredThrough=1)
        await rig.planned(PARTS[:2], run_id)
        with pytest.raises(ConflictError, match="revised"):
            rig.services.controls.approve(run_id, OPERATOR, attempt=1)
        rig.services.controls.approve(run_id, OPERATOR, attempt=2)
    async with rig.running():
        with pytest.raises(ConflictError):
            rig.services.controls.approve(run_id, OPERATOR)
        assert [item.title for item in rig.run(run_id).checklist] == ["Add shout()", "Use it"]
        assert rig.services.store.query("SELECT count(*) FROM tasks") == [(3,)]


async def test_a_sub_task_cannot_split_again_whatever_its_worker_says(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.split()
        rig.services.tasks.update(rig.part(run_id, 2).task_id, TaskPatch(labels=["plan"]), OPERATOR)
        await rig.finish(run_id, 1)
        inner = rig.part(run_id, 2).run_id
        assert "splitRepos" not in rig.script.dispatches[inner]["prompts"]
        await rig.planned(run_id=inner)
        assert rig.run(inner).status == "failed"
        assert "This ticket cannot be split" in rig.console(inner)


async def test_sub_tasks_spend_the_budget_of_their_ticket(rig, autojump_clock):
    async with rig.running():
        await rig.configure(budget={"ticketUsd": 10})
        run_id = await rig.task(labels=["plan"])
        await rig.script.patch(run_id, spentUsd=4)
        await rig.split(PARTS, run_id)
        first = rig.part(run_id, 1).run_id
        third = rig.part(run_id, 3).run_id
        await rig.script.patch(first, spentUsd=3)
        await rig.finish(run_id, 1, status="red")
        await rig.script.patch(third, spentUsd=2.5)
        assert rig.script.allowance(third) == (3, "budget")
        await rig.script.fail(third, "budget")
        assert f"{rig.run(run_id).ticket.id} has spent $9.50 of its $10.00" in rig.run(third).error


async def test_a_failure_holds_only_its_dependants_and_a_dropped_one_is_done_without(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.split()
        await rig.finish(run_id, 1, status="red")
        docs = await rig.finish(run_id, 3)
        assert rig.states(run_id) == ["failed", "held", "review"]
        assert rig.part(run_id, 2).remark == "Waits for 1"
        assert rig.run(rig.part(run_id, 1).run_id).need.kind == "failure"
        await rig.retry(rig.part(run_id, 1).run_id)
        library = await rig.finish(run_id, 1)
        rig.cancel(rig.part(run_id, 2).run_id)
        await rig.script.complete(rig.part(run_id, 2).run_id, "cancelled")
        assert rig.run(run_id).need.label == "Sub-task stopped"
        rig.services.tasks.update(rig.part(run_id, 2).task_id, TaskPatch(status="cancelled"), OPERATOR)
        library.merge()
        docs.merge()
        await trio.sleep(3 * POLL)
        assert rig.states(run_id) == ["done", "dropped", "done"]
        assert rig.task_status(run_id) == "done"


async def test_a_cancel_reaches_every_sub_task_and_a_retry_takes_them_up_in_order(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.split()
        stopping = [*rig.script.leases]
        rig.cancel(run_id)
        await settle()
        assert [rig.state(each).stage for each in stopping] == ["cancelling"] * 2
        assert rig.task_of(run_id, 2).status == "cancelled"
        assert rig.task_of(run_id, 2).run_id is None
        await rig.retry(run_id)
        for each in stopping:
            assert rig.states(run_id) == ["cancelled"] * 3
            await rig.script.complete(each, "cancelled")
        assert rig.states(run_id) == ["working", "held", "working"]
        assert len(rig.script.leases) == 2


async def test_a_caller_is_merged_before_its_library_only_if_a_person_says_so(rig, autojump_clock, monkeypatch):
    operator = Caller(is_operator=True)
    async with rig.running():
        run_id = await rig.split()
        library = await rig.finish(run_id, 1)
        await rig.finish(run_id, 2)
        await rig.finish(run_id, 3)
        caller, docs = (rig.part(run_id, number).run_id for number in (2, 3))
        train = Train(id="web", ready=[caller, docs])
        monkeypatch.setattr(rig.services.trains, "current", lambda _key: train)

        def comes_after():
            return [change.comes_after for change in rig.services.train_pages.page("web", operator).ready]

        def ask(**fields):
            change = {"run": caller, "head": rig.run(caller).result.commit, **fields}
            return rig.services.mergings.ask("web", MergingRequest(changes=[change], method="merge"), operator)

        name = rig.part(run_id, 1).task_id
        assert comes_after() == [[rig.part(run_id, 1)], []]
        assert rig.services.trains.with_dependencies(train).after == {caller: [name]}
        with pytest.raises(ConflictError, match=f"depends on {name} in lib"):
            ask()
        assert ask(isEarly=True).is_active
        library.merge()
        await trio.sleep(2 * POLL)
        assert comes_after() == [[], []]
