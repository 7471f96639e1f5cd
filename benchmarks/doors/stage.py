"""A real host and its local worker on a written home, with something for each call to act on."""

import itertools
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import trio

from benchmarks.doors import history
from benchmarks.doors.history import History, Size, repo_key_of, run_id_of, task_id_of
from brevi.api.v1.paging import cursor_for
from brevi.services.feeds.timeline import event_id
from brevi.store.backup import write_backup
from tests.api.agents import Agents, subscriber
from tests.doubles.github.double import GithubDouble
from tests.harness import Host, eventually, free_port
from tests.repos import git, make_remote
from tests.sockets import Puppet

FORGE_SECONDS = 0.02  # for each answer of the forge; a real one takes ten times as long
AGENT = "date +%s%N > work.txt"
FILES = {"README.md": "Hello\n", "brevi.toml": 'verify = "true"\n', "Makefile": "test:\n\ttrue\n"}


class DistantGithub(GithubDouble):
    """The GitHub double, with some latency."""

    def serve(self, request: Any) -> Any:
        time.sleep(FORGE_SECONDS)
        return super().serve(request)


class Stage(ExitStack):
    """One host. A call's `{name}` stands for the attribute of that name; a `new_…` one differs at each reading."""

    def __init__(self, folder: Path, size: Size) -> None:
        super().__init__()
        self.folder = folder
        self.size = size
        self._history = History(size)
        self._numbers = itertools.count()
        self._failed = iter(self._history.failed)
        self._planned = iter(self._history.planned)
        self._delivered = itertools.cycle(self._history.changes)
        self.long_run = run_id_of(self._history.long_run)
        self.old_run = run_id_of(1)
        self.old_task = task_id_of(1)
        self.middle_of_tasks = cursor_for("tasks", size.runs // 2)
        self.middle_of_runs = cursor_for("runs", size.runs // 2)
        self.middle_of_log = size.log_lines // 2
        self.recent_event = event_id(size.runs - 100)

    def __getitem__(self, name: str) -> object:
        return getattr(self, name)

    def start(self) -> None:
        """Write the home, start the host, and wait until it has nothing left to do."""
        remote, self.checkout = make_remote(self.folder / "train.git", FILES)
        self.hook = self.enter_context(subscriber()).url
        self.notice_url = self.hook.replace("http", "json")
        github = self.enter_context(DistantGithub())
        keys = [history.RARE_REPO, *map(repo_key_of, range(self.size.repos))]
        self._forge_repo, *_ = [github.add_repo(f"acme/{key}", FILES) for key in keys]
        team_port = free_port()
        config = {
            "repos": {key: {"remote": f"acme/{key}"} for key in keys} | {history.TRAIN_REPO: {"remote": str(remote)}},
            "github": github.settings,
            "agent": {"command": "exec", "args": [AGENT]},
            "sandbox": {"privateHosts": ["127.0.0.1"]},
            "team": {"url": f"http://127.0.0.1:{team_port}", "port": team_port, "tls": "off"},
            "fleet": {"host": "127.0.0.1", "port": free_port()},
            "api": {"requestsPerMinute": 10**6},
            "train": {"quietSeconds": 3600},
            "pollIntervalSeconds": 3600,
        }
        self.host = Host(self.folder, config)
        trio.run(self._history.write, self.host.state, git(remote, "rev-parse", "main"), self._push_changes(remote))
        self.enter_context(self.host)
        self.agent = self.enter_context(Agents()).new(self.host)
        self.worker = eventually(self.host.online_workers)[0]["id"]
        eventually(lambda: self.host.get(f"/api/v1/repos/{history.TRAIN_REPO}/train?wait=50")["is_current"], 600)
        eventually(lambda: any(self.host.state.glob("copies/*.db")), 600)

    def drain(self) -> None:
        """From now on a queued run stays queued, so that no call shares the machine with an earlier one's work."""
        self.host.post(f"/api/workers/{self.worker}/drain")

    def _push_changes(self, remote: Path) -> list[str]:
        """A branch for each of the train's changes. Returns their heads."""
        branches = [f"refs/heads/brevi/{task_id_of(number).lower()}" for number in self._history.changes]

        def commits() -> Iterator[str]:
            for number, branch in enumerate(branches):
                yield f"commit {branch}\ncommitter Pat <pat@example.com> 1700000000 +0000\ndata 6\nChange\n"
                yield f"from refs/heads/main^0\nM 100644 inline part{number}.txt\ndata 3\nnew\n"

        subprocess.run(["git", "-C", remote, "fast-import", "--quiet"], input="".join(commits()).encode(), check=True)
        return git(remote, "rev-parse", *branches).split()

    def _add_task(self) -> dict[str, Any]:
        task: dict[str, Any] = self.host.post("/api/v1/tasks", {"title": "A task", "repo": history.TRAIN_REPO})
        return task

    @property
    def script(self) -> str:
        """The name of the dashboard's script."""
        return str(re.findall(r'assets/([^"]+\.js)', self.host.http.get("/").text)[0])

    @cached_property
    def run_with_pull(self) -> str:
        return str(self.host.finished(self.host.add_task(repo="repo2"))["id"])

    @property
    def new_name(self) -> str:
        return f"name{next(self._numbers)}"

    @property
    def new_path(self) -> Path:
        return self.folder / self.new_name

    @property
    def new_task(self) -> str:
        return str(self._add_task()["id"])

    @property
    def new_queued_run(self) -> str:
        return str(self._add_task()["run_id"])

    @property
    def new_failed_run(self) -> str:
        return run_id_of(next(self._failed))

    @property
    def new_failed_task(self) -> str:
        return task_id_of(next(self._failed))

    @property
    def new_planned_run(self) -> str:
        return run_id_of(next(self._planned))

    @property
    def new_delivered_run(self) -> str:
        """One of the train's changes, after any earlier follow-up of it has been cancelled."""
        run_id = run_id_of(next(self._delivered))
        if self.host.run(run_id)["status"] == "queued":
            self.host.post(f"/api/runs/{run_id}/cancel")
        return run_id

    @property
    def new_token(self) -> str:
        return str(self.host.post("/api/v1/tokens", {"name": self.new_name, "scopes": ["tasks:read"]})["id"])

    @property
    def new_webhook(self) -> str:
        for webhook in self.host.get("/api/v1/webhooks")["items"]:  # there may be only so many
            self.host.http.delete(f"/api/v1/webhooks/{webhook['id']}")
        return str(self.agent.post("webhooks", json={"url": self.hook, "events": ["worker.offline"]}).json()["id"])

    @property
    def new_person(self) -> str:
        return str(self.host.post("/api/people", {"name": self.new_name, "role": "member"})["person"]["name"])

    @property
    def new_worker(self) -> str:
        puppet = Puppet(self.host, name=self.new_name)
        puppet.close()
        return str(puppet.id)

    @property
    def new_pool(self) -> str:
        return str(self.host.post("/api/workers/pools", {"name": self.new_name})["id"])

    @property
    def new_notice_url(self) -> str:
        return str(self.host.post("/api/notify/urls", {"url": f"{self.notice_url}/{self.new_name}"})["urls"][-1]["id"])

    @property
    def new_remote(self) -> str:
        return str(make_remote(self.folder / f"{self.new_name}.git")[0])

    @property
    def new_pull(self) -> str:
        """An open pull request, as the management API's paths name it."""
        branch = self.new_name
        self._forge_repo.commit({branch: "new\n"}, branch=branch)
        return f"{history.RARE_REPO}/{self._forge_repo.add_pull(branch).number}"

    @property
    def new_closed_pull(self) -> str:
        pull = self.new_pull
        self._forge_repo.pulls[-1].close()
        return pull

    @property
    def new_draft_pull(self) -> str:
        pull = self.new_pull
        self._forge_repo.pulls[-1].draft = True
        return pull

    @property
    def new_thread(self) -> str:
        """A review thread on the newest pull request."""
        return str(self._forge_repo.pulls[-1].start_thread("README.md", "Why?").id)

    @property
    def new_thread_comment(self) -> int:
        return int(self._forge_repo.pulls[-1].start_thread("README.md", "Why?").comments[0].id)

    @property
    def new_memory(self) -> str:
        return str(self.host.get("/api/memories")["repos"]["acme/repo1"][0]["id"])

    @property
    def backup(self) -> Path:
        """A file that `brevi backup` wrote."""
        if not any(self.folder.glob("*.zip")):
            write_backup(self.host.state, self.folder / "backup.zip")
        return next(self.folder.glob("*.zip"))
