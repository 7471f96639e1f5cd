"""What is merged when a person asks, and each thing that stops it."""

import itertools
import re
from types import SimpleNamespace

import pytest
import trio

from brevi.integrations.oauth import Grant
from brevi.protocol.errors import ConflictError, ForbiddenError, InvalidError
from brevi.services.access.callers import Caller
from tests.doubles import memory_forge
from tests.doubles.memory_forge import MemoryConnector, MemoryForge
from tests.services.merging.rig import OPERATOR

BRANCHES = ("first", "second", "third")


async def three_changes(rig):
    return [await rig.change(branch) for branch in BRANCHES]


async def test_only_what_a_person_accepts_is_merged_and_only_once_they_ask(rig, world, autojump_clock):
    async with rig.running():
        first, second, third = await three_changes(rig)
        world.repo.add_status(world.repo.branches["first"], "lint", "failure")
        world.repo.add_status(world.repo.branches["second"], "lint", "pending")
        await rig.services.trains.fresh("web")
        await trio.sleep(300)
        pages = rig.services.train_pages
        assert [change.run for change in pages.page("web", OPERATOR).ready] == [first, second, third]
        assert [verdict.state for verdict in (await pages.ci("web")).verdicts.values()] == ["failed", "running", "none"]
        assert world.sent == []

        with pytest.raises(InvalidError, match="named twice"):
            rig.ask([first, first])
        rig.ask([first, third], "rebase")
        with pytest.raises(ConflictError, match="is being merged for the operator"):
            rig.ask([second])
        assert (await rig.outcome()).status == "merged"
        assert [change.run for change in pages.page("web", OPERATOR).ready] == [second]
        with pytest.raises(ConflictError, match="no open pull request"):
            rig.ask([first])
    assert world.sent == [(branch, world.repo.branches[branch], "rebase") for branch in ("first", "third")]
    assert world.unproven == []


def break_together(world):
    world.breaking = {"first", "third"}


def push_after_the_check(world):
    """Between brevi's last look at the base and its second merge."""
    world.repo.pulls[1].merge = lambda: (world.push("main", "a person's"), world.merge(world.repo.pulls[1]))


def push_while_the_forge_checks(world):
    """After the first merge has been checked."""
    pull = world.pull("second")

    class Watched(type(pull)):
        @property
        def state(self):
            if world.merged and "a person's" not in world.edits():
                world.push("main", "a person's")
            return super().state

    pull.__class__ = Watched


def after_the_first(act):
    def arrange(world):
        world.after_merge = lambda branch: branch == "first" and act(world)

    return arrange


@pytest.mark.parametrize(
    ("arrange", "merged", "words"),
    [
        (break_together, 0, "they fail the checks"),
        (lambda world: world.push("second", "unseen"), 0, "has moved to"),
        (after_the_first(lambda world: world.push("third", "unseen")), 1, "has moved to"),
        (after_the_first(lambda world: world.repo.branches.pop("third")), 1, "is gone"),
        (push_while_the_forge_checks, 1, "Something else has moved the base"),
        (push_after_the_check, 2, "does not have the proven tree"),
        (after_the_first(lambda world: world.pull("second").close()), 1, "Someone else has closed"),
        (after_the_first(lambda world: setattr(world.pull("second"), "base", "third")), 1, "not for the base"),
        (after_the_first(lambda world: setattr(world.pull("second"), "draft", True)), 1, "refused the request"),
        (after_the_first(lambda world: setattr(world.site, "is_down", True)), 1, "is down"),
    ],
)
async def test_it_stops_and_says_why_and_what_was_merged(rig, world, autojump_clock, arrange, merged, words):
    async with rig.running():
        rig.ask(await three_changes(rig))
        arrange(world)
        merging = await rig.outcome()
    assert merging.status == "stopped"
    assert words in merging.reason
    assert world.merged == [*BRANCHES[:merged]]
    assert [step.branch for step in merging.steps if step.is_merged] == world.merged


async def test_a_person_merges_through_their_own_account_while_they_have_the_role(
    rig, world, autojump_clock, monkeypatch
):
    used_tokens = []

    def own_forge(tokens):
        async def exchanged(rejected=None):
            used_tokens.append(await tokens())
            return world.site.token

        return MemoryForge(world.site, exchanged)

    registration = SimpleNamespace(token_url=f"{world.site.url}/token")
    provider = SimpleNamespace(title="Memory", issuer=world.site.url, registration=registration, forge=own_forge)
    monkeypatch.setattr(MemoryConnector, "identity_provider", lambda _self: provider)
    async with rig.running():
        await rig.configure(team={"url": "https://brevi.test"})
        run_ids = await three_changes(rig)
        person = rig.services.people.add("Ana", "member").person
        ana = Caller(person=person, session_id="a session")
        with pytest.raises(ForbiddenError, match="link it"):
            rig.ask(run_ids, caller=ana)
        rig.services.forge_tokens.keep(person.id, provider, Grant(access_token="ana's"), "https://brevi.test")
        with pytest.raises(ForbiddenError, match="no token may use"):
            rig.ask(run_ids, caller=Caller(person=person))
        rig.ask(run_ids, caller=ana)
        world.after_merge = lambda _branch: rig.nursery.cancel_scope.cancel()
        await rig.outcome()
    world.after_merge = lambda _branch: rig.services.people.set_role("Ana", "viewer")
    async with rig.running():
        merging = await rig.outcome()
    assert merging.reason == "Ana, who asked for it, may no longer merge."
    assert world.merged == ["first", "second"]
    assert used_tokens == ["ana's", "ana's"]


