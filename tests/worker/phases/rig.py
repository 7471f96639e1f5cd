"""The real executor on a real repository, with a record of what it tells the host."""

import json
from contextlib import asynccontextmanager

import trio

from brevi.protocol.settings.config import AgentConfig, RepoConfig, SandboxConfig
from brevi.protocol.work.runs import Run, RunAttempt, Ticket
from brevi.protocol.worker.dispatch import Dispatch, RunConfig, RunLease
from brevi_worker.controls import Controls
from brevi_worker.executor import PhaseExecutor
from tests.isolation import NO_CHANNEL
from tests.repos import git, make_remote
from tests.worker.sandbox.bench import Reports, until

NOW = "2027-01-01T00:00:00.000Z"
BRANCH = "brevi/t-abc123"
KEY = "the-real-credential"


class Host(Reports):
    """`at` maps a phase to something that happens when it first begins."""

    def __init__(self, at=None):
        super().__init__()
        self.at = dict(at or {})
        self.confirmations = 0

    def event(self, event_json):
        super().event(event_json)
        event = self.events[-1]
        if event.type == "log" and event.phase in self.at:
            self.at.pop(event.phase)()

    async def confirm_lease(self):
        self.confirmations += 1
        await trio.lowlevel.checkpoint()

    @property
    def phases(self):
        return [event.phase for event in self.of_type("log") if event.phase]

    @property
    def console(self):
        return "\n".join(event.text for event in self.of_type("log"))

    def patched(self, field):
        return [getattr(patch, field) for patch in self.patches if getattr(patch, field) is not None]


class Rig:
    """A bare remote, a person's clone of it, and a worker. `host` and `controls` are the latest run's."""

    def __init__(self, folder, files=None, *, branch="main", **settings):
        self.folder = folder
        self.remote, self.clone = make_remote(folder / "remote.git", files, branch=branch)
        self.settings = SandboxConfig(**{"tools_channel_url": NO_CHANNEL} | settings)
        self.home = folder / "worker"
        self.executor = self.new_executor()
        self.host = Host()

    def new_executor(self, home=None):
        return PhaseExecutor(home or self.home, lambda: self.settings)

    def dispatch(
        self, agent, *, key="T-ABC123", title="Do the thing", attempt=1, rounds=3, repo=None, run=None, **more
    ):
        """`agent` is a shell command or an AgentConfig. `repo` and `run` override fields of those shapes."""
        ticket = Ticket(id=key, identifier=key, title=title, description="As described.", updated_at=NOW)
        attempts = [RunAttempt(number=number, started_at=NOW) for number in range(1, attempt + 1)]
        fields = {"id": f"run-{key}", "ticket": ticket, "status": "queued", "created_at": NOW, "attempts": attempts}
        if isinstance(agent, str):
            agent = AgentConfig(command="exec", args=[agent], verify_rounds=rounds)
        return Dispatch(
            lease=RunLease(id="lease", run_id=fields["id"], issued_at=NOW, **more.pop("lease", {})),
            run=Run(**fields | (run or {})),
            repo_key="sample",
            repo=RepoConfig(**{"remote": str(self.remote)} | (repo or {})),
            config=RunConfig(agent=agent, **more.pop("config", {})),
            **more,
        )

    async def run(self, agent, *, at=None, **options):
        dispatch = self.dispatch(agent, **options)
        self.host = Host(at)
        self.controls = Controls(dispatch)
        return await self.executor.execute(dispatch, self.host, self.controls)

    async def complete(self, agent, **options):
        done = await self.run(agent, **options)
        assert done.outcome == "completed", f"{done.error}\n{self.host.console}"
        return done

    @asynccontextmanager
    async def running(self, agent, **options):
        """The block runs beside the run. Afterwards the run has ended, and `done` is its completion."""

        async def run():
            self.done = await self.run(agent, **options)

        async with trio.open_nursery() as nursery:
            self.host = earlier = Host()
            nursery.start_soon(run)
            await until(lambda: self.host is not earlier)
            yield

    async def interrupt(self, agent, phase, **options):
        with trio.CancelScope() as scope:
            done = await self.run(agent, at={phase: scope.cancel}, **options)
        assert scope.cancelled_caught, f"{done}\n{self.host.console}"

    def head(self, branch=BRANCH):
        return git(self.remote, "rev-parse", f"refs/heads/{branch}")

    def workspace(self, key="T-ABC123"):
        return self.home / "workspaces" / f"run-{key}"

    def unbundle(self, data):
        """The commit in a bundle, once it is in the person's clone."""
        (self.folder / "kept.bundle").write_bytes(data)
        git(self.clone, "fetch", "--quiet", self.folder / "kept.bundle", BRANCH)
        return git(self.clone, "rev-parse", "FETCH_HEAD")

    def bundles(self):
        return [data for name, data in self.host.artifacts.items() if name.endswith(".bundle")]


def agent_on(server, command="claude", **settings):
    """A real CLI, with a key of its own kind, against the scripted model server."""
    key = {"claude": "anthropic_api_key", "codex": "codex_api_key", "grok": "xai_api_key"}.get(command, "codex_api_key")
    urls = {"anthropic_base_url": server.url, "openai_base_url": f"{server.url}/v1", "xai_base_url": f"{server.url}/v1"}
    return AgentConfig(**{"command": command, key: KEY, **urls, **settings})


def call_model(model="gpt-5"):
    """A shell command that makes one OpenAI call, and fails if it is refused."""
    header = '"authorization: Bearer $OPENAI_API_KEY"'
    return f"""curl -sf -d '{{"model": "{model}"}}' -H {header} $OPENAI_BASE_URL/responses"""


def recipe(**keys):
    """The files of a repository with this brevi.toml."""
    return {"brevi.toml": "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()), "a.txt": "one\n"}


def probe(number):
    """The options of a run's attempt of that number, all of whose earlier ones were parked."""
    parked = [RunAttempt(number=earlier, started_at=NOW, outcome="limit") for earlier in range(1, number)]
    return {"run": {"attempts": [*parked, RunAttempt(number=number, started_at=NOW)]}}
