"""How much work there is for a pool, which is what its autoscaler sizes it by."""

from brevi.protocol.fleet import Pool, PoolDemand
from brevi.rules import orders
from brevi.rules.labels import choices_of
from brevi.rules.remotes import is_github, is_local
from brevi.rules.run_queue import Lane
from brevi.services.assembly import Services
from brevi.store.runs import RunRecord


def pool_demand(services: Services, pool: Pool) -> PoolDemand:
    # To its scaler, a draining worker is already gone. Counting its runs would start a replacement with nothing to do.
    staying = [worker for worker in services.fleet.pools.members(pool) if worker.enrolment.state == "active"]
    ready, active = ready_runs(services), sum(len(worker.lease_ids) for worker in staying)
    return PoolDemand(ready_runs=ready, active_runs=active, wanted_slots=ready + active)


def ready_runs(services: Services) -> int:
    """The queued runs that one more remote worker would start."""
    lanes: set[Lane] = set()
    while lane := services.dispatcher.queue.next_lane(lanes):
        lanes.add(lane)
    unfinished = services.runs.unfinished
    return sum(len(lane.entries) for lane in lanes if _lacks_only_a_worker(services, unfinished[lane.first]))


def _lacks_only_a_worker(services: Services, record: RunRecord) -> bool:
    """Its queueReason cannot tell: with no worker connected, that hides every other obstacle."""
    dispatcher, ticket, order = services.dispatcher, record.run.ticket, record.brief.order
    repo = orders.repo_for(services.settings.config, ticket.repo, order)
    if repo is None or is_local(repo.remote) or order.checkout:
        return False
    return not (
        (record.run.id not in dispatcher.requested and services.holds.reason(ticket.repo))
        or choices_of(ticket.labels).problem
        or dispatcher._why_not_now(record, dispatcher.agent_of(record))
        or (is_github(repo.remote) and services.accounts.github_problem(needs_author=not dispatcher.author))
    )
