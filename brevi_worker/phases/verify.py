"""Verify: the base's checks, on a fresh checkout of the exact commit, in a sandbox that the agent never had."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from brevi.protocol.frames import Patch
from brevi.protocol.runs import Check, Proof
from brevi_worker.phases.commands import UNATTENDED, Ran, run_command
from brevi_worker.phases.edited_tests import find_edited_tests
from brevi_worker.phases.failure import RunFailedError, brief, some
from brevi_worker.phases.job import Job
from brevi_worker.phases.prompts import describe_failure
from brevi_worker.phases.setup import set_up_fresh_tree
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.spec import ServiceError

MAX_LISTED_TESTS = 200


@dataclass
class Tried:
    ran: Ran
    first_try: Ran | None = None  # when that failed
    is_check: bool = True  # or else the set-up or the services failed, and no check was run
    red_on_base: bool = False


async def verify(job: Job) -> Proof:
    """Reports the proof, and leaves what the agent should hear of it in the journal."""
    journal, commands = job.journal, job.recipe.verify or []
    edited_tests = await find_edited_tests(job)
    proof = Proof(commit=journal.head, status="unverified", edited_tests=edited_tests[:MAX_LISTED_TESTS] or None)
    if commands:
        job.log.phase("verify", f"Verifying {journal.head[:12]} in a fresh sandbox")
        tried = await _run_checks(job, journal.head, commands, retry=True)
        failures = [one for one in tried if one.ran.exit_code]
        await _try_on_base(job, failures)
        proof.checks = [_record(job, number, one) for number, one in enumerate(tried, 1)]
        proof.status = "red" if failures else "green"
        journal.feedback = "\n\n".join(describe_failure(one.ran, red_on_base=one.red_on_base) for one in failures)
        job.log.system(f"{len(failures)} of {len(tried)} checks failed." if failures else "All checks passed.")
    else:
        job.log.phase("verify", "The change is not verified: there is nothing to run. Add `verify` to brevi.toml.")
    if edited_tests:
        job.log.system(f"The change touches tests: {some(edited_tests)}.")
    journal.proof = proof
    job.log.patch(Patch(proof=proof))
    return proof


def red_failure(proof: Proof) -> RunFailedError:
    failed = [check for check in proof.checks if check.exit_code]
    names = some([f"`{brief(check.command)}`" for check in failed])
    if all(check.red_on_base for check in failed):
        return RunFailedError("red-on-base", f"{names} failed, and does on the base too; mend the base and retry.")
    return RunFailedError("red", f"{names} still failed when the agent was done; see {failed[0].log}.")


async def _run_checks(job: Job, commit: str, commands: Sequence[str], *, retry: bool) -> list[Tried]:
    source, site = await job.source(commit), job.workspace.new_site()
    with ExitStack() as closing:
        closing.callback(job.disk.throw_away, site.path)
        closing.callback(job.report_refused_hosts, job.egress)
        await job.check_out(source, site)
        if failed := await set_up_fresh_tree(job, site, source):
            return [Tried(failed, is_check=False)]
        try:
            async with job.sandboxes.open(job.sandbox_spec(site, source.parts, UNATTENDED), job.log) as sandbox:
                return [await _try(job, sandbox, command, retry=retry) for command in commands]
        except ServiceError as error:
            said = job.log.redactor.redact(str(error))
            job.log.system(said)
            return [Tried(Ran("; ".join(job.recipe.start or ()), 1, 0, said.encode()), is_check=False)]


async def _try(job: Job, sandbox: Sandbox, command: str, *, retry: bool) -> Tried:
    ran = await run_command(job, sandbox, command)
    if not (ran.exit_code and retry):
        return Tried(ran)
    job.log.system(f"It exited with code {ran.exit_code}; trying once more.")
    return Tried(await run_command(job, sandbox, command), first_try=ran)


async def _try_on_base(job: Job, failures: Sequence[Tried]) -> None:
    """Each command is tried once per base commit, whichever run needs it first."""
    checks = [one for one in failures if one.is_check]
    if untried := [one.ran.command for one in checks if not _base_record(job, one.ran.command).exists()]:
        job.log.system(f"Trying the failed checks on the base, {job.journal.base[:12]}.")
        for one in await _run_checks(job, job.journal.base, untried, retry=False):
            if one.is_check:
                record = _base_record(job, one.ran.command)
                record.parent.mkdir(parents=True, exist_ok=True)
                record.write_text("red" if one.ran.exit_code else "green")
    for one in checks:
        record = _base_record(job, one.ran.command)
        one.red_on_base = record.exists() and record.read_text() == "red"


def _base_record(job: Job, command: str) -> Path:
    inputs = [job.journal.base, command, job.recipe.model_dump(exclude={"verify", "instructions"})]
    return job.disk.caches / job.mirror.path.name / "base" / hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def _record(job: Job, number: int, tried: Tried) -> Check:
    ran = tried.ran
    name = f"verify-{job.attempt}-{job.journal.head[:8]}-{number}.log"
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
