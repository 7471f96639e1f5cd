"""The host's background work. A temporary host does only what its own runs need."""

from functools import partial

import trio

from brevi.nurseries.core import start_core, start_restarting
from brevi.protocol.dispatch import Dispatch
from brevi.protocol.fleet import Enrolment, FleetResponse, WorkerView
from brevi.protocol.runs import Run
from brevi.services.runs.log_filing import file_logs_forever
from brevi.services.wiring import Services
from brevi.system.config_watch import watch_config

WARM_UP_PAUSE_SECONDS = 0.2


def start_branches(nursery: trio.Nursery, services: Services, *, temporary: bool) -> None:
    start_core(nursery, services)
    config_file = services.store.home / "config.json"
    start_restarting(nursery, "config watch", partial(watch_config, config_file, services.settings.reload))
    start_restarting(nursery, "pull request writer", services.deliveries.send_forever)
    start_restarting(nursery, "pull request commenter", services.pull_posts.send_forever)
    accounts = services.accounts
    for account in [accounts.forge] if temporary else accounts.by_name.values():
        start_restarting(nursery, f"{account.connector.title} token refresh", account.keep_fresh)
    start_restarting(nursery, "borrowed login watch", accounts.models.keep_fresh)
    start_restarting(nursery, f"{accounts.storage.title} login", accounts.storage.log_in_when_asked)
    start_restarting(nursery, "commit author lookup", accounts.commit_author.look_up_forever)
    start_restarting(nursery, "parked run watch", services.waits.watch_forever)
    start_restarting(nursery, "retention", services.retention.sweep_forever)
    filing = partial(file_logs_forever, services.store, services.history)
    start_restarting(nursery, "log filing", filing)
    if temporary:
        return
    nursery.start_soon(_build_shapes, name="warm-up")
    start_restarting(nursery, "repository watch", services.repo_watch.watch_forever)
    start_restarting(nursery, "pull request watch", services.pull_watch.watch_forever)
    start_restarting(nursery, "archive timers", services.archive.sweep_forever)
    for poller in services.pollers:
        start_restarting(nursery, f"{poller.source} poller", poller.poll_forever)
        writer = partial(services.ticket_updates.send_forever, poller.source)
        start_restarting(nursery, f"{poller.source} ticket writer", writer)


async def _build_shapes() -> None:
    """Pydantic builds each at its first use. Better after start-up than while a dashboard or a run waits."""
    for shape in (Enrolment, WorkerView, FleetResponse, Run, Dispatch):
        await trio.sleep(WARM_UP_PAUSE_SECONDS)
        shape.model_rebuild()
