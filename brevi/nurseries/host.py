"""The host's nursery tree. It stops from the inside out: local worker, doors and pollers, then the store."""

import gc
import json
import logging
import os
import resource
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import trio

from brevi.api.doors import management_door
from brevi.api.transport.listener import HttpListener, bind
from brevi.integrations.git_identity import operator_identity, operator_signs
from brevi.nurseries.branches import start_branches, start_restarting
from brevi.nurseries.local_worker import supervise_local_worker
from brevi.nurseries.upkeep import (
    copy_database_forever,
    is_not_about_damage,
    keep_reserve_forever,
    reporting_damage,
    stop_at_damage,
)
from brevi.nurseries.warm_up import warm_up
from brevi.protocol.errors import ConflictError
from brevi.protocol.management.health import HostExecution
from brevi.protocol.settings.config import Config
from brevi.rules.settings.names import Document
from brevi.services.api_wiring import ApiServices
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.fleet.joining import DialAddress
from brevi.services.settings import Settings
from brevi.services.wiring import Services
from brevi.store.importer import awaits_import, import_home
from brevi.store.store import Store
from brevi.system.daemon import start_logging, stop_on_signal, wait_for_lock
from brevi.system.files import replace_file
from brevi.system.groups import ungrouped
from brevi.system.home import make_home

log = logging.getLogger(__name__)

LOCK_SECONDS = 0.5
TEMPORARY_LOCK_SECONDS = 5  # long enough for an idle temporary host to leave
FLUSH_SECONDS = 1.5
FIRST_USE_SECONDS = 10
IDLE_SECONDS = 1
OPEN_FILES = 16_384
NO_LOCAL_WORKER = "The running host was started with --no-local-worker; restart it without that to run here."


@dataclass(frozen=True)
class HostOptions:
    """How a command wants its host started."""

    home: Path
    port: int | None = None
    token: str | None = None
    settings: Document | None = None  # merged into config.json before it is read
    local_worker: bool = True
    temporary: bool = False  # started by a command that needed a host, and gone once that is done


@dataclass(frozen=True)
class Ready:
    """Where a host that has just started can be reached."""

    url: str
    token: str
    config: Config
    execution_problem: str | None
    fleet_url: str | None
    api_url: str | None
    forges: list[str]  # the titles of those that are connected
    trackers: list[str]  # and of those that are watched


def run_host(options: HostOptions, on_ready: Callable[[Ready], None]) -> None:
    start_logging("host")
    for handler in logging.root.handlers:
        handler.addFilter(is_not_about_damage)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard % 2**63)), hard))
    with ungrouped():
        trio.run(_host, options, on_ready)


async def _host(options: HostOptions, on_ready: Callable[[Ready], None]) -> None:
    trio.lowlevel.current_task().name = "host"
    make_home(options.home)
    stop = trio.Event()
    with await _lock_home(options.home), Store(options.home) as store, reporting_damage(store):
        if options.settings:
            Settings(options.home, Broadcast()).update(options.settings)
        if awaits_import(store):
            await _move_in(store)
        services = Services(store)
        services.dispatcher.only_requested = options.temporary
        services.history.files_at_once = options.temporary
        api = ApiServices(services)
        services.restore()
        async with trio.open_nursery() as last:
            await last.start(stop_on_signal, stop, name="signals")
            last.start_soon(store.write_forever, name="store writer")
            last.start_soon(stop_at_damage, store, stop, name="damage watch")
            async with trio.open_nursery() as nursery:
                await _serve(nursery, api, options, on_ready, stop)
                nursery.cancel_scope.cancel()
            with trio.move_on_after(FLUSH_SECONDS):
                await store.caught_up()
            last.cancel_scope.cancel()


async def _move_in(store: Store) -> None:
    log.info("This is the TypeScript brevi's home; importing it.")
    done = await import_home(store, store.home)
    for warning in done.warnings:
        log.warning("%s", warning)
    log.info("Imported %d runs, of which %d are queued again.", done.runs, done.requeued)


