"""Proving a past fix, by the very steps that an agent's change goes through."""

from brevi_worker.phases.job import Bench
from brevi_worker.phases.pipeline import Pipeline
from brevi_worker.phases.prepare import prepare


async def replay_fix(bench: Bench, fix: str) -> None:
    """The dispatch's agent is a command that takes the fix from the mirror, which its sandbox can read."""
    job = await prepare(bench)
    await job.mirror.obtain(fix, bench.remote)
    await Pipeline(job).run()
