"""Making a machine into a worker over SSH, and undoing that."""

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import trio

from brevi.integrations.installer.bundle import Bundle, Layout, install_bundle, start_bundle, uninstall_bundle
from brevi.protocol.errors import BreviError, ConflictError, InvalidError, UnavailableError
from brevi.protocol.management.provisioning import (
    HostKey,
    Installation,
    Progress,
    Provisioned,
    ProvisionRequest,
    SshTarget,
)
from brevi.rules.agents import CLI_AGENTS, agent_kind, list_names
from brevi.services.fleet.joining import Joining
from brevi.services.fleet.roster import Roster, Worker
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.system.wakeup import Wakeup

if TYPE_CHECKING:
    from brevi.integrations.ssh import Machine

ProgressListener = Callable[[Progress], None]

LOGIN_SECONDS = 45 * 60
ONLINE_SECONDS = 60
MAX_OUTPUT_LINES = 2000
MARK = "@brevi "
FLEET_OFF = (
    "No other machine can reach this host, since its fleet listener is off; "
    "run `brevi config set fleet.host 0.0.0.0`, and restart the host."
)


class Provisioning:
    """Installs and removes workers over SSH. The work belongs to the task that asks, and is cancelled with it."""

    def __init__(self, store: Store, settings: Settings, roster: Roster, joining: Joining) -> None:
        self._store = store
        self._settings = settings
        self._roster = roster
        self._joining = joining
        self._busy: set[tuple[str, int | None]] = set()
        self._roster_changed = Wakeup()

    def see_workers(self) -> None:
        self._roster_changed.notify()

    async def host_key(self, target: SshTarget) -> HostKey:
        from brevi.integrations.ssh import look_at_host_key

        return await look_at_host_key(target)

    async def install(self, request: ProvisionRequest, listener: ProgressListener) -> Provisioned:
        """Install or upgrade brevi on the machine, enrol it if need be, and wait for it to connect."""
        if not self._joining.address.is_remote:
            raise ConflictError(FLEET_OFF)
        agents = self._agents(request)
        layout = Layout(request.prefix)
        url = self._joining.address.url
        async with self._log_in(request, listener) as login:
            bundle = await trio.to_thread.run_sync(install_bundle, layout, agents)
            found = await login.run(bundle)
            kept = self._enrolled(found)
            if "enrolment" in found and not kept:
                login.step("Replacing an enrolment that this host does not know")
            earlier_connection = kept.connection if kept else None
            token = None if kept else self._joining.pair().token  # only now, since it is short-lived
            started = await login.run(start_bundle(layout, url, request.name, request.concurrency, token))
            worker = self._enrolled(started)
            if worker is None:
                raise ConflictError("The worker was revoked while it was being set up; run this again.")
            if kept and request.name:
                self._roster.rename(worker.id, request.name)
            await self._store.committed()
            done = f"{worker.enrolment.name} is {'upgraded' if kept else 'enrolled'}"
            if "started" not in started:
                summary = f"{done}, but no systemd runs there to start it."
                return login.outcome(summary, worker, layout.start_command(url))
            login.step("Waiting for the worker to connect")
            await self._await_service(worker, earlier_connection, layout)
            return login.outcome(f"{done} and online.", worker)

    async def uninstall(self, request: Installation, listener: ProgressListener) -> Provisioned:
        async with self._log_in(request, listener) as login:
            worker = self._enrolled(await login.run(uninstall_bundle(Layout(request.prefix))))
            if not worker:
                return login.outcome(f"Removed brevi from {request.host}; it was not enrolled with this host.", None)
            self._roster.revoke(worker.id)
            await self._store.committed()
            return login.outcome(f"Removed brevi from {request.host}, and revoked {worker.enrolment.name}.", worker)

    @asynccontextmanager
    async def _log_in(self, target: SshTarget, listener: ProgressListener) -> AsyncIterator["_SshLogin"]:
        """An SSH login with a deadline. A machine has one at a time."""
        from brevi.integrations.ssh import connect

        address = (target.host, target.port)
        if address in self._busy:
            raise ConflictError(f"brevi is already at work on {target.host}; wait for that to end.")
        self._busy.add(address)
        try:
            with trio.move_on_after(LOGIN_SECONDS):
                listener(Progress(type="step", text=f"Connecting to {target.host}"))
                async with connect(target) as machine:
                    yield _SshLogin(machine, listener)
                return
            raise UnavailableError(f"{target.host} was not done in {LOGIN_SECONDS // 60} minutes; run this again.")
        finally:
            self._busy.remove(address)

    def _agents(self, request: ProvisionRequest) -> list[str]:
        """The agents to install: those asked for, or else the usual ones and the configured one."""
        if request.agents is None:
            configured = agent_kind(self._settings.config.agent.command)
            return [name for name, agent in CLI_AGENTS.items() if agent.is_installed_by_default or name == configured]
        if not set(request.agents) <= CLI_AGENTS.keys():
            raise InvalidError(f"agents: each must be {list_names(CLI_AGENTS)}.")
        return [name for name in CLI_AGENTS if name in request.agents]

    def _enrolled(self, facts: dict[str, str]) -> Worker | None:
        """The worker that the machine is. It is found by its credential's hash, so a machine cannot pose as another."""
        workers = self._roster.workers.values()
        return next((each for each in workers if each.enrolment.secret_hash == facts.get("enrolment")), None)

    async def _await_service(self, worker: Worker, earlier_connection: object, layout: Layout) -> None:
        """Wait until the installed service has connected. Raises UnavailableError if it does not."""

        def is_working() -> bool:
            """Has the service connected? The connection that only enrolled it has no agents, not even `exec`."""
            capabilities = worker.enrolment.capabilities
            is_new = worker.connection not in (None, earlier_connection)
            return is_new and capabilities is not None and "exec" in capabilities.agent_commands

        with trio.move_on_after(ONLINE_SECONDS):
            return await self._roster_changed.until(is_working)
        journal = "sudo journalctl" if layout.account else "journalctl --user"
        raise UnavailableError(f"The service started but did not connect; `{journal} -u brevi-worker` there says why.")


