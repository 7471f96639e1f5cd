"""What the train's page says: what to look at in a change, what its CI comes to, and how to merge it by hand."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from brevi.protocol.management.merging import CiVerdict, Concern
from brevi.protocol.work.runs import Run
from brevi.protocol.worker.reviews import REVIEW
from brevi.rules.lifecycle import approvals
from brevi.rules.pulls.ci import PENDING, RED, CommitChecks
from brevi.rules.remotes import is_local

MAX_NAMES = 3
PASSED = ("success", "neutral", "skipped")


class HandMerge(NamedTuple):
    """One change for a person to merge with git."""

    identifier: str
    branch: str
    head: str


def concerns_of(run: Run, head: str, *, has_review_findings: bool) -> list[Concern]:
    """What to look at in the run's change, whose branch is at `head`."""
    concerns = []
    proof = run.proof
    if proof and proof.commit != head:
        concerns.append(Concern(text="Someone has pushed to its branch since its own proof"))
    for finding in (proof and proof.findings) or ():
        if finding.level in ("bad", "warn"):
            concerns.append(Concern(text=finding.title, names=finding.names[:MAX_NAMES]))
    approval = approvals.of_proof(run)
    ci_files = approval.ci_files if approval else []
    check_files = [path for path in (proof and proof.edited_config) or () if path not in ci_files]
    stray_files = [note.path for note in (run.result and run.result.stray_files) or ()]
    lists = {
        "It edits CI": ci_files,
        "It edits what the checks do": check_files,
        "It deletes tests": proof and proof.deleted_tests,
        "It turns tests off": proof and proof.skipped_tests,
        "It has files that may not belong": stray_files,
    }
    concerns += [Concern(text=text, names=names[:MAX_NAMES]) for text, names in lists.items() if names]
    if has_review_findings:
        text = "The review had findings, which went back to the agent"
        concerns.append(Concern(text=text, is_serious=False, artifact=REVIEW))
    return concerns


def ci_verdict(checks: CommitChecks) -> CiVerdict:
    """A commit's checks in one word. A cancelled check, or one that the account may not read, is not a pass."""
    statuses = {check.status for check in checks.of_ci}
    if failed := [check.name for check in checks.of_ci if check.status in RED]:
        return CiVerdict(state="failed", failed=failed)
    if statuses.intersection(PENDING):
        return CiVerdict(state="running")
    if checks.unread or statuses.difference(PASSED):
        return CiVerdict(state="unknown")
    return CiVerdict(state="passed" if statuses else "none")


def commands_to_merge(remote: str, base_branch: str, base: str, merges: Sequence[HandMerge]) -> str:
    """A shell command that merges the proven heads onto the proven base. The branch gets all of them, or none.

    It is for a clone of `remote`, or for the repository itself if that is a path. Its last step is a fast-forward,
    which git refuses if the base has moved.
    """
    branch = shlex.quote(base_branch)
    lines = [f"git switch --detach {base}"]
    for merge in merges:
        message = shlex.quote(f"Merge {merge.identifier} from {merge.branch}")
        lines.append(f"git merge --no-ff -m {message} {merge.head}")
    if _is_working_copy(remote):
        lines = [f"cd {_quoted_path(remote)}", *lines, f"git push . HEAD:{branch}", f"git switch {branch}"]
    else:
        lines = ["git fetch origin", *lines, f"git push origin HEAD:{branch}"]
    return " &&\n".join(lines)


def _is_working_copy(remote: str) -> bool:
    """Is it a path, and not named as a bare repository is?"""
    return is_local(remote) and not remote.rstrip("/").endswith(".git")


def _quoted_path(remote: str) -> str:
    path = remote.removeprefix("file://")
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
