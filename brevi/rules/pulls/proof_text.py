"""A run's proof in Markdown: the verdict, the summary, what a reviewer must look at, and then the checks."""

from collections.abc import Callable, Iterator, Sequence

from brevi.protocol.work.runs import Approval, Check, FileNote, Finding, Proof, Reproof, Run, WithoutChange
from brevi.rules.lifecycle import approvals
from brevi.rules.pulls.defuse import defuse
from brevi.rules.pulls.markdown import MAX_LISTED, bullets, code, folded, paragraphs, plain, quoted_error
from brevi.rules.train.verdicts import REPROOF_VERDICTS

MAX_PROOF_CHARS = 16_000  # with the agent's summary, this fits a body's MAX_BODY_CHARS
MAX_FINDINGS = 16
# How many names each list shows. Long names make the lists shorter, and never push a heading out.
LIST_LENGTHS = (8, 4, 2, 1, 0)

_MARKS = {"bad": "❌ ", "warn": "⚠️ ", "info": "", "good": "✅ "}


def proof_for_pull(run: Run) -> str:
    """The whole proof, for a pull request's body and for a follow-up's comment."""
    return _fitted(lambda most: _in_full(run, most))


def proof_for_ticket(run: Run) -> str:
    """The proof without the checks and the folded details, which are in the pull request."""
    return _fitted(lambda most: paragraphs(*_at_a_glance(run, most))) if _current_proof(run) else ""


def _fitted(write: Callable[[int], str]) -> str:
    """What `write` gives for the longest lists that still fit. The agent chose the names of its tests and files."""
    for most in LIST_LENGTHS:
        text = defuse(write(most))
        if len(text) <= MAX_PROOF_CHARS:
            break
    return text


def _current_proof(run: Run) -> Proof | None:
    """The run's proof, unless the run has pushed a newer commit since."""
    pushed = run.result.commit if run.result else None
    is_stale = run.proof and pushed and run.proof.commit != pushed and not approvals.is_held_back(run)
    return None if is_stale else run.proof


def _in_full(run: Run, most: int) -> str:
    proof = _current_proof(run)
    parts = [*_at_a_glance(run, most)]
    if proof:
        shown = proof.checks[: MAX_LISTED if most == LIST_LENGTHS[0] else most]
        parts.append(_listed("**Checks**", [*map(_check, shown)], len(proof.checks)) if shown else "")
        parts.append(folded("More about the tests", paragraphs(*_details(proof, most))))
    if run.error and not (proof and proof.status == "red"):
        parts.append(f"The run stopped: {quoted_error(run.error)}")
    elif run.status == "cancelled":
        parts.append("The run was cancelled.")
    return paragraphs(*parts)


def _at_a_glance(run: Run, most: int) -> Iterator[str]:
    proof = _current_proof(run)
    approval = approvals.of_proof(run) if proof else None
    if run.result:
        yield _files("⚠️ **These files may not belong in the change:**", run.result.stray_files, most)
    yield _verdict(run, proof)
    if proof and proof.summary:
        if proof.checks or proof.status != "unverified":  # with no checks, the verdict has said it all
            yield plain(proof.summary)
    elif proof and proof.without_change:
        yield _without_change(proof.without_change)
    if proof and proof.base:
        yield f"This proof is for the base at {code(proof.base[:12])}."
    if proof and proof.again:
        yield _again(proof.again)
    if approval:
        yield from _about_approval(run, approval, most)
    if proof:
        yield from _to_look_at(proof, most)
    if run.result:
        yield _files("⚠️ **The agent made these files, but they are not delivered:**", run.result.left_out, most)


def _verdict(run: Run, proof: Proof | None) -> str:
    if proof is None:
        return "⏳ **Not verified yet.** This is a checkpoint of unfinished work."
    commit = code(proof.commit[:12])
    match proof.status:
        case "green" if approvals.is_held_back(run):
            return f"⏸️ **Verified, but not pushed.** brevi ran the checks on {commit}, which is not on the branch."
        case "green":
            return f"✅ **Verified.** brevi ran the checks on {commit} in a fresh sandbox."
        case "weakened" if approvals.is_accepted(run):
            return f"⚠️ **Weakened, and accepted by a person.** The checks pass on {commit}, but it weakens them."
        case "weakened" if approvals.is_held_back(run):
            return f"⚠️ **Weakened, and not pushed.** The checks pass on {commit}, but the change weakens them."
        case "weakened":
            return f"⚠️ **Weakened.** The checks pass on {commit}, but the change weakens them."
        case "red":
            return f"❌ **The checks fail** on {commit}."
        case "unverified" if proof.checks:
            return f"⚠️ **Not verified.** The checks on {commit} prove nothing."
        case "unverified":
            return "⚠️ **Not verified.** The repository has no checks to run; set `verify` in brevi.toml."


