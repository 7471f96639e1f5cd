"""Pools: one token that enrols any number of workers, each for only as long as it is there."""

import logging
import secrets
from math import inf

import trio

from brevi.protocol.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from brevi.protocol.management.fleet import POOL_TOKEN_PREFIX, IssuedPool, Pool, PoolsResponse, PoolView
from brevi.protocol.worker.pairing_again import hash_secret
from brevi.services.fleet.roster import RejectionError, Roster, Worker, clean_name
from brevi.system.clock import timestamp
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

MAX_POOLS = 100
MAX_MEMBERS = 1000
GONE_SECONDS = 30  # several of a worker's longest pauses between tries


class Pools:
    """Makes and revokes pools, lets workers join them, and forgets the members that have gone."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._changed = Wakeup()

    def listing(self) -> PoolsResponse:
        return PoolsResponse(pools=[self._view(pool) for pool in self._roster.pools.values()])

    def members(self, pool: Pool) -> list[Worker]:
        return [worker for worker in self._roster.workers.values() if worker.enrolment.pool_id == pool.id]

    def create(self, name: str, token_suffix: str, host_url: str) -> IssuedPool:
        pools = self._roster.pools
        name = clean_name(name)
        if not name:
            raise InvalidError("A pool's name cannot be empty.")
        if any(pool.name == name for pool in pools.values()):
            raise ConflictError(f'There is already a pool called "{name}"; choose another name, or revoke that one.')
        if len(pools) >= MAX_POOLS:
            raise ConflictError(f"A host may have {MAX_POOLS} pools; revoke one first.")
        token = f"{POOL_TOKEN_PREFIX}{secrets.token_hex(32)}{token_suffix}"
        demand_token = f"brv_demand_{secrets.token_hex(32)}"
        pool = Pool(
            id=f"pool-{secrets.token_hex(5)}",
            name=name,
            created_at=timestamp(),
            token_hash=hash_secret(token),
            demand_token_hash=hash_secret(demand_token),
        )
        pools[pool.id] = pool
        self._roster.save()
        return IssuedPool(**dict(self._view(pool)), token=token, demand_token=demand_token, host=host_url)

    def revoke(self, pool_id: str) -> None:
        """Delete the pool and its workers, any of which may have joined with a token that leaked."""
        pool = self._roster.pools.pop(pool_id, None)
        if pool is None:
            raise NotFoundError(f"There is no pool {pool_id}; `brevi worker pool list` shows them.")
        for worker in self.members(pool):
            self._roster.revoke(worker.id)
        self._roster.save()

    def join(self, token: str, name: str) -> tuple[Worker, str]:
        """Enrol a worker with a pool's token. Returns it with its credential."""
        shown = hash_secret(token)
        pool = next((pool for pool in self._roster.pools.values() if pool.token_hash == shown), None)
        if pool is None:
            advice = "get a new one with `brevi worker pool create`."
            raise RejectionError("invalid-token", f"This pool token is unknown or revoked; {advice}")
        if len(self.members(pool)) >= MAX_MEMBERS:
            raise RejectionError("invalid-token", f"The pool {pool.name} is full, at {MAX_MEMBERS:,} workers.")
        return self._roster.admit(name, pool.id)

    def of_demand_token(self, token: str) -> Pool:
        shown = hash_secret(token)
        for pool in self._roster.pools.values():
            if pool.demand_token_hash == shown:
                return pool
        raise ForbiddenError("This needs a pool's demand token as the bearer token, or a worker's with its workerId.")

    async def forget_gone_forever(self) -> None:
        """Revoke the members that stay away. One that holds a lease stays, since it may yet come back with the run."""
        gone_at: dict[Worker, float] = {}
        while True:
            now = trio.current_time()
            away = [each for each in self._roster.workers.values() if each.enrolment.pool_id and not each.connection]
            gone_at = {worker: gone_at.get(worker, now + GONE_SECONDS) for worker in away}
            for worker in away:
                if not worker.lease_ids and (gone_at[worker] <= now or worker.enrolment.state == "draining"):
                    log.info("Worker %s has left its pool.", worker.enrolment.name, extra={"worker_id": worker.id})
                    self._roster.revoke(worker.id)
            with trio.move_on_at(min((at for at in gone_at.values() if at > now), default=inf)):
                await self._changed.take()

    def see_workers(self) -> None:
        if self._roster.pools:  # every lease is news here, and most hosts have no pool
            self._changed.notify()

    def _view(self, pool: Pool) -> PoolView:
        return PoolView(id=pool.id, name=pool.name, created_at=pool.created_at, workers=len(self.members(pool)))
