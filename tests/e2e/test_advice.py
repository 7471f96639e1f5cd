"""For each error code: provoke it, follow the advice that a person is given, and see the run complete.

Where a real sandbox can provoke the error, the run is a `brevi run` in a checkout. Otherwise a scripted worker has
it, for an issue whose name, GH-1, another repository's issue has too. Every command is typed as it was printed.
"""

import re
import shlex
import tomllib
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple, get_args

import pytest

from brevi.protocol.work.runs import ErrorCode
from brevi.rules.agents import AGENTS
from brevi.rules.lifecycle.progress import MAX_INTERRUPTIONS
from brevi.rules.refusals import Refusal
from brevi_worker.agents.failures import failure_from, out_of_budget
from brevi_worker.agents.task import Failure
from tests.cli.shell import Shell
from tests.doubles.github import GithubDouble
from tests.doubles.model_keys import ModelKeysDouble
from tests.harness import Host, eventually
from tests.repos import commit, git, list_files, make_repo, write_files
from tests.sockets import STAMP, Puppet, frame

KEY = "a-good-key-0123456789"
OTHER_KEY = "another-good-key-0123456789"


class Scene:
    """A host, and the person at a terminal who reads what it says of one run."""

    def __init__(self, host, brevi):
        self.host = host
        self.brevi = brevi
        self.run_id = None

    @property
    def run(self):
        return self.host.run(self.run_id)

    def type(self, command, **options):
        """Run a command as it was printed, and return its output."""
        program, *arguments = shlex.split(command)
        assert program == "brevi"
        return self.brevi(*arguments, **options).stdout

    def next_step(self):
        """The retry that `brevi logs` ends with."""
        return re.findall(r"^  (?:Next)? +(brevi retry .*)$", self.type(f"brevi logs {self.run_id}"), re.MULTILINE)[-1]

    def alert(self):
        """What the host's log says of the trouble that holds the queue."""
        return eventually(lambda: re.findall(r"^.*so its runs wait.*$", self.host.log, re.MULTILINE))[-1]


class InCheckout(Scene):
    """A `brevi run` with a real sandbox."""

    def start(self, agent, files=None):
        self.repo = make_repo(self.host.home / "project", {"a.txt": "one\n"} | (files or {}))
        self.place(agent)

    def place(self, agent):
        checkout = {"path": str(self.repo), "commit": git(self.repo, "rev-parse", "HEAD"), "branch": "main"}
        recipe = self.repo / "brevi.toml"
        checkout["recipe"] = tomllib.loads(recipe.read_text()) if recipe.exists() else {}
        order = {"checkout": checkout, "agent": "exec", "agentArgs": [agent]}
        self.run_id = self.host.post("/api/runs", {"title": "Do it", "order": order})["id"]

    def start_as_task(self, agent, files):
        """The run of a task in the configured repository, which reads the recipe from the base itself."""
        self.repo = make_repo(self.host.home / "project", files)
        self.configure(repos={"web": {"remote": str(self.repo)}}, agent={"command": "exec", "args": [agent]})
        self.run_id = self.host.add_task()

    def configure(self, **patch):
        self.host.call("PUT", "/api/settings", {"patch": patch})

    def retry(self):
        self.type(self.next_step())

    def finish(self):
        run = self.host.finished(self.run_id)
        assert "work" in list_files(self.repo, run["result"]["branch"])
        return run


class OnGithub(Scene):
    """The run of one of two issues called GH-1, on a scripted worker."""

    def __init__(self, host, brevi, github):
        super().__init__(host, brevi)
        self.github = github
        self.worker = Puppet(host, agents=["claude"], slots=2)
        namesake = self.worker.take()
        self.lease = self.worker.take()
        self.worker.complete(namesake, outcome="cancelled")
        self.run_id = self.lease["runId"]
        self.repo = next(repo for repo in github.repos if repo.name == self.worker.dispatch["repo"]["remote"])

    def stop(self, failure, **fields):
        """End the attempt as a real worker does for this failure."""
        self.worker.complete(self.lease, outcome="failed", errorCode=failure.code, error=failure.message, **fields)
        self.lease = None

    def refuse(self, cause):
        self.stop(failure_from(AGENTS["claude"], Refusal(cause, "it said no")))

    def type_quoted(self, message, **options):
        """Run each command that a message quotes."""
        commands = re.findall(r"`(brevi [^`]+)`", message)
        assert commands, message
        for command in commands:
            self.type(command, **options)

    def retry(self):
        """The printed command follows the run, so it ends only once the worker has played its part."""
        self.following = self.brevi.start(*shlex.split(self.next_step())[1:])

    def push(self):
        head = self.repo.commit({"work": ""}, branch="brevi/gh-1")
        result = {"summary": "Do it", "branch": "brevi/gh-1", "baseBranch": "main", "commit": head}
        self.worker.complete(self.lease, result=result, proof={"commit": head, "status": "green"})

    def finish(self):
        if not self.repo.branches.get("brevi/gh-1"):
            self.lease = self.worker.take()
            self.push()
        return self.host.wait_for(self.run_id, lambda run: run["status"] == "completed")


