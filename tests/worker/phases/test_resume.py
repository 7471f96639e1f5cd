"""A run that is cut off, and what is kept of it."""

import os
import time

import pytest
import trio

from brevi.protocol.config import AgentConfig
from tests.doubles.model_server import ModelServer, Refuse, Say, Shell
from tests.repos import git, list_branches, list_files, read_file
from tests.worker.phases.rig import BRANCH, Rig, recipe
from tests.worker.sandbox.bench import is_running, unique_sleep, until

COUNT_TURNS = "echo turn >> turns"


def claude(server):
    return AgentConfig(anthropic_api_key="sk-ant-api-test", anthropic_base_url=server.url)


def has_saved(rig, text):
    """Claude writes its transcript a moment after the event."""
    return any(text in path.read_text() for path in rig.workspace().glob("agent/home/.claude/projects/*/*.jsonl"))


@pytest.mark.parametrize("phase", ["prepare", "setup", "implement", "checkpoint", "verify", "deliver"])
async def test_a_run_cut_off_at_any_phase_goes_on_and_the_agent_works_once(tmp_path, phase):
    rig = Rig(tmp_path, recipe(setup="true", verify="true"))
    await rig.interrupt(COUNT_TURNS, phase)
    rig.executor = rig.new_executor()
    done = await rig.complete(COUNT_TURNS)
    assert read_file(rig.remote, BRANCH, "turns") == "turn"
    assert git(rig.remote, "rev-list", "--count", f"main..{BRANCH}") == "1"
    assert done.proof.commit == done.result.commit == rig.head()
    assert rig.host.patched("result")[-1].commit == rig.head()
    assert done.proof.checks[0].log in rig.host.artifacts
    assert not list(rig.workspace().glob("*.bundle"))


async def test_an_interrupted_agent_resumes_its_conversation_with_its_files(tmp_path):
    rig, sleep = Rig(tmp_path), unique_sleep()
    steps = [Shell("echo first-$((6*7)) | tee first"), Shell(sleep), Shell("cp first second"), Say("Done")]
    with ModelServer(steps) as server:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(rig.run, claude(server))
            await until(lambda: is_running(sleep) and has_saved(rig, sleep))
            nursery.cancel_scope.cancel()
        assert not is_running(sleep)
        session, spent = rig.host.patched("agent_session_id")[0], rig.host.patched("costs")[-1]
        assert "first" in list_files(rig.clone, rig.unbundle(*rig.bundles()))
        done = await rig.complete(claude(server))  # the host heard of no cost: the lease was gone
    assert "first-42" in server.requests[2].text
    assert "You were interrupted" in server.requests[2].text
    assert set(rig.host.patched("agent_session_id")) == {session}
    assert (done.costs[:1], len(done.costs)) == (spent, 2)
    assert read_file(rig.remote, BRANCH, "second") == "first-42"


async def test_live_figures_that_the_host_heard_are_replaced_by_the_last_ones(tmp_path):
    rig = Rig(tmp_path)
    with ModelServer([Shell("touch work"), Say("Done")]) as server:
        await rig.interrupt(claude(server), "checkpoint")
        done = await rig.complete(claude(server), run={"costs": rig.host.patched("costs")[0]})
    assert [(entry.output_tokens, entry.estimated) for entry in done.costs] == [(14, False)]


async def test_a_retry_after_an_empty_account_carries_on_the_conversation(tmp_path):
    rig = Rig(tmp_path)
    broke = Refuse(400, {"type": "invalid_request_error", "message": "Your credit balance is too low"})
    with ModelServer([Shell("echo first-$((6*7)) | tee first"), broke, Say("Done")]) as server:
        failed = await rig.run(claude(server))
        assert failed.error_code == "no-credit"
        server.advance()
        done = await rig.complete(claude(server), attempt=2, run={"costs": failed.costs})
    assert "first-42" in server.requests[-1].text
    assert ("first" in list_files(rig.remote, BRANCH), len(done.costs)) == (True, 2)


