"""How much work there is, for a pool's autoscaler and for a worker's supervisor."""

from brevi.protocol.management.fleet import FleetDemand, OwnDemand, Pool, PoolDemand
from brevi.rules.scheduling.run_queue import Lane
from brevi.services.fleet.roster import Worker
from brevi.services.wiring import Services


def fleet_demand(services: Services, asker: Worker) -> FleetDemand:
    """How busy the fleet and this worker are, by which its supervisor decides whether to stop it."""
    connected = [worker for worker in services.roster.workers.values() if worker.connection]
    return FleetDemand(
        queued_runs=len(services.dispatcher.queue),
        active_runs=len(services.leases.live),
        connected_workers=len(connected),
        spare_capacity=sum(worker.free_slots for worker in connected if worker.enrolment.state == "active"),
        worker=OwnDemand(
            id=asker.id,
            connected=asker.connection is not None,
            state=asker.enrolment.state,
            active_runs=len(asker.lease_ids),
            attach_sessions=services.terminals.count_on(asker),
        ),
    )


def pool_demand(services: Services, pool: Pool) -> PoolDemand:
    """How many slots the pool should have: one for each run that it holds, or could start."""
    # To its scaler, a draining worker is already gone. Counting its runs would start a replacement with nothing to do.
    staying = [worker for worker in services.joining.pools.members(pool) if worker.enrolment.state == "active"]
    ready = ready_runs(services)
    active = sum(len(worker.lease_ids) for worker in staying)
    return PoolDemand(ready_runs=ready, active_runs=active, wanted_slots=ready + active)


def ready_runs(services: Services) -> int:
    """The queued runs that one more remote worker would start."""
    lanes: set[Lane] = set()
    while lane := services.dispatcher.queue.next_lane(lanes):
        lanes.add(lane)
    unfinished = services.runs.unfinished
    return sum(len(lane.entries) for lane in lanes if services.dispatcher.lacks_only_a_worker(unfinished[lane.first]))
