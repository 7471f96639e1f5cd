"""The host is killed at every moment of merging a train, and the next one goes on."""

import itertools

import pytest
import trio

from brevi.integrations.http import TryLaterError
from tests.doubles.memory_forge import MemoryForge
from tests.services.merging.rig import MergingRig, World


async def merge_with_a_kill(home, world, moment, *, meanwhile=lambda: None):
    """Returns the steps as the second host found them, and how it ended. None if the first lived to the end."""
    rig = MergingRig(home, world)
    rig.moves = []
    async with rig.running():
        first = await rig.change("first")
        second = await rig.change("second")
        rig.kill_at = rig.moments + moment
        rig.ask([second, first], "squash")
        await rig.outcome()
        rig.kill_at = None
        return None
    meanwhile()
    async with rig.running():
        merging = rig.services.mergings.last("web")
        return merging and await rig.outcome()


def homes(tmp_path):
    for moment in itertools.count(1):
        home = tmp_path / str(moment)
        home.mkdir()
        yield moment, home


async def test_nothing_is_merged_twice_out_of_order_or_unproven(tmp_path, autojump_clock):
    """The forge wants branches up to date, so one change is merged as it is, and the other is moved first."""
    merged_at_kills = set()
    for moment, home in homes(tmp_path):
        with World().in_place() as world:
            world.wants_fresh_branches = True
            at_kill = []
            merging = await merge_with_a_kill(home, world, moment, meanwhile=lambda: at_kill.append(len(world.merged)))  # noqa: B023
        assert world.unproven == [], moment
        if at_kill and merging is None:  # the request had not reached the disk, so nobody was told that it was taken
            assert world.sent == []
            continue
        expected = [(branch, world.repo.branches[branch], "squash") for branch in ("second", "first")]
        assert world.sent == expected, moment
        assert world.merged == ["second", "first"], moment
        if not at_kill:
            break
        assert merging.status == "merged", (moment, merging.reason)
        merged_at_kills.update(at_kill)
    assert merged_at_kills == {0, 1, 2}


@pytest.mark.parametrize("moved", ["main", "second"])
async def test_what_moves_while_no_host_is_there_stops_the_next(rig, world, autojump_clock, moved):
    async with rig.running():
        rig.ask([await rig.change("first"), await rig.change("second")])
        world.after_merge = lambda _branch: rig.nursery.cancel_scope.cancel()
        await rig.outcome()
    world.push(moved, "a person's")
    async with rig.running():
        merging = await rig.outcome()
    assert merging.status == "stopped"
    assert [step.is_merged for step in merging.steps] == [True, False]
    assert len(world.sent) == 1


async def test_a_merge_that_lands_after_its_request_was_given_up_is_not_sent_again(
    rig, world, autojump_clock, monkeypatch
):
    prompt_merge = MemoryForge.merge

    async def slow_merge(*arguments):
        async def land():
            await trio.sleep(20)
            await prompt_merge(*arguments)

        rig.nursery.start_soon(land)
        raise TryLaterError("It did not answer")

    async with rig.running():
        with monkeypatch.context() as patch:
            patch.setattr(MemoryForge, "merge", slow_merge)
            rig.ask([await rig.change("first"), await rig.change("second")])
            assert (await rig.outcome()).status == "merged"
        await trio.sleep(60)
    assert [branch for branch, *_ in world.sent] == ["first", "second"]


async def test_a_stop_outlives_the_host_and_the_merge_under_way_is_accounted_for(rig, world, autojump_clock):
    def lose_the_answer(_branch):
        world.site.lose_answer()
        world.site.is_down = True

    async with rig.running():
        merging = rig.ask([await rig.change("first"), await rig.change("second")])
        world.after_merge = lose_the_answer
        await trio.sleep(10)
        rig.services.mergings.stop("web", merging.by)
        await trio.sleep(10)
        assert merging.steps[0].state == "sent"
        assert merging.is_active
    world.site.is_down = False
    async with rig.running():
        merging = await rig.outcome()
    assert merging.reason == "It was stopped by the operator."
    assert [step.state for step in merging.steps] == ["checked", "waiting"]
    assert world.merged == ["first"]
