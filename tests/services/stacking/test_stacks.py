"""Where the host says that each run belongs, and when it moves one."""

from contextlib import asynccontextmanager

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.v1.tasks import NewTask, TaskPatch
from brevi.protocol.work.runs import Reproof
from brevi.protocol.work.train import HeldChange, Train
from brevi.rules.lifecycle.events import ProvenAgain
from tests.services.pulls.rig import POLL, PullRig
from tests.services.rig import Rig, settle

FEATURES = ("proof", "stacks")
BASE = "b" * 40


class StackRig(PullRig):
    """Its worker can stack, and says of the remote what `merged` and `deleted` hold."""

    def __init__(self, home, repo, *, is_plain=False):
        super().__init__(home, repo)
        self.merged = []
        self.deleted = []
        if is_plain:
            Rig.__init__(self, home)

    @asynccontextmanager
    async def running(self):
        async with Rig.running(self):
            self.script = await self.worker(self.script and self.script.auth, slots=5, features=FEATURES)
            self.nursery.start_soon(self._answer_queries)
            yield self

    async def _answer_queries(self):
        answered = 0
        while True:
            await trio.sleep(1)
            for query in self.script.frames("repo-query")[answered:]:
                answered += 1
                heads = {name: head for name, head in self.repo.branches.items() if name not in self.deleted}
                answer = {"requestId": query["requestId"], "baseCommit": BASE, "merged": self.merged, "heads": heads}
                await self.script.send({"type": "repo-query-result", **answer})

    async def blocked(self, *run_ids, labels=("stack",)):
        """The id of a new task that these runs' tasks block."""
        blockers = [self.run(run_id).ticket.id for run_id in run_ids]
        task = self.services.tasks.create(NewTask(title="Go on", labels=[*labels], blocked_by=blockers), OPERATOR)
        await settle()
        return task.id

    def run_of(self, task_id):
        return self.services.tasks.get(task_id).run_id

    def hold_of(self, task_id):
        return self.services.tasks.ticket(self.services.tasks.get(task_id)).hold_reason

    async def green(self, *blockers):
        run_id = self.run_of(await self.blocked(*blockers))
        await self.push(run_id)
        return run_id

    async def push(self, run_id, **options):
        """Deliver a commit that conflicts with no other."""
        self.repo.commit({self.script.leases[run_id]["id"]: ""}, branch=self.branch(run_id))
        await self.deliver(run_id, pushes=False, **options)

    def pull_of(self, run_id):
        return next(pull for pull in self.repo.pulls if pull.url == self.run(run_id).pr_url)

    def at_work(self):
        """Each run that the worker has, with the branch that it was told to build on."""
        places = {run_id: self.script.dispatches[run_id]["run"].get("stacking", {}) for run_id in self.script.leases}
        return {run_id: place.get("parent", {}).get("branch") for run_id, place in places.items()}

    def branch(self, run_id):
        return f"brevi/{self.run(run_id).ticket.identifier.lower()}"

    async def clash(self, ready, held, reason="conflict", others=None):
        """Tell of a train that holds each of `held` for a clash with `others`, or else with all of `ready`."""
        others = ready if others is None else others
        changes = [HeldChange(run=run, reason=reason, clashes_with=others, detail="It fails `sum`.") for run in held]
        self.services.trains.reactions.tell(Train(id="web", ready=ready, held=changes, is_current=True))
        await trio.sleep(POLL)

    async def fail_on_the_base(self, run_id, status, head=None):
        """Tell of a proof of the run alone on a moved base, and of the train that holds it for that."""
        head = head or self.run(run_id).result.commit
        again = Reproof(base=BASE, head=head, status=status, proven_at=self.run(run_id).created_at)
        self.services.runs.apply(run_id, ProvenAgain(again), OPERATOR)
        await self.clash([], [run_id], "conflict" if status == "conflict" else "red")


@pytest.fixture
def repo(github):
    return github.add_repo("acme/web", {"app.py": "one\n"})


@pytest.fixture
def rig(tmp_path, repo):
    return StackRig(tmp_path, repo)