class Row(NamedTuple):
    """How one error comes about, and what a person does after reading it."""

    scene: type[Scene]
    provoke: Callable
    says: str  # part of the error
    follow: Callable
    sandbox: dict | None = None  # the settings that the host starts with


def retry(scene):
    scene.retry()


def mend_base(files):
    def follow(scene):
        commit(scene.repo, files)
        scene.retry()

    return follow


def change_sandbox(**settings):
    def follow(scene):
        scene.configure(sandbox=settings)
        scene.retry()

    return follow


def reword(scene):
    scene.type(f"brevi task edit {scene.run['ticket']['identifier']} --description 'Hurry, and add work.'")
    scene.retry()


def block_the_branch(scene):
    scene.repo = make_repo(scene.host.home / "project")
    git(scene.repo, "branch", "brevi")
    scene.place("touch work")


def rename_the_branch(scene):
    git(scene.repo, "branch", "--move", "brevi", "renamed")
    scene.retry()


def push_beside_it(scene):
    """A hook makes a person's conflicting commit land on the branch just before brevi's."""
    scene.repo = make_repo(scene.host.home / "project", {"a.txt": "one\n"})
    theirs = commit(scene.repo, {"a.txt": "theirs\n"})
    git(scene.repo, "reset", "--quiet", "--hard", "HEAD^")
    hook = f'#!/bin/sh\nrm "$0"; read -r _ _ ref; env -u GIT_QUARANTINE_PATH git update-ref "$ref" {theirs}\n'
    write_files(scene.repo, {".git/hooks/pre-receive": hook})
    scene.place("touch work; if grep -q theirs a.txt; then echo both; else echo ours; fi > b; mv b a.txt")


def leak_the_key(scene):
    scene.start(f"touch work; grep -q Hurry || echo {KEY} > key")


def replace_the_key(scene):
    scene.type("brevi connect claude --key", stdin=OTHER_KEY)
    reword(scene)


def spend(cap, amount):
    def provoke(scene):
        scene.host.call("PUT", "/api/settings", {"patch": {"budget": {cap: amount}}})
        cost = {"label": "implement", "provider": "claude", "costUsd": amount}
        scene.stop(out_of_budget("budget" if cap == "ticketUsd" else "daily-budget"), costs=[cost])

    return provoke


def connect_again(scene):
    scene.brevi.env["ANTHROPIC_API_KEY"] = OTHER_KEY
    scene.type_quoted(scene.alert())


def lose_the_worker(scene):
    for number in range(MAX_INTERRUPTIONS + 1):
        if number:
            scene.lease = scene.worker.take()
        scene.worker.send(frame(scene.lease, "run-patch", seq=1, patch={"status": "running"}))
        scene.worker.send({"type": "heartbeat", "ts": STAMP, "leaseIds": []})


def refuse_the_pull(scene):
    scene.github.fail_next(status=403, match=f"POST /repos/{scene.repo.name}/pulls")
    scene.push()


def send_a_bad_report(scene):
    scene.worker.send(frame(scene.lease, "run-complete", seq=1, outcome="completed", result={"commit": "?"}))


def lose_the_remote(scene):
    scene.stop(Failure("outage", "The remote answered 503."), outage={"dependency": "fetch"})


def write_too_much(scene):
    fill = "for n in $(seq 60); do head -c 2M /dev/zero > part$n; sleep 0.05; done; sleep 600"
    scene.start(f"test -f work || {{ touch work; {fill}; }}")


def remove_a_shown_folder(scene):
    eventually(scene.host.online_workers)
    (scene.host.home / "tools").rmdir()
    scene.start("touch work")


def restore_the_folder(scene):
    eventually(lambda: "takes no work" in scene.type("brevi status"))
    (scene.host.home / "tools").mkdir()
    eventually(lambda: not any(worker.get("problem") for worker in scene.host.online_workers()))
    assert "takes no work" not in scene.type("brevi status")
    scene.retry()


def follow_alert(scene):
    scene.type_quoted(scene.alert())


