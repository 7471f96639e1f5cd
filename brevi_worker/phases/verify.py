"""Verify: the base's checks, on a fresh checkout of the exact commit, in a sandbox that the agent never had."""

import hashlib
import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import trio

from brevi.protocol.frames import Patch
from brevi.protocol.runs import Check, Proof, WithoutChange
from brevi_worker.git import history
from brevi_worker.git.locks import hold
from brevi_worker.phases.commands import UNATTENDED, Ran, describe_failure, run_command
from brevi_worker.phases.edited_tests import EditedTests, find_edited_tests
from brevi_worker.phases.failure import RunFailedError, brief, some
from brevi_worker.phases.job import Job
from brevi_worker.phases.setup import set_up_fresh_tree
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.spec import ServiceError

MAX_LISTED = 200
# Without the change a test may hang, which is a failure that is not worth waiting for.
LEAST_SECONDS_WITHOUT_CHANGE = 120
SLOWDOWN_WITHOUT_CHANGE = 10

_WITHOUT_CHANGE = {
    "fails": "The tests fail without the change, and pass with it.",
    "passes": "The tests pass without the change too, so they do not show that it works.",
    "inconclusive": "Whether the tests need the change is not known: what failed without it can fail anyway.",
}


@dataclass
class Tried:
    ran: Ran
    first_try: Ran | None = None  # when that failed
    is_check: bool = True  # or else the set-up or the services failed, and no check was run
    red_on_base: bool = False


async def prepare_proof(job: Job, background: trio.Nursery) -> None:
    """Call before the agent's turn."""


async def verify(job: Job) -> Proof:
    """Reports the proof, and leaves what the agent should hear of it in the journal."""
    journal, commands = job.journal, job.recipe.verify or []
    edited, proof = await find_edited_tests(job), Proof(commit=journal.head, status="unverified")
    if commands:
        job.log.phase("verify", f"Verifying {journal.head[:12]} in a fresh sandbox")
        tried = await _run_checks(job, journal.head, commands, retry=True)
        failures = [one for one in tried if one.ran.exit_code]
        await _try_on_base(job, journal.base, failures)
        proof.checks = [_record(job, str(number), one) for number, one in enumerate(tried, 1)]
        proof.status = "red" if failures else "green"
        journal.checking.feedback = "\n\n".join(
            ["## Checks that failed"]
            + [describe_failure(one.ran) + " It fails on the base too." * one.red_on_base for one in failures]
        )
        journal.checking.is_worth_a_round = bool(failures)
        job.log.system(f"{len(failures)} of {len(tried)} checks failed." if failures else "All checks passed.")
    else:
        job.log.phase("verify", "The change is not verified: there is nothing to run. Add `verify` to brevi.toml.")
    if proof.status == "green" and edited.written:
        proof.without_change = await _try_without_change(job, edited.files, proof.checks)
        job.log.system(_WITHOUT_CHANGE[proof.without_change.outcome])
    _point_out(job, proof, edited)
    journal.proof = proof
    job.log.patch(Patch(proof=proof))
    return proof


def red_failure(proof: Proof) -> RunFailedError:
    failed = [check for check in proof.checks if check.exit_code]
    names = some([f"`{brief(check.command)}`" for check in failed])
    if all(check.red_on_base for check in failed):
        return RunFailedError("red-on-base", f"{names} failed, and does on the base too; mend the base and retry.")
    return RunFailedError("red", f"{names} still failed when the agent was done; see {failed[0].log}.")


def _point_out(job: Job, proof: Proof, edited: EditedTests) -> None:
    def listed(doing: str, items: list[str]) -> list[str] | None:
        if items:
            job.log.system(f"The change {doing}: {some(items)}.")
        return items[:MAX_LISTED] or None

    proof.edited_tests = listed("touches tests", edited.files)
    proof.deleted_tests = listed("deletes tests", edited.deleted)
    proof.skipped_tests = listed("skips tests", edited.skipped)
    proof.edited_config = listed("edits CI or check configuration", edited.config)


