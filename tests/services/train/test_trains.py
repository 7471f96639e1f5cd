"""When the host proves a train, over hours of a mock clock."""

import pytest
import trio

from brevi.protocol.errors import ConflictError
from brevi.services.train import tries
from tests.services.pulls.rig import POLL
from tests.services.rig import HOUR
from tests.services.train.rig import QUIET, SUITE_SECONDS, TREE, TrainRig


@pytest.fixture
def repo(github):
    return github.add_repo("acme/web", {"app.py": "one\n"})


@pytest.fixture
def rig(tmp_path, repo):
    return TrainRig(tmp_path, repo)


async def test_it_starts_after_quiet_gives_way_to_a_ticket_and_repeats_nothing_after_a_restart(rig, autojump_clock):
    async with rig.running():
        told = []
        rig.trains.reactions.add(told.append)
        runs = [await rig.change(), await rig.change()]
        await trio.sleep(45)
        assert rig.tries == []
        await trio.sleep(45)
        assert rig.tries == [runs]

        late = await rig.task()
        await trio.sleep(2)
        assert [*rig.script.leases] == [late]
        await rig.push(late)
        await trio.sleep(QUIET + SUITE_SECONDS)
        train = rig.trains.current("web")
        assert train.is_current
        assert train.ready == [*runs, late]
        assert told[-1] == train
        assert rig.finished_tries == 1

    rig.tries.clear()
    async with rig.running():
        assert not rig.trains.current("web").is_current
        assert await rig.trains.fresh("web") == train
        await trio.sleep(2 * QUIET)
        assert rig.tries == []


async def test_a_moved_base_gets_the_train_then_each_change_alone_and_a_red_one_a_round(rig, autojump_clock, repo):
    async with rig.running():
        first_base = repo.branches["main"]
        sound, broken, other = [await rig.change() for _ in range(3)]
        await rig.trains.fresh("web")
        assert f"This proof is for the base at `{first_base[:12]}`" in repo.pulls[0].body
        await rig.switch(broken, False)

        base = repo.commit({"app.py": "two\n"})
        rig.breaks = [{broken}]
        rig.tries.clear()
        await trio.sleep(2 * POLL)
        assert not rig.trains.current("web").is_current
        await trio.sleep(QUIET + 8 * SUITE_SECONDS)
        train = rig.trains.current("web")
        assert train.is_current
        assert [(held.run, held.reason, held.clashes_with) for held in train.held] == [(broken, "red", [])]
        assert rig.tries[0] == [sound, broken, other]
        assert rig.tries[-2:] == [[sound, other], [other]]
        again = [rig.run(run_id).proof.again for run_id in (sound, broken, other)]
        assert [(each.base, each.status) for each in again] == [(base, "green"), (base, "red"), (base, "green")]
        assert "**Verified again**" in repo.pulls[0].body
        assert "**The checks fail** on merging" in repo.pulls[1].body

        await rig.switch(broken, True)
        assert "test\\_wheel" in (await rig.round_after(2 * POLL, broken))["feedback"]
        rig.breaks = []
        await rig.push(broken)
        assert (await rig.trains.fresh("web")).ready == [sound, broken, other]
        assert rig.run(broken).autopilot.rounds == 1


async def test_a_persons_push_counts_as_it_is_and_gets_no_round(rig, autojump_clock, repo):
    async with rig.running():
        run_id = await rig.change()
        head = repo.commit({"theirs": ""}, branch=rig.run(run_id).result.branch)
        assert (await rig.trains.fresh("web")).heads == {run_id: head}
        rig.breaks = [{run_id}]
        repo.commit({"theirs": "broken"}, branch=rig.run(run_id).result.branch)
        assert (await rig.trains.fresh("web")).ready == []
        assert rig.run(run_id).proof.again.status == "red"
        assert rig.run(run_id).need.tone != "good"
        assert not await rig.round_after(3 * POLL, run_id)


async def test_a_busy_base_gets_ever_fewer_tries_and_whoever_asks_gets_an_answer(rig, autojump_clock, repo):
    async def keep_moving():
        while True:
            await trio.sleep(SUITE_SECONDS + 20)
            repo.commit({"app.py": str(trio.current_time())})

    async with rig.running():
        runs = [await rig.change(), await rig.change()]
        rig.nursery.start_soon(keep_moving)
        await trio.sleep(HOUR / 2)
        assert 1 <= len(rig.tries) <= 2
        rig.breaks = [set(runs)]
        train = await rig.trains.fresh("web")
        assert train.ready == runs[:1]
        assert not train.is_current


async def test_a_failing_errand_is_a_problem_and_is_tried_ever_more_rarely(rig, autojump_clock):
    async with rig.running():
        await rig.change()
        rig.error = "setup"
        assert "Stopped by setup." in (await rig.trains.fresh("web")).problem
        await trio.sleep(HOUR / 2)
        assert 2 <= len(rig.tries) <= 4
        rig.error = None
        train = await rig.trains.fresh("web")
        assert train.is_current
        assert train.problem is None


async def test_an_exact_set_is_proven_once_and_the_train_can_be_turned_off(rig, autojump_clock, repo):
    async with rig.running():
        await rig.configure(train={"quietSeconds": HOUR})
        one, two, three = [await rig.change() for _ in range(3)]
        rig.breaks = [{one, two}]
        proof = await rig.trains.prove("web", [three, one])
        assert proof.base == repo.branches["main"]
        assert [(step.run, step.head, step.tree) for step in proof.steps] == [
            (run_id, rig.run(run_id).result.commit, TREE) for run_id in (three, one)
        ]
        assert await rig.trains.prove("web", [three, one]) == proof
        assert len(rig.tries) == 1
        assert "test_wheel" in (await rig.trains.prove("web", [one, two])).failure
        repo.pulls[2].close()
        await trio.sleep(2 * POLL)
        with pytest.raises(ConflictError, match="not a green change"):
            await rig.trains.prove("web", [three])

        await rig.configure(train={"quietSeconds": 60}, repos={"web": {"train": {"enabled": False}}})
        assert "turned off" in (await rig.trains.fresh("web")).problem
        await trio.sleep(3 * QUIET)
        assert len(rig.tries) == 2


async def test_only_the_newest_tries_are_kept(rig, autojump_clock, monkeypatch):
    monkeypatch.setattr(tries, "KEPT_TRIES", 2)
    async with rig.running():
        store = rig.services.store
        await rig.configure(train={"quietSeconds": HOUR})
        run_id = await rig.change()
        rig.error = "setup"
        for _ in range(5):
            problem = (await rig.trains.fresh("web")).problem
            for each in rig.script.dispatches:
                rig.services.history.file_tail(each)
            await store.caught_up()
        kept = {run_id, *[*rig.script.dispatches][-3:]}
        assert {folder.name for folder in (rig.home / "runs").iterdir()} == kept
        for sql in ("SELECT id FROM runs", "SELECT run_id FROM logs", "SELECT run_id FROM leases"):
            assert {found for (found,) in store.query(sql)} == kept
        assert store.query("SELECT rowid FROM run_words EXCEPT SELECT position FROM runs") == []
        assert any(each in problem for each in kept)