async def test_a_chain_starts_on_green_blockers_and_moves_down_once_for_each_merge(rig, autojump_clock):
    async with rig.running():
        first = await rig.task()
        task = await rig.blocked(first)
        unlabelled = await rig.blocked(first, labels=())
        assert rig.run_of(task) is None
        await rig.push(first)
        second = rig.run_of(task)
        assert rig.at_work() == {second: rig.branch(first)}
        assert rig.run_of(unlabelled) is None
        parent_head = rig.run(first).result.commit
        await rig.script.patch(second, baseCommit=parent_head)
        await rig.push(second)
        third = await rig.green(first, second)
        assert [rig.run(run_id).stacked_on for run_id in (first, second, third)] == [None, first, second]
        body = rig.pull_of(second).body
        assert f"Stacked on {rig.run(first).pr_url}" in body
        assert f"/acme/web/compare/{parent_head}...{rig.run(second).result.commit}" in body
        rig.services.tasks.update(unlabelled, TaskPatch(status="cancelled"), OPERATOR)
        first_pull = rig.pull_of(first)

    first_pull.merge("squash")  # while the host is down
    async with rig.running():
        await trio.sleep(2 * POLL)
        assert rig.at_work() == {second: None}
        assert rig.script.dispatches[second]["run"]["stacking"]["bases"] == [parent_head]
        assert rig.script.dispatches[second]["followUp"]["feedback"] == ""
        await rig.push(second)
        assert "Stacked on" not in rig.pull_of(second).body
        assert rig.at_work() == {third: rig.branch(second)}
        await rig.push(third)
        await trio.sleep(10 * POLL)
        assert rig.at_work() == {}
        assert rig.run(third).autopilot is None, "a move is no round of autopilot's"


async def test_it_follows_a_persons_commit_and_goes_onto_the_grandparent_when_its_parent_is_closed(rig, autojump_clock):
    async with rig.running():
        first = await rig.green()
        second = await rig.green(first)
        third = await rig.green(second)
        rig.repo.commit({"theirs": ""}, branch=rig.branch(second))
        await trio.sleep(3 * POLL)
        assert rig.at_work() == {third: rig.branch(second)}
        rig.pull_of(second).close()  # while it is on its way
        await trio.sleep(3 * POLL)
        await rig.push(third)
        assert rig.at_work() == {third: rig.branch(first)}
        await rig.push(third)
        rig.services.tasks.update(rig.run(first).ticket.id, TaskPatch(status="cancelled"), OPERATOR)
        await trio.sleep(1)
        assert rig.at_work() == {third: None}
        await rig.push(third, status="red")
        await trio.sleep(10 * POLL)
        assert rig.at_work() == {}, "a move that fails is not tried again"


async def test_several_blockers_wait_until_one_branch_has_them_all_and_the_setting_is_as_the_label(rig, autojump_clock):
    async with rig.running():
        one = await rig.green()
        other = await rig.green()
        task = await rig.blocked(one, other, labels=())
        await rig.configure(repos={"web": {"stack": True}})
        assert "It can stack on only one branch" in rig.hold_of(task)
        rig.pull_of(one).merge()
        await trio.sleep(2 * POLL)
        assert rig.at_work() == {rig.run_of(task): rig.branch(other)}


async def test_an_unstarted_task_waits_again_once_its_blocker_is_closed_and_no_old_worker_takes_it(rig, autojump_clock):
    async with rig.running():
        first = await rig.green()
        await rig.script.hang_up()
        old = await rig.worker()
        task = await rig.blocked(first)
        assert "too old" in rig.run(rig.run_of(task)).queue_reason
        rig.pull_of(first).close()
        await trio.sleep(2 * POLL)
        assert rig.services.runs.of_ticket(task) is None
        assert rig.hold_of(task) == f"Waiting on {rig.run(first).ticket.id}"
        assert old.dispatches == {}


@pytest.mark.parametrize("ending", ["merged", "deleted"])
async def test_on_a_plain_remote_the_branch_itself_says_how_the_parent_ended(tmp_path, repo, autojump_clock, ending):
    async with StackRig(tmp_path, repo, is_plain=True).running() as rig:
        first = await rig.green()
        second = rig.run_of(await rig.blocked(first))
        await rig.script.patch(second, baseCommit=rig.run(first).result.commit)
        await rig.push(second)
        await trio.sleep(3 * POLL)
        assert rig.at_work() == {}
        getattr(rig, ending).append(rig.run(first).result.commit if ending == "merged" else rig.branch(first))
        await trio.sleep(3 * POLL)
        assert rig.at_work() == {second: None}
        assert rig.script.dispatches[second]["handover"]["isFinished"], "so no agent is needed"
        assert ("is merged" if ending == "merged" else "was closed") in rig.console(second)


