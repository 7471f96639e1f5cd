"""Several candidates in one lease: one is delivered, and whatever interrupts them loses nothing."""

import trio

from brevi.protocol.worker.dispatch import RunConfig, Steering
from tests.doubles.model_server import ModelServer, Say
from tests.repos import git, list_branches, list_files, push_commit, read_file
from tests.worker.phases.rig import BRANCH, KEY, Rig, agent_on, call_model, recipe
from tests.worker.sandbox.bench import is_running, unique_sleep, until

CHECKED = recipe(verify="test ! -f bad")


def race(*scripts):
    """The agent and the options for a race in which each candidate runs its own script."""
    cases = " ".join(f"{number}) {script};;" for number, script in enumerate(scripts, 1))
    return f"case $BREVI_CANDIDATE in {cases} *) touch afterwards;; esac", {"race": ["exec"] * len(scripts)}


def standings(done):
    return [(one.status, one.won) for one in done.result.race]


def tree_of(rig, number):
    return rig.workspace() / f"race/{number}/agent/tree"


async def test_only_the_winner_is_pushed_and_it_is_not_verified_twice(tmp_path):
    rig = Rig(tmp_path, CHECKED)
    summary = "echo 'Make it short' > /out/summary.md"
    agent, options = race("seq 3 > long", "exit 1", f"seq 2 > short; {summary}", "true", f"echo {KEY} > key")
    done = await rig.complete(agent, repo={"setup_secrets": {"KEY": KEY}}, **options)
    assert standings(done) == [("green", False), ("failed", False), ("green", True), *[("failed", False)] * 2]
    assert git(rig.remote, "log", "--format=%s", "--name-only", f"main..{BRANCH}").split("\n\n") == [
        "Make it short",
        "short",
    ]
    assert rig.host.phases == ["prepare", "implement", "verify", "checkpoint", "deliver"]
    assert rig.host.patched("proof") == [done.proof]
    assert done.proof.commit == rig.head()
    assert b"+++ b/long" in rig.host.artifacts[done.result.race[0].diff]
    assert KEY.encode() not in rig.host.artifacts["candidate-5.diff"]
    assert rig.bundles() == []
    assert not (rig.workspace() / "race").exists()
    assert (rig.workspace() / "agent/tree/short").exists()


async def test_a_candidate_gets_its_rounds_and_if_all_stay_red_the_smallest_is_pushed(tmp_path):
    rig = Rig(tmp_path, CHECKED)
    agent, options = race("touch bad", "seq 9 > new; test -f bad && rm bad || touch bad")
    assert standings(await rig.complete(agent, **options)) == [("red", False), ("green", True)]

    agent, options = race("seq 9 > bad", "echo 1 > bad")
    done = await rig.run(agent, key="T-2", **options)
    assert done.error_code == "red"
    assert standings(done) == [("red", False), ("red", True)]
    assert read_file(rig.remote, done.result.branch, "bad") == "1"


async def test_with_no_usable_change_the_run_fails_and_keeps_what_there_is(tmp_path):
    rig = Rig(tmp_path)
    agent, options = race("true", "touch half; exit 1")
    done = await rig.run(agent, **options)
    assert done.error_code == "no-changes"
    assert list_branches(rig.remote) == ["main"]
    [bundle] = rig.bundles()
    assert "half" in list_files(rig.clone, rig.unbundle(bundle))


async def test_work_on_the_branch_is_carried_on_by_one_agent(tmp_path):
    rig = Rig(tmp_path)
    agent, options = race("touch one", "seq 2 > two")
    await rig.complete(agent, **options)
    await rig.complete(agent, attempt=2, **options)
    assert git(rig.remote, "diff", "--name-only", "main", BRANCH).split() == ["afterwards", "one"]


async def test_a_push_by_someone_else_meanwhile_is_merged_and_verified(tmp_path):
    rig = Rig(tmp_path, CHECKED)

    def push():
        git(rig.remote, "branch", BRANCH, "main")
        push_commit(rig.clone, BRANCH, {"theirs": ""})

    agent, options = race("touch one", "seq 2 > two")
    done = await rig.complete(agent, at={"implement": push}, **options)
    assert {"one", "theirs"} <= set(list_files(rig.remote, done.proof.commit))


