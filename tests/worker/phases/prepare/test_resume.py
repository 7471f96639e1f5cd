"""A run that is cut off, and what is kept of it."""

import pytest
import trio

from brevi.protocol.settings.config import AgentConfig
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
    rig = Rig(tmp_path)
    sleep = unique_sleep()
    steps = [Shell("echo first-$((6*7)) | tee first"), Shell(sleep), Shell("cp first second"), Say("Done")]
    with ModelServer(steps) as server:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(rig.run, claude(server))
            await until(lambda: is_running(sleep) and has_saved(rig, sleep))
            nursery.cancel_scope.cancel()
        assert not is_running(sleep)
        session = rig.host.patched("agent_session_id")[0]
        spent = rig.host.patched("costs")[-1]
        assert "first" in list_files(rig.clone, rig.unbundle(*rig.bundles()))
        done = await rig.complete(claude(server))  # the host heard of no cost: the lease was gone
    assert "first-42" in server.requests[2].text
    assert "You were interrupted" in server.requests[2].text
    assert set(rig.host.patched("agent_session_id")) == {session}
    assert done.costs[:1] == spent
    assert len(done.costs) == 2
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
    assert "first" in list_files(rig.remote, BRANCH)
    assert len(done.costs) == 2


async def test_another_worker_starts_from_the_checkpoint_and_the_first_does_not_undo_its_work(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    await rig.interrupt("echo one > work; echo 'Do it well' > /out/summary.md", "verify")
    first = rig.executor
    result = rig.host.patched("result")[-1]

    rig.executor = rig.new_executor(tmp_path / "other-worker")
    await rig.interrupt("grep one work && echo two > work", "verify", run={"result": result})
    result = rig.host.patched("result")[-1]

    rig.executor = first
    done = await rig.complete("grep two work", run={"result": result})
    assert done.result.commit == result.commit
    assert done.result.summary == "Do it well"
    assert done.proof.status == "green"


async def test_a_tree_that_git_cannot_read_is_kept_and_does_not_block_a_retry(tmp_path):
    rig = Rig(tmp_path)
    assert "locked" in (await rig.run("touch work locked; chmod 0 locked")).error
    await rig.complete("touch new", attempt=2)
    await rig.executor.discard("run-T-ABC123")
    assert len(list(rig.workspace().glob("unpushed-*/work"))) == 1
    await rig.executor.discard("run-T-ABC123", is_delivered=True)
    assert not rig.workspace().exists()


async def test_a_run_whose_tree_was_cleared_before_it_was_collected_calls_the_agent_again(tmp_path):
    rig = Rig(tmp_path)
    await rig.run("touch locked; chmod 0 locked")
    await rig.executor.discard("run-T-ABC123")
    await rig.complete("touch new")
    assert "Going on from" in rig.host.console
    assert "new" in list_files(rig.remote, BRANCH)


async def test_a_damaged_journal_means_a_fresh_start(tmp_path):
    rig = Rig(tmp_path)
    await rig.interrupt("touch new", "checkpoint")
    (rig.workspace() / "journal.json").write_text('{"attempt": ')
    await rig.complete("touch new")
    assert BRANCH in list_branches(rig.remote)