async def _try_without_change(job: Job, tests: list[str], passed: Sequence[Check]) -> WithoutChange:
    """A failure counts only where the tests are what brings it about."""
    if len(tests) == len((await job.change()).paths):
        return WithoutChange(outcome="passes")  # that is the very tree that has just passed
    fork = await job.fork()
    job.log.system(f"Running the checks on {fork[:12]} with only the change's tests, which should fail there.")
    tree = await history.overlay(job.mirror, old=fork, new=job.journal.head, onto=fork, only=set(tests))
    commit = await history.commit_tree(job.mirror, tree, [fork], "Add only the tests")
    slowest = max(check.duration_ms for check in passed) / 1000
    seconds = max(LEAST_SECONDS_WITHOUT_CHANGE, SLOWDOWN_WITHOUT_CHANGE * slowest)
    tried = await _run_checks(job, commit, [check.command for check in passed], retry=False, seconds=seconds)
    failures = [one for one in tried if one.ran.exit_code]
    await _try_on_base(job, fork, failures)
    flaky = {check.command for check in passed if check.flaky}
    is_shown = any(one.is_check and not one.red_on_base and one.ran.command not in flaky for one in failures)
    checks = [_record(job, f"without-{number}", one) for number, one in enumerate(tried, 1)]
    return WithoutChange(outcome="fails" if is_shown else "inconclusive" if failures else "passes", checks=checks)


async def _run_checks(
    job: Job, commit: str, commands: Sequence[str], *, retry: bool, seconds: float = math.inf
) -> list[Tried]:
    source, site = await job.source(commit), job.workspace.new_site()
    with ExitStack() as closing:
        closing.callback(job.disk.throw_away, site.path)
        closing.callback(job.report_refused_hosts, job.egress)
        await job.check_out(source, site)
        if failed := await set_up_fresh_tree(job, site, source):
            return [Tried(failed, is_check=False)]
        try:
            async with job.sandboxes.open(job.sandbox_spec(site, source.parts, UNATTENDED), job.log) as sandbox:
                return [await _try(job, sandbox, command, retry=retry, seconds=seconds) for command in commands]
        except ServiceError as error:
            said = job.log.redactor.redact(str(error))
            job.log.system(said)
            return [Tried(Ran("; ".join(job.recipe.start or ()), 1, 0, said.encode()), is_check=False)]


async def _try(job: Job, sandbox: Sandbox, command: str, *, retry: bool, seconds: float) -> Tried:
    ran = await run_command(job, sandbox, command, most_seconds=seconds)
    if not (ran.exit_code and retry):
        return Tried(ran)
    job.log.system(f"It exited with code {ran.exit_code}; trying once more.")
    return Tried(await run_command(job, sandbox, command), first_try=ran)


async def _try_on_base(job: Job, base: str, failures: Sequence[Tried]) -> None:
    """Each command is tried once per base commit, whichever run needs it first."""
    checks = [one for one in failures if one.is_check]
    records = {one.ran.command: _base_record(job, base, one.ran.command) for one in checks}
    if not all(record.exists() for record in records.values()):
        async with hold(_base_record(job, base, "").with_suffix(".lock")):  # the candidates of a race come at once
            if untried := [command for command, record in records.items() if not record.exists()]:
                job.log.system(f"Trying the failed checks on the base, {base[:12]}.")
                for one in await _run_checks(job, base, untried, retry=False):
                    if one.is_check:
                        records[one.ran.command].write_text("red" if one.ran.exit_code else "green")
    for one in checks:
        record = records[one.ran.command]
        one.red_on_base = record.exists() and record.read_text() == "red"


def _base_record(job: Job, base: str, command: str) -> Path:
    inputs = [base, command, job.recipe.model_dump(exclude={"verify", "instructions"})]
    return job.disk.caches / job.mirror.path.name / "base" / hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def _record(job: Job, place: str, tried: Tried) -> Check:
    ran = tried.ran
    name = f"verify-{job.attempt}-{job.journal.head[:8]}-{place}.log"
    job.log.artifact(name, "log", b"\n".join(map(_transcript, filter(None, [tried.first_try, ran]))))
    return Check(
        command=ran.command,
        exit_code=ran.exit_code,
        duration_ms=ran.duration_ms,
        log=name,
        flaky=True if tried.first_try and ran.exit_code == 0 else None,
        red_on_base=tried.red_on_base or None,
    )


def _transcript(ran: Ran) -> bytes:
    output = ran.output if ran.output.endswith(b"\n") or not ran.output else ran.output + b"\n"
    return b"$ %s\n%s[exit code %d]\n" % (ran.command.encode(errors="replace"), output, ran.exit_code)
