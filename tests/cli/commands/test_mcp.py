"""`brevi mcp` through the SDK's own client, with no host running beforehand."""

import json
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters

from brevi.cli.commands import mcp_tools
from tests import proofs
from tests.api.agents import CONFIG
from tests.cli.shell import Shell
from tests.harness import Host
from tests.isolation import PYTHON_BIN, ROOT
from tests.repos import git, make_repo, read_file, write_files
from tests.sockets import Puppet

AGENT = """case $(cat) in
    *'Take for ever'*) sleep 600;;
    *'Cut corners'*) rm test_old.py;;
    *'Add more'*) touch more;;
    *'The answer'*) ;;
    *'Count some'*) echo 'How far?' > /out/question.md;;
esac; seq 10000 > numbers.txt"""
FILES = {"brevi.toml": 'verify = "test -s numbers.txt"\n', "test_old.py": "def test_old():\n    assert 1\n"}


@pytest.fixture
def brevi(home, tmp_path):
    with Shell(home) as shell:
        shell.cwd = make_repo(tmp_path / "my app", FILES)
        write_files(shell.state, {"config.json": json.dumps({"agent": {"command": "exec", "args": [AGENT]}})})
        yield shell


@asynccontextmanager
async def editor(brevi, **options):
    server = StdioServerParameters(command=str(PYTHON_BIN / "brevi"), args=["mcp"], env=brevi.env, cwd=brevi.cwd)
    async with Client(server, **options) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content or result.content[0].text


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content
    return result.content[0].text


async def finished(client, task):
    while not (task["finished"] or task.get("approval") or task.get("question")):
        task = await call(client, "wait_for_task", task_id=task["task_id"])
    return task


async def test_an_editor_hands_off_a_task_and_gets_its_verified_branch(brevi):
    write_files(brevi.cwd, {"notes.txt": "mine\n"})
    async with editor(brevi, mode="legacy") as client:  # the handshake of most editors
        placed = await call(client, "create_task", title="Count to ten thousand")
        assert placed["notes"] == ["Starting from the last commit, leaving out 1 uncommitted file."]
        task = await finished(client, placed)
        assert task["status"] == "completed"
        assert task["verified"] is True
        assert task["next_step"].startswith("Verified")
        assert f"git merge {task['branch']}" in task["next_step"]
        start, _, pointer = (await call(client, "get_diff", task_id=task["task_id"])).rpartition("\n")
        rest = await call(client, "get_diff", task_id=task["task_id"], offset=int(pointer.split("=")[1][:-1]))
    assert (start + rest).endswith("".join(f"+{number}\n" for number in range(1, 10_001)))
    assert git(brevi.cwd, "rev-parse", task["branch"]) == task["commit"]
    assert read_file(brevi.cwd, task["branch"], "numbers.txt").endswith("10000")
    assert git(brevi.cwd, "status", "--short", "--branch").splitlines() == ["## main", "?? notes.txt"]


async def test_an_editor_answers_a_question_and_follows_the_task_up(brevi):
    async with editor(brevi) as client:
        task = await finished(client, await call(client, "create_task", title="Count some"))
        assert task["question"] == {"text": "How far?"}
        assert "steer_task" in task["next_step"]
        task = await finished(client, await call(client, "steer_task", task_id=task["task_id"], message="Far."))
        assert task["verified"] is True
        await finished(client, await call(client, "follow_up_task", task_id=task["task_id"], message="Add more"))
        while not (train := await call(client, "get_train"))["is_current"]:
            assert train["problem"] is None
        assert [*train["heads"].values()] == [git(brevi.cwd, "rev-parse", task["branch"])]
    assert read_file(brevi.cwd, task["branch"], "more") == ""


async def test_an_editor_is_told_why_a_task_failed_and_can_steer_and_cancel_another(brevi):
    async with editor(brevi) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        assert [name for name in tools if f"`{name}`" not in (ROOT / "docs/mcp.md").read_text()] == []
        red = await call(client, "create_task", title="Count", verify=["echo not-enough-numbers; false"])
        weak = await call(client, "create_task", title="Cut corners")
        slow = {"task_id": (await call(client, "create_task", title="Take for ever"))["task_id"]}
        red = await finished(client, red)
        assert red["status"] == "failed"
        assert red["verified"] is False
        assert "not-enough-numbers" in red["failed_check_output"]
        assert "`proof.deletedTests`" in (await finished(client, weak))["next_step"]

        waited = await call(client, "wait_for_task", **slow, seconds=0.1)
        assert waited["finished"] is False
        assert "wait_for_task" in waited["next_step"]
        await call(client, "steer_task", **slow, message="Hurry up.")
        assert "has no diff" in await refusal(client, "get_diff", **slow)
        assert "T-NONE" in await refusal(client, "wait_for_task", task_id="T-NONE")
        assert "title" in await refusal(client, "create_task", title=" ")
        assert "verify.0" in await refusal(client, "create_task", title="Count", verify=["a\0b"])
        assert (await finished(client, await call(client, "cancel_task", **slow)))["status"] == "cancelled"
        listed = (await call(client, "list_tasks"))["result"]
        assert [each["task_id"] for each in listed] == [slow["task_id"], weak["task_id"], red["task_id"]]
        brevi.cwd.joinpath(".git").rename(brevi.cwd / "was-git")
        assert "git repository" in await refusal(client, "create_task", title="Count")


async def test_no_wait_outlasts_the_cap(home, monkeypatch):
    monkeypatch.setattr(mcp_tools, "WAIT_SECONDS", 0.1)
    with Host(home, CONFIG, local_worker=False) as host:
        async with Client(mcp_tools.mcp_server(home)) as client:
            waited = await call(client, "wait_for_task", task_id=host.add_task(repo="web"), seconds=3600)
    assert waited["status"] == "queued"
    assert "Call wait_for_task" in waited["next_step"]


async def test_an_editor_reads_the_proof_and_has_no_way_to_accept_a_weakened_change(home):
    with Host(home, CONFIG, local_worker=False) as host:
        worker = Puppet(host)
        reports = []
        async with Client(mcp_tools.mcp_server(home)) as client:
            for sent in (proofs.green(), proofs.weakened()):
                run_id = host.add_task(repo="web")
                worker.complete(worker.take(), **sent)
                reports.append(await call(client, "wait_for_task", task_id=run_id))
            tools = [tool.name for tool in (await client.list_tools()).tools]
    green, weakened = reports
    assert green["next_step"].startswith(f"Verified: {proofs.SUMMARY}. Look at `stray_files`, `proof.findings`")
    assert green["stray_files"][0]["path"] == ".env"
    assert green["left_out"][0]["path"] == "data/dump.bin"
    assert not weakened["verified"]
    assert weakened["next_step"].startswith("Weakened: ")
    assert "Only they may accept it" in weakened["next_step"]
    assert [name for name in tools if "approve" in name] == []
