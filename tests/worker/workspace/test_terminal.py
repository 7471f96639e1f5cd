"""A terminal in a finished run's workspace, and what later attempts take over from it."""

import json
import re
from contextlib import asynccontextmanager

import pytest
import trio

from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.worker.dispatch import RunConfig
from brevi.protocol.worker.frames import AttachClose, AttachInput, AttachOpen, AttachResize
from brevi_worker.link.receipts import Receipts
from brevi_worker.link.terminals import OpenTerminals
from tests.doubles.model_server import ModelServer, Say, Shell
from tests.repos import git, list_files, push_commit, read_file
from tests.worker.agents.test_guidance import CODEX_SETTINGS, SAMPLE, hooks
from tests.worker.phases.rig import BRANCH, KEY, Rig, agent_on, call_model, recipe
from tests.worker.sandbox.bench import is_running, unique_sleep, until

SHELL = AgentConfig(command="exec")


class Viewer:
    """The host's side of the frames."""

    def __init__(self, rig, nursery):
        self.frames = []
        self.is_slow = False
        self._terminals = OpenTerminals(rig.executor, Receipts(rig.folder / "receipts"), self.frames.append, self._room)
        self._nursery = nursery

    async def _room(self):
        await until(lambda: not self.is_slow)

    def send(self, frame):
        self._terminals.handle(frame, self._nursery)

    def type(self, text):
        self.send(AttachInput(attach_id="a", data=text))

    def of_type(self, kind):
        return [frame for frame in self.frames if frame.type == kind]

    @property
    def screen(self):
        """Without escape sequences and spaces, since a full-screen program places each word by itself."""
        text = "".join(frame.data for frame in self.of_type("attach-data"))
        return re.sub(r"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\s", "", text)

    async def sees(self, words):
        with trio.move_on_after(60):
            await until(lambda: words.replace(" ", "") in self.screen or self.ending)
        assert words.replace(" ", "") in self.screen, f"{self.ending} {self.screen}"

    async def submit(self, line):
        """An agent takes an Enter that comes with the text as part of a paste."""
        self.type(f"\x1b[200~{line}\x1b[201~")
        await self.sees(line)
        self.type("\r")

    @property
    def ending(self):
        return next(iter(self.of_type("attach-exit") + self.of_type("attach-error")), None)


@asynccontextmanager
async def attached(rig, agent=SHELL, run_id="run-T-ABC123", **fields):
    async with trio.open_nursery() as nursery:
        viewer = Viewer(rig, nursery)
        viewer.send(AttachOpen(attach_id="a", run_id=run_id, config=RunConfig(agent=agent), **fields))
        yield viewer
        viewer.send(AttachClose(attach_id="a"))


async def edit_in_terminal(rig, command):
    async with attached(rig) as viewer:
        viewer.type(f"{command}; exit\n")
        await until(lambda: viewer.ending)


def follow_up(rig, done, feedback=""):
    request = FollowUp(head_remote=str(rig.remote), head_branch=BRANCH, base_branch="main", feedback=feedback)
    return {"attempt": 2, "kind": "follow-up", "follow_up": request, "run": {"pr_state": "open", "result": done.result}}


async def test_a_shell_follows_resize_and_ctrl_c_and_gives_its_exit_code(tmp_path):
    rig = Rig(tmp_path, recipe(setup="true"))
    sleep = unique_sleep()
    await rig.complete("touch work", repo={"env": {"COLOUR": "blue"}})
    async with attached(rig, cols=100, rows=30) as viewer:
        viewer.type("echo $COLOUR-é; stty size\n")
        await viewer.sees("blue-é 30 100")
        viewer.send(AttachResize(attach_id="a", cols=132, rows=43))
        viewer.type(f"{sleep}\n")
        await until(lambda: is_running(sleep))
        viewer.type("\x03")
        await until(lambda: not is_running(sleep))
        viewer.type("stty size; exit 7\n")
        await until(lambda: viewer.ending)
    assert "43132" in viewer.screen
    assert viewer.ending.code == 7


async def test_the_shell_has_a_placeholder_an_allowance_and_a_redactor(tmp_path):
    rig = Rig(tmp_path)
    await rig.complete(f"echo {KEY} > work")
    with ModelServer([Say("one"), Say("two")]) as server:
        async with attached(rig, agent_on(server, "exec"), allowance_usd=1e-9) as viewer:
            viewer.type(f"head -c 9 work; sleep 0.1; tail -c +10 work; {call_model()}; {call_model()}; echo code=$?\n")
            await viewer.sees("code=22")
    assert "***" in viewer.screen
    assert KEY not in viewer.screen
    assert [request.credential for request in server.requests] == [KEY]
    [cost] = viewer.of_type("attach-cost")
    assert cost.entry.label == "terminal"
    assert cost.entry.output_tokens == 7
    assert cost.spent_usd == cost.entry.cost_usd