@pytest.mark.parametrize(("extra", "merged"), [((), ["below", "above"]), (("unseen",), ["below"])])
async def test_a_stacked_change_is_merged_where_it_was_moved_to_unless_that_changed_it(
    rig, world, autojump_clock, extra, merged
):
    async with rig.running():
        below = await rig.change("below")
        above = await rig.task(blocked_by=[rig.run(below).ticket.id], labels=["stack"])
        await rig.deliver(above, "above", world.push("above", "above", onto="below"))
        await rig.services.trains.fresh("web")
        assert rig.services.train_pages.page("web", OPERATOR).ready[1].stacked_on == below
        for run_ids in ([above], [above, below]):
            with pytest.raises(ConflictError, match="is stacked on"):
                rig.ask(run_ids)

        merging = rig.ask([below, above], "squash")
        await trio.sleep(60)
        assert world.merged == ["below"]
        assert "to be moved to the base" in merging.waits_for
        moved = world.push("above", "above", *extra, onto="main")
        world.repo.add_status(moved, "lint", "pending")
        await rig.deliver(above, "above", moved)
        await trio.sleep(60)
        assert world.merged == ["below"]
        world.repo.add_status(moved, "lint", "success")
        await rig.outcome()
    assert world.merged == merged
    assert world.unproven == []
    assert "changed when it was moved" in merging.reason if extra else world.sent[1] == ("above", moved, "squash")


async def test_a_plain_remote_gets_the_commands_for_its_train_and_for_a_proven_part(rig, world, autojump_clock):
    async with rig.running():
        await rig.configure(repos={"web": {"remote": "ssh://git.test/web"}})
        first, _, third = await three_changes(rig)
        await rig.services.trains.fresh("web")
        whole = rig.services.train_pages.page("web", OPERATOR).commands
        rig.ask([first, third])
        part = (await rig.outcome()).commands
    heads = world.repo.branches
    assert re.findall("[0-9a-f]{40}", whole) == [heads[name] for name in ("main", *BRANCHES)]
    assert re.findall("[0-9a-f]{40}", part) == [heads[name] for name in ("main", "first", "third")]
    assert world.sent == []


async def test_a_forge_that_is_slow_to_check_for_conflicts_is_waited_for(rig, world, autojump_clock, monkeypatch):
    status = memory_forge._status

    def is_checked():
        """Gitea says the same of a conflict, and of a check that takes long."""
        return not rig.services.mergings.last("web") or trio.current_time() > 600

    monkeypatch.setattr(memory_forge, "_status", lambda pull: status(pull) | {"mergeable": is_checked()})
    async with rig.running():
        run_id = await rig.change("first")
        merging = rig.ask([run_id])
        await trio.sleep(500)
        assert len(rig.run(run_id).attempts) == 1  # autopilot has not taken it for a conflict
        assert "Waiting for the forge" in merging.waits_for
        assert world.sent == []
        assert (await rig.outcome()).status == "merged"


async def test_each_change_of_a_stack_is_moved_once_and_no_other_proof_is_made_meanwhile(rig, world, autojump_clock):
    rig.moves = []
    branches = ["one", "two", "three", "four"]
    async with rig.running():
        await rig.change("left out")
        run_ids = [await rig.change(branches[0])]
        for below, branch in itertools.pairwise(branches):
            run_ids.append(await rig.task(blocked_by=[rig.run(run_ids[-1]).ticket.id], labels=["stack"]))
            await rig.deliver(run_ids[-1], branch, world.push(branch, branch, onto=below))
        await rig.configure(train={"quietSeconds": 10})
        world.site.latency = lambda: 10
        rig.ask(run_ids, "squash")
        merging = await rig.outcome()
        errands = [dispatch["errand"] for dispatch in rig.script.frames("dispatch") if "errand" in dispatch]
        assert world.merged == branches, merging.reason
        assert rig.moves == branches[1:]
        assert not any(errand.get("yields") for errand in errands)
        await trio.sleep(60)
        assert rig.services.trains.current("web").is_current
    assert world.unproven == []


async def test_nothing_is_merged_by_rebase_if_that_would_give_another_tree(rig, world, autojump_clock):
    async with rig.running():
        run_ids = await three_changes(rig)
        world.lost_by_rebase = {world.repo.branches["third"]}
        await rig.services.trains.fresh("web")
        rig.ask(run_ids, "rebase")
        assert "choose another method" in (await rig.outcome()).reason
        assert world.merged == []
        assert rig.script.frames("dispatch")[-1]["errand"]["merge"]["skipsChecks"]
        rig.ask(run_ids, "squash")
        assert (await rig.outcome()).status == "merged"


async def test_a_branch_that_is_behind_is_moved_only_once_and_a_wait_for_that_says_why(rig, world, autojump_clock):
    world.wants_fresh_branches = True
    async with rig.running():
        first, second, _ = await three_changes(rig)
        await rig.configure(agent={"anthropicApiKey": None})
        merging = rig.ask([first, second])
        await trio.sleep(30)
        assert rig.run(second).queue_reason in merging.waits_for
        await rig.configure(agent={"anthropicApiKey": "another-key"})
        await trio.sleep(30)
        await rig.deliver(second, "second", world.repo.branches["second"])  # as behind as it was
        assert "it is behind" in (await rig.outcome()).reason
        assert len(rig.run(second).attempts) == 2
    assert world.merged == ["first"]