class _SshLogin:
    """One login, and all that was said during it."""

    def __init__(self, machine: "Machine", listener: ProgressListener) -> None:
        self._machine = machine
        self._listener = listener
        self._output: deque[str] = deque(maxlen=MAX_OUTPUT_LINES)
        key = machine.host_key
        if key.status == "recorded":
            self.step(f"Recorded the new {key.algorithm} host key {key.fingerprint} in {key.file}")

    def step(self, text: str) -> None:
        self._say(Progress(type="step", text=text))

    async def run(self, bundle: Bundle) -> dict[str, str]:
        """Run the bundle's script, and return the facts that it told. Raises InstallerError if it fails."""
        facts: dict[str, str] = {}
        last_lines: deque[str] = deque(maxlen=3)

        def hear(line: str) -> None:
            kind, _, text = line.removeprefix(MARK).partition(" ")
            if not line.startswith(MARK):
                if line.strip():
                    last_lines.append(line.strip()[:300])
                    self._say(Progress(type="log", text=line.rstrip()))
            elif kind == "step":
                last_lines.clear()
                self.step(text)
            elif kind in ("error", "enrolment", "started"):
                facts[kind] = text

        status = await self._machine.run(bundle.command, bundle.archive, hear)
        if status != 0:
            cause = facts.get("error", f"The installer stopped with status {status}.")
            raise InstallerError(cause + (f" It last said: {' / '.join(last_lines)}" if last_lines else ""))
        return facts

    def outcome(self, summary: str, worker: Worker | None, start_command: str | None = None) -> Provisioned:
        lines = [*self._output, summary]
        if start_command:
            lines.append(f"Run there: {start_command}")
        return Provisioned(
            summary=summary,
            output="\n".join(lines),
            host_key=self._machine.host_key,
            worker_id=worker.id if worker else None,
            start_command=start_command,
        )

    def _say(self, progress: Progress) -> None:
        self._output.append(progress.text)
        self._listener(progress)


class InstallerError(BreviError):
    """The script on the other machine has failed."""

    status = 502
