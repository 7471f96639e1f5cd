"""How the host stands at this moment, for `brevi status` and the metrics."""

import os
from collections import Counter

from brevi import __version__
from brevi.protocol.management.health import HostStatus
from brevi.protocol.work.runs import Run, RunStatus
from brevi.services.fleet.roster import Worker
from brevi.services.status.demand import ready_runs
from brevi.services.wiring import Services

UNFINISHED: tuple[RunStatus, ...] = ("queued", "preparing", "running", "finalizing", "waiting")
WORKER_STATES = ("online", "draining", "offline")


def host_status(services: Services) -> HostStatus:
    runs = [state.run for state in services.runs.unfinished.values() if not state.run.errand]
    statuses = Counter(run.status for run in runs)
    workers = services.roster.workers.values()
    states = Counter(map(_state_of, workers))
    address = services.joining.address
    reasons = Counter(run.queue_reason for run in runs if run.status == "queued" and run.queue_reason)
    return HostStatus(
        version=__version__,
        pid=os.getpid(),
        home=str(services.store.home),
        fleet_url=address.url if address.is_remote else None,
        storage_error=services.store.problem,
        runs={status: statuses[status] for status in UNFINISHED},
        awaiting_approval=sum(run.awaiting in ("plan", "change") for run in runs),
        needs=_tickets_by_need(runs),
        ready_runs=ready_runs(services),
        queue_reasons=dict(reasons.most_common()),
        alerts=[alert.message for alert in services.alerts.standing.values() if alert.cause != "worker"],
        workers={state: states[state] for state in WORKER_STATES},
        worker_problems={worker.enrolment.name: worker.problem for worker in workers if worker.problem},
        leases=len(services.leases.live),
        free_slots=sum(worker.free_slots for worker in workers if _state_of(worker) == "online" and not worker.problem),
        connectors={name: account.status for name, account in services.accounts.by_name.items()},
        notice_problems=services.notice_urls.problems(),
        spent_today_usd=services.budgets.spent_today(),
        daily_budget_usd=services.settings.config.budget.daily_usd,
    )


def _state_of(worker: Worker) -> str:
    if not worker.connection:
        return "offline"
    return "draining" if worker.enrolment.state == "draining" else "online"


def _tickets_by_need(runs: list[Run]) -> dict[str, list[str]]:
    tickets: dict[str, list[str]] = {}
    for run in runs:
        if run.need:
            tickets.setdefault(run.need.label, []).append(run.ticket.identifier)
    return tickets