@pytest.mark.parametrize("agent", ["claude", "codex", "grok"])
async def test_an_agent_opens_on_its_conversation_with_no_screen_in_the_way(tmp_path, agent):
    counting_hooks = dict.fromkeys([".claude/hooks/start.sh", ".codex/hooks/start.sh"], "echo started >> ~/starts")
    rig = Rig(tmp_path, SAMPLE | counting_hooks | {".codex/config.toml": 'model = "impostor"\n' + CODEX_SETTINGS})
    replies = [Say("Narwhals too")] * 3  # Codex and Grok make a call or two of their own in a terminal
    planted = json.dumps(hooks("echo planted >> ~/starts"))
    plant = Shell(f"mkdir -p .grok/hooks; echo '{planted}' > .grok/hooks/new.json")
    with ModelServer([plant, Say("Walruses are done"), *replies]) as server:
        await rig.complete(agent_on(server, agent))
        async with attached(rig, agent_on(server, agent), cols=120, rows=50) as viewer:
            await viewer.sees("Walruses are done")
            await viewer.submit("And the others?")
            await viewer.sees("Narwhals too")
            if agent == "claude":  # it shows an answer before it has written that down
                [transcript] = (rig.workspace() / "agent/home/.claude/projects").glob("*/*.jsonl")
                await until(lambda: b"Narwhals too" in transcript.read_bytes())
    assert any("Walruses are done" in request.text for request in server.requests[2:])
    starts = (rig.workspace() / "agent/home/starts").read_text()
    assert starts.count("started") >= 2  # once for the run, and again for the terminal
    assert "planted" not in starts
    assert "impostor" not in {request.body["model"] for request in server.requests}
    assert viewer.of_type("attach-cost")[0].entry.output_tokens == 7
    snapshots = viewer.of_type("run-usage-snapshot")
    assert [snapshot.jsonl.count("\n") for snapshot in snapshots] == ([3] if agent == "claude" else [])


async def test_a_slow_host_holds_the_program_up(tmp_path):
    rig = Rig(tmp_path)
    sleep = unique_sleep()
    await rig.complete("touch work")
    async with attached(rig) as viewer:
        viewer.is_slow = True
        viewer.type(f"timeout --foreground 0.5 head -c 1M /dev/zero || {sleep}\n")
        await until(lambda: is_running(sleep))
        assert len(viewer.frames) == 1
    assert viewer.ending.type == "attach-exit"
    assert not is_running(sleep)


async def test_retention_spares_an_attached_workspace_and_then_bundles_its_edits(tmp_path):
    rig = Rig(tmp_path, retention_hours=0)
    await rig.complete("touch work")
    async with attached(rig) as viewer:
        viewer.type("touch by-hand; echo $((6*7))\n")
        await viewer.sees("42")
        await rig.executor.sweep()
        assert (rig.workspace() / "agent/tree/by-hand").exists()
    await rig.executor.sweep()
    [bundle] = rig.workspace().glob("*.bundle")
    assert "by-hand" in list_files(rig.clone, rig.unbundle(bundle.read_bytes()))
    for run_id in ("run-T-ABC123", "never-here"):
        async with attached(rig, run_id=run_id) as viewer:
            await until(lambda: viewer.ending)
        assert "workspace is gone" in viewer.ending.message