async def test_another_worker_starts_from_the_checkpoint_and_the_first_does_not_undo_its_work(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    await rig.interrupt("echo one > work; echo 'Do it well' > /out/summary.md", "verify")
    first, result = rig.executor, rig.host.patched("result")[-1]

    rig.executor = rig.new_executor(tmp_path / "other-worker")
    await rig.interrupt("grep one work && echo two > work", "verify", run={"result": result})
    result = rig.host.patched("result")[-1]

    rig.executor = first
    done = await rig.complete("grep two work", run={"result": result})
    assert (done.result.commit, done.result.summary, done.proof.status) == (result.commit, "Do it well", "green")


async def test_a_retry_starts_afresh_and_the_old_work_stays_in_its_bundle(tmp_path):
    rig = Rig(tmp_path)
    await rig.run("touch old; exit 1")
    await rig.complete("test ! -f old && touch new", attempt=2)
    [bundle] = rig.workspace().glob("*.bundle")
    assert "old" in list_files(rig.clone, rig.unbundle(bundle.read_bytes()))


async def test_a_tree_that_git_cannot_read_is_kept_and_does_not_block_a_retry(tmp_path):
    rig = Rig(tmp_path)
    assert "locked" in (await rig.run("touch work locked; chmod 0 locked")).error
    await rig.complete("touch new", attempt=2)
    await rig.executor.discard("run-T-ABC123")
    assert len(list(rig.workspace().glob("unpushed-*/work"))) == 1


async def test_a_damaged_journal_means_a_fresh_start(tmp_path):
    rig = Rig(tmp_path)
    await rig.interrupt("touch new", "checkpoint")
    (rig.workspace() / "journal.json").write_text('{"attempt": ')
    await rig.complete("touch new")
    assert BRANCH in list_branches(rig.remote)


def age(workspace, hours):
    then = time.time() - hours * 3600
    os.utime(workspace / "journal.json", (then, then))


def folders(path):
    return sorted(entry.name for entry in path.glob("[!.]*") if entry.is_dir())


async def test_a_finished_runs_disk_goes_after_the_retention_time(tmp_path):
    rig = Rig(tmp_path, retention_hours=2)
    for key, hours in {"old": 3, "new": 1}.items():
        await rig.complete("touch new; mkdir ~/locked; touch ~/locked/a; chmod 0 ~/locked", key=key)
        age(rig.workspace(key), hours)
    await rig.executor.sweep()
    assert folders(rig.home / "workspaces") == ["run-new"]
    await rig.executor.discard("run-new")
    assert [path.name for path in (rig.home / "workspaces").rglob("*")] == [".trash"]


async def test_over_the_disk_limit_the_oldest_goes_first(tmp_path):
    rig = Rig(tmp_path, max_disk_gib=6 / 1024)
    for key, hours in {"old": 2, "new": 1}.items():
        await rig.complete("touch new; head -c 4M /dev/urandom > ~/big", key=key)
        age(rig.workspace(key), hours)
    await rig.executor.sweep()
    assert (folders(rig.home / "workspaces"), len(folders(rig.home / "mirrors"))) == (["run-new"], 1)

    rig.settings.max_disk_gib = 1e-9
    await rig.executor.sweep()
    assert folders(rig.home / "workspaces") == folders(rig.home / "mirrors") == []


async def test_a_sweep_spares_a_running_run_and_bundles_what_a_killed_one_left(tmp_path):
    rig, sleep = Rig(tmp_path, retention_hours=0, max_disk_gib=1e-9), unique_sleep()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(rig.run, f"echo half > work; {sleep}")
        await until(lambda: is_running(sleep))
        await rig.executor.sweep()
        await rig.executor.discard("run-T-ABC123")
        assert (rig.workspace() / "agent/tree/work").exists()
        await trio.run_process(["cp", "-a", rig.home, tmp_path / "killed"])  # as kill -9 would leave it
        nursery.cancel_scope.cancel()

    rig.home = tmp_path / "killed"
    await rig.new_executor().sweep()
    [bundle] = rig.workspace().glob("*.bundle")
    assert folders(rig.workspace()) == []
    assert read_file(rig.clone, rig.unbundle(bundle.read_bytes()), "work") == "half"


async def test_the_background_task_clears_up_after_each_run(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"), retention_hours=0)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(rig.executor.serve)
        await rig.complete("touch new")
        with trio.fail_after(30):  # less than the time between sweeps
            await until(lambda: not rig.workspace().exists())
        nursery.cancel_scope.cancel()