def _again(again: Reproof) -> str:
    """How the change fared on a later base."""
    level, verdict = REPROOF_VERDICTS[again.status]
    merge = f"{code(again.head[:12])} into the base at {code(again.base[:12])}"
    return f"{_MARKS[level]}**{verdict}** on merging {merge}. {plain(again.detail or '')}".rstrip()


def _about_approval(run: Run, approval: Approval, most: int) -> Iterator[str]:
    if approval.approved_at:
        yield _names("**A person accepted its change to CI:**", approval.ci_files, most)
        return
    held = f"⚠️ **It changes CI, so {code(approval.commit[:12])} is not pushed until a person approves it:**"
    yield _names(held, approval.ci_files, most)
    if run.status in ("finalizing", "waiting"):
        accept = code(f"brevi approve {run.id} --commit {approval.commit[:12]}")
        send_back = code(f'brevi steer {run.id} "WHAT TO CHANGE"')
        on_ticket = "" if run.ticket.source == "task" else " or a comment on the ticket"
        yield (
            f"**This needs a person.** Read it with {code(f'brevi diff {run.id}')}. "
            f"Accept it with {accept}, or send it back with {send_back}{on_ticket}."
        )


def _to_look_at(proof: Proof, most: int) -> Iterator[str]:
    findings = (proof.findings or [])[:MAX_FINDINGS]
    for finding in findings:
        if finding.level in ("bad", "warn"):
            yield _finding(finding, most)
    yield _names("⚠️ **It deletes tests:**", proof.deleted_tests, most)
    yield _names("⚠️ **It skips tests:**", proof.skipped_tests, most)
    yield _names("⚠️ **It edits CI or check configuration:**", proof.edited_config, most)
    for finding in findings:
        if finding.kind == "excused" and finding.level not in ("bad", "warn"):
            yield _finding(finding, most)


def _details(proof: Proof, most: int) -> Iterator[str]:
    for finding in (proof.findings or [])[:MAX_FINDINGS]:
        if finding.kind != "excused" and finding.level not in ("bad", "warn"):
            yield _finding(finding, most)
    yield _names("It changes these tests:", proof.edited_tests, most)


def _finding(finding: Finding, most: int) -> str:
    heading = f"{_MARKS[finding.level]}**{plain(finding.title)}**"
    return _listed(heading, [*map(code, finding.names[:most])], finding.count)


def _names(heading: str, names: Sequence[str] | None, most: int) -> str:
    return _listed(heading, [*map(code, names[:most])], len(names)) if names else ""


def _files(heading: str, notes: Sequence[FileNote] | None, most: int) -> str:
    if not notes:
        return ""
    return _listed(heading, [f"{code(note.path)}: {plain(note.reason)}" for note in notes[:most]], len(notes))


def _listed(heading: str, items: Sequence[str], total: int) -> str:
    return paragraphs(heading, bullets(items, total))


def _without_change(trial: WithoutChange) -> str:
    """What the checks did without the change, for a proof that was stored with no summary."""
    failed = ", ".join([code(check.command) for check in trial.checks if check.exit_code][:3])
    if trial.outcome == "fails":
        return f"✅ **Fails without the change, passes with it.** With only its tests on the base, {failed} failed."
    if trial.outcome == "inconclusive":
        return f"It is not known whether its tests need the change: on the base, {failed} can fail without them too."
    if not trial.checks:
        return "The change is only tests, and they pass on the code as it was."
    return "⚠️ **Its tests pass without the change too**, so they do not show that it works."


def _check(check: Check) -> str:
    command = code(check.command)
    if check.tests is not None:
        command += f" ({check.tests:,} test{'' if check.tests == 1 else 's'})"
    if check.exit_code and not check.excused:
        on_base = ", and fails on the base too" if check.red_on_base else ""
        return f"{command} failed with exit code {check.exit_code}{on_base}"
    excused = ", apart from tests that already failed on the base" if check.exit_code else ""
    flaky = ", but only on a second try (flaky)" if check.flaky else ""
    return f"{command} passed in {check.duration_ms / 1000:.1f} s{excused}{flaky}"