@pytest.mark.parametrize("is_plain", [False, True])
async def test_clashes_are_stacked_one_after_another_and_each_gets_one_round(tmp_path, repo, autojump_clock, is_plain):
    async with StackRig(tmp_path, repo, is_plain=is_plain).running() as rig:
        first, second, third = [await rig.green() for _ in range(3)]
        await rig.clash([first], [second, third], "red")
        assert rig.at_work() == {second: rig.branch(first)}
        dispatch = rig.script.dispatches[second]
        assert is_plain or "It fails `sum`. Make them work together." in dispatch["followUp"]["feedback"]
        assert dispatch["prompts"]["steering"] == []
        await rig.push(second)
        await rig.clash([first, second], [third], others=[first])
        assert rig.at_work() == {third: rig.branch(second)}
        await rig.push(third)
        assert is_plain or rig.run(third).autopilot.rounds == 1

        await rig.clash([first, second], [third])
        await rig.clash([second, third], [first])
        await trio.sleep(10 * POLL)
        assert rig.at_work() == {}
        assert rig.console(third).count("it has been stacked on") == 1
        assert rig.console(first).count("is itself stacked on this change") == 1


@pytest.mark.parametrize("status", ["red", "conflict"])
async def test_a_plain_branch_that_the_base_breaks_gets_a_round_for_each_head(tmp_path, repo, autojump_clock, status):
    async with StackRig(tmp_path, repo, is_plain=True).running() as rig:
        await rig.configure(autopilot={"maxRounds": 2})
        run_id = await rig.green()
        await rig.fail_on_the_base(run_id, "red-base")
        await rig.fail_on_the_base(run_id, status, head="a" * 40)  # a person's
        assert rig.at_work() == {}

        await rig.fail_on_the_base(run_id, status)
        assert rig.at_work() == {run_id: None}
        await rig.push(run_id)
        await rig.fail_on_the_base(run_id, status)
        await rig.deliver(run_id, pushes=False)
        await rig.fail_on_the_base(run_id, status)
        assert "a round for that changed nothing" in rig.console(run_id)

        await rig.configure(autopilot={"maxRounds": 3})
        await trio.sleep(POLL)
        assert rig.at_work() == {}


# A pull request's conflict with the base is not here: its forge reports that, and the watch on it starts the round.
@pytest.mark.parametrize(("is_plain", "reason"), [(False, "red"), (True, "red"), (True, "conflict")])
async def test_a_stacked_change_that_the_base_breaks_gets_a_round_where_it_is(
    tmp_path, repo, autojump_clock, is_plain, reason
):
    async with StackRig(tmp_path, repo, is_plain=is_plain).running() as rig:
        await rig.configure(autopilot={"maxRounds": 1})
        first = await rig.green()
        second = await rig.green(first)
        await rig.clash([], [first, second], "red")  # the base itself is red
        assert rig.at_work() == {}

        others = [first] if reason == "red" else []  # the checks only ever run on it with its parent
        await rig.clash([first], [second], reason, others)
        assert rig.at_work() == {second: rig.branch(first)}
        assert is_plain or "It fails `sum`." in rig.script.dispatches[second]["followUp"]["feedback"]
        await rig.push(second)
        await rig.clash([first], [second], reason, others)
        assert rig.at_work() == {}
        assert "all the rounds that autopilot.maxRounds allows" in rig.console(second)


async def test_no_round_for_a_clash_where_autopilot_is_off_or_has_no_money_or_rounds_left(rig, autojump_clock):
    async with rig.running():
        first = await rig.green()
        second = await rig.task()
        await rig.push(second, usd=3)
        await rig.switch(second, False)
        await rig.clash([first], [second])
        await rig.configure(autopilot={"conflicts": False})
        await rig.switch(second, True)
        await rig.clash([first], [second])
        await rig.configure(autopilot={"conflicts": True, "maxRounds": 1}, budget={"ticketUsd": 2})
        await trio.sleep(POLL)
        assert rig.at_work() == {}
        assert "has spent its $2.00" in rig.console(second)

        await rig.configure(budget={"ticketUsd": 20})
        await trio.sleep(POLL)
        await rig.push(second)
        above = await rig.green(first)
        await rig.clash([first, above], [second])
        assert rig.at_work() == {}
        assert "all the rounds that autopilot.maxRounds allows" in rig.console(second)


async def test_a_move_that_is_taken_out_of_the_queue_leaves_the_run_where_it_was(rig, autojump_clock):
    """Otherwise it would pass for a change on the base, with its parent's commits in it."""
    async with rig.running():
        first, second, third = [await rig.green() for _ in range(3)]
        above = await rig.green(first)
        await rig.script.hang_up()
        await rig.clash([second], [third])
        rig.cancel(third)
        assert (rig.run(third).status, rig.run(third).stacked_on) == ("completed", None)

        rig.pull_of(first).close()
        await trio.sleep(2 * POLL)
        rig.cancel(above)
        assert (rig.run(above).status, rig.run(above).stacked_on) == ("completed", first)
        await trio.sleep(POLL)
        assert [rig.run(run_id).status for run_id in (above, third)] == ["queued", "completed"]