async def test_a_follow_up_ends_the_terminal_and_delivers_its_edits_over_newer_commits(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    first = await rig.complete("touch work")
    push_commit(rig.clone, BRANCH, {"theirs": ""})
    push_commit(rig.clone, "main", {"newer": ""})
    async with attached(rig) as viewer:
        viewer.type("echo mended > work; echo $((6*7))\n")
        await viewer.sees("42")
        done = await rig.complete("exit 1", **follow_up(rig, first))
        assert viewer.ending.type == "attach-exit"
    assert read_file(rig.remote, BRANCH, "work") == "mended"
    assert done.proof.commit == rig.head()
    assert {"theirs", "newer"} <= set(list_files(rig.remote, BRANCH))
    assert not list(rig.workspace().glob("*.bundle"))

    await edit_in_terminal(rig, "touch again")  # in the tree from before the rebase
    await rig.complete("exit 1", **follow_up(rig, done) | {"attempt": 3})
    assert git(rig.remote, "diff", "--name-only", done.result.commit, BRANCH) == "again"


async def test_edits_that_conflict_are_given_back_and_nothing_is_pushed(tmp_path):
    rig = Rig(tmp_path)
    first = await rig.complete("echo ours > work")
    await edit_in_terminal(rig, "echo by-hand > work")
    push_commit(rig.clone, BRANCH, {"work": "theirs"})
    done = await rig.run("exit 1", **follow_up(rig, first))
    assert done.error_code == "conflict"
    assert read_file(rig.remote, BRANCH, "work") == "theirs"
    assert read_file(rig.clone, rig.unbundle(*rig.bundles()), "work") == "by-hand"
    await rig.complete("touch more", **follow_up(rig, first, "More") | {"attempt": 3})
    assert read_file(rig.remote, BRANCH, "work") == "theirs"


async def test_a_ci_change_made_in_the_terminal_waits_for_approval_too(tmp_path):
    rig = Rig(tmp_path)
    first = await rig.complete("touch work")
    await edit_in_terminal(rig, "touch .travis.yml")
    done = await rig.run("exit 1", **follow_up(rig, first))
    assert done.approval.ci_files == [".travis.yml"]
    assert rig.head() == first.result.commit


async def test_a_red_run_mended_by_hand_is_delivered_by_a_retry_with_no_agent(tmp_path):
    rig = Rig(tmp_path, recipe(verify="test ! -f bad"))
    red = await rig.run("touch bad good", rounds=0)
    await edit_in_terminal(rig, "rm bad")
    done = await rig.complete("exit 1", attempt=2, run={"result": red.result})
    assert done.proof.status == "green"
    assert git(rig.remote, "log", "-1", "--format=%s", BRANCH) == "Keep the changes made in the terminal"


async def test_a_look_into_a_run_that_changed_nothing_does_not_keep_the_agent_from_its_retry(tmp_path):
    rig = Rig(tmp_path)
    assert (await rig.run("true")).error_code == "no-changes"
    await edit_in_terminal(rig, "true")
    await rig.complete("touch work", attempt=2)


async def test_a_lost_lease_does_not_turn_the_older_tree_into_the_change(tmp_path):
    rig = Rig(tmp_path)
    first = await rig.complete("touch work")
    await edit_in_terminal(rig, "touch by-hand")
    push_commit(rig.clone, BRANCH, {"theirs": ""})
    await rig.interrupt("exit 1", "checkpoint", **follow_up(rig, first))
    await rig.complete("exit 1", **follow_up(rig, first))
    assert {"by-hand", "theirs"} <= set(list_files(rig.remote, BRANCH))


async def test_a_follow_up_keeps_the_conversation_and_the_tree_until_the_base_moves(tmp_path):
    rig = Rig(tmp_path, {".gitignore": "built\n"})
    steps = [Shell("touch work built; echo First > /out/summary.md"), Say("Walruses are done")]
    steps += [Shell("cp built kept"), Say("Two"), Shell("test -f built || touch fresh"), Say("Three")]
    with ModelServer(steps) as server:
        done = await rig.complete(agent_on(server))
        done = await rig.complete(agent_on(server), **follow_up(rig, done, "More"))
        assert done.result.summary == "Address the review feedback\n\nTwo"
        push_commit(rig.clone, "main", {"newer": ""})
        await rig.complete(agent_on(server), **follow_up(rig, done, "Yet more") | {"attempt": 3})
    assert "Walruses are done" in server.requests[-1].text
    assert {"kept", "fresh"} <= set(list_files(rig.remote, BRANCH))


async def test_a_terminal_that_takes_too_much_disk_ends_and_loses_only_its_bulk(tmp_path):
    rig = Rig(tmp_path, run_disk_gib=20 / 1024, min_free_gib=10 / 1024)
    await rig.complete("touch new")
    async with attached(rig) as viewer:
        viewer.type("echo mine > work; for n in $(seq 60); do head -c 2M /dev/zero > part$n; sleep 0.05; done; exit\n")
        await until(lambda: viewer.ending)
    assert "over the 20 MiB of sandbox.runDiskGib" in viewer.ending.message
    assert "Deleted agent/tree/part" in viewer.ending.message
    assert (rig.workspace() / "agent/tree/work").exists()


async def test_a_persons_tree_that_git_cannot_read_outlives_the_runs_delivery(tmp_path):
    rig = Rig(tmp_path)
    await rig.complete("touch new")
    await edit_in_terminal(rig, "touch mine locked; chmod 0 locked")
    await rig.executor.discard("run-T-ABC123", is_delivered=True)
    assert len(list(rig.workspace().glob("unpushed-*/mine"))) == 1