async def test_an_interrupted_race_stops_everyone_keeps_their_work_and_goes_on(tmp_path):
    rig = Rig(tmp_path, CHECKED)
    sleep = unique_sleep()
    agent, options = race("echo turn >> one", f"test -f two || {{ seq 5 > two; {sleep}; }}")
    with trio.CancelScope() as lease:
        async with rig.running(agent, **options):
            await until(lambda: is_running(sleep) and "Candidate 1: All checks passed" in rig.host.console)
            lease.cancel()
    await until(lambda: not is_running(sleep))
    assert len(rig.bundles()) == 2
    assert list_branches(rig.remote) == ["main"]
    done = await rig.complete(agent, **options)
    assert standings(done) == [("green", True), ("green", False)]
    assert read_file(rig.remote, BRANCH, "one") == "turn"
    assert not list(rig.workspace().glob("unpushed-*"))


async def test_retention_keeps_the_work_of_a_race_that_never_ended(tmp_path):
    rig = Rig(tmp_path)
    sleep = unique_sleep()
    agent, options = race(f"touch one; {sleep}", f"touch two; {sleep}")
    with trio.CancelScope() as lease:
        async with rig.running(agent, **options):
            await until(lambda: (tree_of(rig, 1) / "one").exists() and (tree_of(rig, 2) / "two").exists())
            lease.cancel()
    await rig.executor.discard("run-T-ABC123")
    kept = [list_files(rig.clone, rig.unbundle(path.read_bytes())) for path in rig.workspace().glob("unpushed-*")]
    assert sorted(kept) == [["README.md", "one"], ["README.md", "two"]]
    assert not (rig.workspace() / "race").exists()


async def test_steering_reaches_every_candidate_even_one_that_was_done(tmp_path):
    rig = Rig(tmp_path, CHECKED)
    obey = "! grep -q 'Make it blue' || echo blue > colour"
    agent, options = race(f"touch one; {obey}", f"seq 5 > two; until test -f go; do sleep 0.02; done; {obey}")
    async with rig.running(agent, **options):
        await until(lambda: "Candidate 1: All checks passed" in rig.host.console and (tree_of(rig, 2) / "two").exists())
        rig.controls.inbox.offer(Steering(number=1, text="Make it blue"))
        (tree_of(rig, 2) / "go").touch()
    assert read_file(rig.remote, BRANCH, "colour") == "blue"
    assert b"+blue" in rig.host.artifacts["candidate-2.diff"]
    assert rig.host.patched("steered_through") == [1]


async def test_the_candidates_share_one_allowance_and_the_furthest_is_pushed_and_goes_on(tmp_path):
    rig = Rig(tmp_path, CHECKED)
    loop = f"while {call_model('unpriced')}; do :; done; exit 1"
    script, options = race(f"touch one; {loop}", f"seq 5 > two; {loop}")
    with ModelServer([Say("Hello")] * 100) as server:
        agent = agent_on(server, "exec", args=[script])
        done = await rig.run(agent, lease={"allowance_usd": 0.01, "allowance_ends": "budget"}, **options)
        each = rig.controls.allowance.spent_usd / len(server.requests)
        assert 0.01 <= rig.controls.allowance.spent_usd < 0.01 + 2 * each
        assert done.error_code == "budget"
        assert standings(done) == [("unfinished", False), ("unfinished", True)]
        assert {entry.label for entry in done.costs} <= {"candidate 1: implement", "candidate 2: implement"}
        assert sum(entry.output_tokens for entry in done.costs) == 7 * len(server.requests)
        assert done.result.commit == rig.head()
        await rig.complete(agent, attempt=2)
    assert git(rig.remote, "diff", "--name-only", "main", BRANCH).split() == ["afterwards", "two"]


async def test_a_renewed_credential_reaches_a_rival(tmp_path):
    rig = Rig(tmp_path)
    await rig.complete("touch new")
    rival = rig.controls.agent("codex")
    rig.controls.renew(RunConfig(agent={"codex_api_key": "renewed"}))
    assert rival.command == "codex"
    assert rival.args == []
    assert rival.codex_api_key == "renewed"
