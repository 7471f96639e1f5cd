"""How much work there is for a pool, which is what its autoscaler sizes it by."""

from brevi.protocol.fleet import Pool, PoolDemand
from brevi.rules.scheduling.run_queue import Lane
from brevi.services.wiring import Services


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
    return sum(len(lane.entries) for lane in lanes if services.dispatcher.lacks_only_a_worker(unfinished[lane.first]))