ROWS = {
    "git": Row(InCheckout, block_the_branch, "rename brevi, and retry", rename_the_branch),
    "recipe": Row(
        InCheckout,
        lambda scene: scene.start_as_task("touch work", {"brevi.toml": "verify = 7\n"}),
        "brevi.toml",
        mend_base({"brevi.toml": 'verify = ["true"]\n'}),
    ),
    "setup": Row(
        InCheckout,
        lambda scene: scene.start("touch work", {"brevi.toml": 'setup = ["false"]\n'}),
        "correct `setup` in brevi.toml",
        mend_base({"brevi.toml": 'setup = ["true"]\n'}),
    ),
    "timeout": Row(
        InCheckout,
        lambda scene: scene.start("test -f work || { touch work; sleep 600; }"),
        "retry to have it go on",
        retry,
        {"timeoutMinutes": 0.05},
    ),
    "disk": Row(InCheckout, write_too_much, "raise that", change_sandbox(runDiskGib=1), {"runDiskGib": 20 / 1024}),
    "stall": Row(
        InCheckout,
        lambda scene: scene.start("touch work; grep -q Hurry || sleep 600"),
        "retry",
        reword,
        {"stallMinutes": 0.025},
    ),
    "agent": Row(InCheckout, lambda scene: scene.start("test -f work || { touch work; exit 1; }"), "retry", retry),
    "no-changes": Row(InCheckout, lambda scene: scene.start("! grep -q Hurry || touch work"), "in the ticket", reword),
    "red": Row(
        InCheckout,
        lambda scene: (
            scene.configure(agent={"verifyRounds": 0}),
            scene.start("rm bad || touch work bad", {"brevi.toml": 'verify = ["test ! -f bad"]\n'}),
        ),
        "retry",
        retry,
    ),
    "red-on-base": Row(  # the agent would fail if the retry called it
        InCheckout,
        lambda scene: scene.start("test ! -f mended && touch work", {"brevi.toml": 'verify = ["test -f mended"]\n'}),
        "Mend that, and retry",
        mend_base({"mended": ""}),
    ),
    "conflict": Row(InCheckout, push_beside_it, "retry to build on theirs", retry),
    "secret": Row(InCheckout, leak_the_key, "replace the credential", replace_the_key),
    "login": Row(OnGithub, lambda scene: scene.refuse("login"), "connect a working one", connect_again),
    "usage-limit": Row(OnGithub, lambda scene: scene.refuse("usage-limit"), "retry", follow_alert),
    "no-credit": Row(OnGithub, lambda scene: scene.refuse("no-credit"), "add some", follow_alert),
    "budget": Row(OnGithub, spend("ticketUsd", 1), "raise it", lambda scene: scene.type_quoted(scene.run["error"])),
    "daily-budget": Row(
        OnGithub,
        spend("dailyUsd", 1),
        "raise budget.dailyUsd",
        lambda scene: scene.type("brevi config set budget.dailyUsd 50"),
    ),
    "pull-request": Row(OnGithub, refuse_the_pull, "a retry writes it", retry),
    "interrupted": Row(OnGithub, lose_the_worker, "retry it", retry),
    "outage": Row(OnGithub, lose_the_remote, "503", lambda scene: None),  # it goes on by itself
    "sandbox": Row(InCheckout, remove_a_shown_folder, "correct it", restore_the_folder, {"readOnlyPaths": ["~/tools"]}),
    "internal": Row(OnGithub, send_a_bad_report, "and retry", retry),
}


def open_scene(row, home, stack):
    brevi = stack.enter_context(Shell(home))
    agent = stack.enter_context(ModelKeysDouble()).settings | {"anthropicApiKey": KEY}
    if row.scene is InCheckout:
        (home / "tools").mkdir()
        return InCheckout(stack.enter_context(Host(home, {"agent": agent, "sandbox": row.sandbox or {}})), brevi)
    github = stack.enter_context(GithubDouble())
    for name in ("web", "api"):
        github.add_repo(f"acme/{name}", {"README.md": "# Sample\n"}).add_issue()
    repos = {name: {"remote": f"acme/{name}", "issues": True} for name in ("web", "api")}
    config = {"github": github.settings, "repos": repos, "agent": agent}
    scene = OnGithub(stack.enter_context(Host(home, config, local_worker=False)), brevi, github)
    stack.callback(scene.worker.close)
    return scene


@pytest.mark.parametrize("code", get_args(ErrorCode))
def test_following_the_advice_completes_the_run(home, code):
    assert code in ROWS, "Add a row that provokes this error, and follows its advice."
    row = ROWS[code]
    with ExitStack() as stack:
        scene = open_scene(row, home, stack)
        row.provoke(scene)
        stopped = scene.host.wait_for(scene.run_id, lambda run: run["status"] in ("failed", "waiting", "completed"))
        assert stopped.get("errorCode") == code, stopped
        assert row.says in stopped["error"]
        row.follow(scene)
        assert scene.finish()["status"] == "completed"
