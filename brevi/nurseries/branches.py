"""The host's background work. A temporary host does only what its own runs need."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from brevi.integrations.forges.named import NamedForgeConnector
from brevi.services.accounts.account import Account
from brevi.services.accounts.forges import ForgeSite
from brevi.services.runs.log_filing import file_logs_forever
from brevi.services.wiring import Services
from brevi.system.config_watch import watch_config

log = logging.getLogger(__name__)

RESTART_SECONDS = 10
HEAD_START_SECONDS = 0.1

Branch = Callable[[], Awaitable[None]]


def start_branches(nursery: trio.Nursery, services: Services, *, temporary: bool) -> None:
    start_core(nursery, services)
    branches = background_work(services, temporary=temporary)
    # It also files the logs as the host stops, however soon that is.
    start_restarting(nursery, "log filing", branches.pop("log filing"))

    async def start_background_work() -> None:
        # The first call to an outside service loads the trusted certificates, which would hold up the first answer.
        await trio.sleep(HEAD_START_SECONDS)
        for name, branch in branches.items():
            start_restarting(nursery, name, branch)

    nursery.start_soon(start_background_work, name="head start")


def start_core(nursery: trio.Nursery, services: Services) -> None:
    """Start the branches that runs cannot do without. A fault in one ends the host, which would else do nothing."""
    nursery.start_soon(services.leases.expire_forever, name="leases")
    nursery.start_soon(services.dispatcher.dispatch_forever, name="dispatcher")
    nursery.start_soon(services.dispatcher.explain_forever, name="queue reasons")
    nursery.start_soon(services.broadcast.send_snapshots_forever, name="snapshots")


def start_restarting(nursery: trio.Nursery, name: str, branch: Branch) -> None:
    """Start a branch whose fault is logged, and starts it afresh."""

    async def run() -> None:
        while True:
            try:
                return await branch()
            except Exception:
                log.exception("The %s failed; starting it again in %d s.", name, RESTART_SECONDS)
            await trio.sleep(RESTART_SECONDS)

    nursery.start_soon(run, name=name)


def background_work(services: Services, *, temporary: bool) -> dict[str, Branch]:
    """The pollers, writers and timers, by the name that `brevi status --tree` shows."""
    branches: dict[str, Branch] = {}
    config_file = services.store.home / "config.json"
    branches["config watch"] = partial(watch_config, config_file, services.settings.reload)
    accounts = services.accounts
    for account in accounts.by_name.values():
        if not isinstance(account.connector, NamedForgeConnector):
            branches |= _work_for(services, account, temporary=temporary)
    branches["forges"] = partial(_serve_named_forges, services, temporary=temporary)
    branches["borrowed login watch"] = accounts.models.keep_fresh
    branches[f"{accounts.storage.title} login"] = accounts.storage.log_in_when_asked
    branches["parked run watch"] = services.waits.watch_forever
    branches["outage probes"] = services.breakers.probe_forever
    branches["retention"] = services.retention.sweep_forever
    branches["trains"] = partial(services.trains.serve_forever, in_background=not temporary)
    filing = partial(file_logs_forever, services.store, services.history)
    branches["log filing"] = filing
    if temporary:
        return branches
    branches["search index"] = services.search.index_forever
    branches["repository watch"] = services.repo_watch.watch_forever
    branches["stacks"] = services.stacks.keep_forever
    branches["stack watch"] = services.stacks.watch_forever
    branches["merging"] = services.mergings.serve_forever
    branches["archive timers"] = services.archive.sweep_forever
    branches["notice timers"] = services.notice_topics.watch_forever
    branches["notice sender"] = services.notice_sender.send_forever
    return branches


def _work_for(services: Services, account: Account, *, temporary: bool) -> dict[str, Branch]:
    """The branches of one outside service, as a forge and as a tracker."""
    branches: dict[str, Branch] = {}
    name = account.connector.name
    site = next((site for site in services.accounts.forges.sites if site.account is account), None)
    if site:
        branches[f"{name} pull request writer"] = partial(services.deliveries.send_forever, site)
        branches[f"{name} pull request commenter"] = partial(services.pull_posts.send_forever, site)
        branches[f"{name} commit author lookup"] = site.commit_author.look_up_forever
        branches[f"{name} rules lookup"] = site.repo_facts.look_up_forever
    if site and site.personal:
        branches[f"{name} tokens for workers"] = site.git_tokens.issue_forever
        branches[f"{name} personal token refresh"] = site.personal.keep_fresh
    if site or not temporary:
        branches[f"{account.connector.title} token refresh"] = account.keep_fresh
    if temporary:
        return branches
    if site:
        branches[f"{name} pull request watch"] = services.new_pull_watch(site).watch_forever
    if name in services.accounts.trackers:
        branches[f"{name} poller"] = services.new_poller(name).poll_forever
        branches[f"{name} ticket writer"] = partial(services.ticket_updates.send_forever, name)
        branches[f"{name} hold writer"] = partial(services.hold_notices.send_forever, name)
    return branches


async def _serve_named_forges(services: Services, *, temporary: bool) -> None:
    """Run the branches of each entry of `forges`, from when the settings have it until they no longer do."""
    forges = services.accounts.forges
    served: set[ForgeSite] = set()

    async def serve(site: ForgeSite, branches: dict[str, Branch]) -> None:
        with site.lifetime:
            async with trio.open_nursery() as own:
                for name, branch in branches.items():
                    start_restarting(own, name, branch)
        services.tickets.forget(site.name)

    async with trio.open_nursery() as nursery:
        while True:
            named = {site for site in forges.sites if isinstance(site.connector, NamedForgeConnector)}
            for site in named - served:
                nursery.start_soon(serve, site, _work_for(services, site.account, temporary=temporary), name=site.name)
            served = named
            await forges.changed.take()