async def _serve(
    nursery: trio.Nursery, api: ApiServices, options: HostOptions, on_ready: Callable[[Ready], None], stop: trio.Event
) -> None:
    services = api.core
    config = services.settings.config
    token = options.token or secrets.token_urlsafe(32)
    wanted_port = 0 if options.temporary else config.server.port if options.port is None else options.port
    bound = bind("127.0.0.1", wanted_port, "--port or server.port")
    port = bound.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    services.joining.address = DialAddress(url)
    server_file = options.home / "server.json"
    try:
        async with trio.open_nursery() as first:
            if options.local_worker:
                first.start_soon(supervise_local_worker, services, url, name="local worker")
            else:
                services.local_runs.set_execution(HostExecution(kind="none", reason="disabled", detail=NO_LOCAL_WORKER))
            services.dispatch_builder.author = await operator_identity()
            services.dispatch_builder.host_signs = await operator_signs()
            listener = HttpListener(bound, management_door(api, token))
            start_branches(nursery, services, temporary=options.temporary)
            start_restarting(nursery, "database copier", partial(copy_database_forever, services.store))
            start_restarting(nursery, "disk reserve", partial(keep_reserve_forever, services))
            if not options.temporary:
                services.notice_sender.loopback_url = url
                start_restarting(nursery, "warm-up", warm_up)
                start_restarting(nursery, "webhook sender", api.webhook_sender.send_forever)
                start_restarting(nursery, "pool sweep", services.joining.pools.forget_gone_forever)
                _start_remote_listeners(nursery, api)
            server = {"port": port, "token": token, "pid": os.getpid(), "temporary": options.temporary}
            replace_file(server_file, json.dumps(server).encode())
            gc.freeze()  # what start-up made lives as long as the process, so collections need not walk it
            nursery.start_soon(listener.serve, name="management listener")
            if options.temporary:
                nursery.start_soon(_stop_when_idle, services, listener, stop, name="idle timer")
            first.start_soon(_announce, api, url, token, on_ready)
            await stop.wait()
            services.dispatcher.is_stopped = True
            server_file.unlink(missing_ok=True)
            first.cancel_scope.cancel()
    finally:
        server_file.unlink(missing_ok=True)


async def _announce(api: ApiServices, url: str, token: str, on_ready: Callable[[Ready], None]) -> None:
    services = api.core
    api_url = api.listener.url if api.listener else None
    problem = await services.local_runs.problem()
    address = services.joining.address
    fleet_url = address.url if address.is_remote else None
    accounts = services.accounts
    forges = [site.connector.title for site in accounts.forges.sites if site.account.token]
    trackers = [account.connector.title for name, account in accounts.trackers.items() if accounts.is_watched(name)]
    on_ready(Ready(url, token, services.settings.config, problem, fleet_url, api_url, forges, trackers))


def _start_remote_listeners(nursery: trio.Nursery, api: ApiServices) -> None:
    config = api.core.settings.config
    if not (config.fleet.host or config.api.host or config.team.url):
        return
    from brevi.nurseries import remote_listeners  # cryptography is slow

    if config.fleet.host:
        nursery.start_soon(remote_listeners.open_fleet_listener(api.core).serve, name="fleet listener")
    if config.api.host:
        nursery.start_soon(remote_listeners.open_api_listener(api).serve, name="api listener")
    if config.team.url:
        nursery.start_soon(remote_listeners.open_team_listener(api).serve, name="team listener")
        start_restarting(nursery, "session expiry", api.sessions.end_expired_forever)


async def _lock_home(home: Path) -> BinaryIO:
    server_file = home / "server.json"
    holder = _read_holder(server_file)
    is_steady = holder.get("temporary") is False
    if lock := await wait_for_lock(home / "host.lock", LOCK_SECONDS if is_steady else TEMPORARY_LOCK_SECONDS):
        server_file.unlink(missing_ok=True)
        return lock
    holder = _read_holder(server_file)
    if holder.get("temporary"):
        raise ConflictError(f"A `brevi run` is using {home}; wait for it to end, or set BREVI_HOME to another folder.")
    who = f" (process {holder['pid']})" if "pid" in holder else ""
    raise ConflictError(f"Another host is running on {home}{who}; stop it, or set BREVI_HOME to another folder.")


def _read_holder(server_file: Path) -> dict[str, object]:
    with suppress(OSError, ValueError):
        return dict(json.loads(server_file.read_bytes()))
    return {}


async def _stop_when_idle(services: Services, listener: HttpListener, stop: trio.Event) -> None:
    leave_at = trio.current_time() + FIRST_USE_SECONDS
    visits = 0
    while trio.current_time() < leave_at:
        await trio.sleep(0.1)
        in_use = services.dispatcher.requested or any(each.is_operator for each in listener.connections)
        if in_use or listener.operator_visits > visits:
            leave_at = trio.current_time() + IDLE_SECONDS
            visits = listener.operator_visits
    stop.set()
