"""The worker's nursery tree. It stops its runs first, and its link once the host has heard about them."""

import logging
import os
import platform
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import trio

from brevi import __version__
from brevi.protocol.errors import ConflictError, InvalidError, UnavailableError
from brevi.protocol.settings.commits import COMMIT_RULES_FEATURE
from brevi.protocol.settings.config import SandboxConfig
from brevi.protocol.work.errands import ERRANDS_FEATURE, TRAIN_FEATURE
from brevi.protocol.work.stacking import STACKS_FEATURE
from brevi.protocol.worker.frames import RECEIPTS_FEATURE, WorkerCapabilities
from brevi.system.config_file import load_config
from brevi.system.config_watch import watch_config
from brevi.system.daemon import stop_on_signal, wait_for_lock
from brevi_worker.agents import available_commands
from brevi_worker.executor import PhaseExecutor
from brevi_worker.link.credentials import WorkerCredentials
from brevi_worker.link.dial import dial
from brevi_worker.link.leases import HeldLeases
from brevi_worker.link.link import Link
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.probe import sandbox_problem

log = logging.getLogger(__name__)

LOCK_SECONDS = 5  # a killed host's worker takes a moment to leave
HAND_BACK_SECONDS = 1.5
ARCHITECTURES = {"x86_64": "x64", "aarch64": "arm64"}


class NoSandboxError(UnavailableError):
    """This machine cannot run a sandbox, so the worker cannot start."""


@dataclass(frozen=True)
class WorkerOptions:
    """What the command line says of how the worker is to run."""

    home: Path
    credentials: WorkerCredentials
    name: str
    concurrency: int | None
    is_local: bool
    drain_minutes: float


async def run_worker(options: WorkerOptions) -> None:
    """Run the worker until a signal, a revoke, a finished drain or the end of its host stops it."""
    home = options.home
    stop = trio.Event()
    leaving = trio.Event() if options.credentials.pool_token else None
    config = load_config(home)
    if problem := await sandbox_problem(Sandboxes(config.sandbox, home)):
        raise NoSandboxError(problem)
    lock = await wait_for_lock(home / "worker.lock", LOCK_SECONDS)
    if lock is None:
        raise ConflictError(f"Another worker is using {home}; stop it, or set BREVI_HOME to another folder.")
    capabilities = WorkerCapabilities(
        os=sys.platform,
        arch=ARCHITECTURES.get(platform.machine(), platform.machine()),
        max_concurrency=options.concurrency or config.sandbox.concurrency,
        version=__version__,
        agent_commands=available_commands(config.agent.command),
        features=[
            "proof",
            "batch",
            "repo-query",
            "renewal",
            "steer",
            "attach",
            COMMIT_RULES_FEATURE,
            ERRANDS_FEATURE,
            STACKS_FEATURE,
            TRAIN_FEATURE,
            RECEIPTS_FEATURE,
        ],
    )
    settings = _CurrentSettings(home, config.sandbox, options.concurrency)
    executor = PhaseExecutor(home, settings)
    with lock:
        async with trio.open_nursery() as nursery:
            await nursery.start(stop_on_signal, stop, leaving)
            if options.is_local:
                print("ready", flush=True)
                nursery.start_soon(_stop_with_host, stop)
            slots = capabilities.max_concurrency
            with closing(HeldLeases(nursery, home / "spool", executor, slots, find_problem=executor.problem)) as leases:
                nursery.start_soon(executor.serve, leases.link.ask_for_heartbeat, name="retention")
                link = Link(dial, options.credentials, options.name, capabilities, leases, executor)
                nursery.start_soon(_stop_when_revoked, link, stop, name="link")
                if not options.concurrency:
                    nursery.start_soon(_follow_concurrency, home, settings, leases, name="config watch")
                if leaving is not None:
                    leases.link.leaving = leaving
                    nursery.start_soon(_stop_once_drained, leases, leaving, options.drain_minutes, stop, name="drain")
                await stop.wait()
                if leaving is not None:
                    leaving.set()  # so that its last heartbeat takes it off the roster
                await leases.hand_back(HAND_BACK_SECONDS)
                nursery.cancel_scope.cancel()
        if leaving is not None:
            options.credentials.forget()


async def _stop_once_drained(leases: HeldLeases, leaving: trio.Event, minutes: float, stop: trio.Event) -> None:
    await leaving.wait()
    if not stop.is_set():
        log.info("Leaving the pool once this worker's runs have ended, or in %g minutes.", minutes)
    with trio.move_on_after(minutes * 60):
        await leases.drain()
    stop.set()


async def _follow_concurrency(home: Path, settings: Callable[[], SandboxConfig], leases: HeldLeases) -> None:
    await watch_config(home / "config.json", lambda: leases.resize(settings().concurrency))


async def _stop_when_revoked(link: Link, stop: trio.Event) -> None:
    await link.keep()
    stop.set()


async def _stop_with_host(stop: trio.Event) -> None:
    """Stop the local worker when its stdin, a pipe from the host, closes."""
    async with trio.lowlevel.FdStream(os.dup(sys.stdin.fileno())) as lifeline:
        await lifeline.receive_some()
    stop.set()


class _CurrentSettings:
    """The `sandbox` section as config.json has it now, or as it last made sense, with `--concurrency` applied."""

    def __init__(self, home: Path, settings: SandboxConfig, concurrency: int | None) -> None:
        self._concurrency = concurrency
        self._home = home
        self._settings = settings

    def __call__(self) -> SandboxConfig:
        try:
            self._settings = load_config(self._home).sandbox
        except InvalidError as error:
            log.warning("%s The worker's settings are unchanged.", error)
        self._settings.concurrency = self._concurrency or self._settings.concurrency
        return self._settings
