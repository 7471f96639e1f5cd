"""The base's trial, which is run once for each commit and recipe, by whichever run needs it first."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

import msgspec

from brevi import __version__
from brevi_worker.git.locks import hold, hold_if_free
from brevi_worker.proof.outcomes import Trial
from brevi_worker.proof.trials import run_trial, unlogged
from brevi_worker.workspace.job import Job

KEPT_TRIALS = 20  # per repository


def known_base_trial(job: Job, commit: str) -> Trial | None:
    """The base's trial, if this worker has finished one."""
    try:
        return msgspec.msgpack.decode(_record(job, commit).read_bytes(), type=Trial)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


async def base_trial(job: Job, commit: str, *, afresh: bool = False) -> Trial:
    """Run the base's trial, or wait for the run that already is. With `afresh`, it is run in any case, and logged."""
    record = _record(job, commit)
    async with hold(record.with_suffix(".lock")):
        if not afresh and (known := known_base_trial(job, commit)):
            return known
        trial = await run_trial(job if afresh else unlogged(job), commit, base=None)
        if not trial.failed_setup:  # which may pass next time
            draft = record.with_suffix(".draft")
            draft.write_bytes(msgspec.msgpack.encode(trial))
            draft.replace(record)
    _forget_oldest(record.parent)
    return trial


def _record(job: Job, commit: str) -> Path:
    recipe = job.recipe.model_dump(exclude={"instructions", "known_failures", "covers"})
    # Other tools, or other hosts within reach, can give other results.
    machine = [__version__, os.environ.get("PATH"), job.tools.identity, job.sandboxes.config.model_dump()]
    key = hashlib.sha256(json.dumps([commit, recipe, machine]).encode()).hexdigest()
    return job.disk.caches / job.mirror.path.name / "base" / f"{key}.trial"


def _forget_oldest(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):  # another run is doing the same
        records = sorted(folder.glob("*.trial"), key=lambda record: record.stat().st_mtime, reverse=True)
        for record in records[KEPT_TRIALS:]:
            lock = record.with_suffix(".lock")
            with hold_if_free(lock) as is_idle:
                if is_idle:
                    record.unlink()
                    lock.unlink()
