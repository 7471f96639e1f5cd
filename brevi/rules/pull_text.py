"""What brevi writes about a run, in Markdown, for its pull request and its ticket."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from brevi.protocol.runs import ArtifactRef, Check, CostTotals, Plan, Proof, RaceCandidate, Run, WithoutChange
from brevi.rules.run_states import awaits_approval

MAX_TITLE_CHARS = 200
MAX_SUMMARY_CHARS = 40_000  # with the proof, this fits GitHub's 65,536 in any script
MAX_LISTED = 20
MAX_POINTED_OUT = 8  # in each of the four lists about tests
_BLOCK = re.compile(r"<!-- brevi:proof (\w+) (\w+) -->.*?<!-- /brevi:proof -->", re.DOTALL)

Evidence = Sequence[tuple[ArtifactRef, str]]


@dataclass(frozen=True)
class PullText:
    title: str
    body: str


def pull_text(run: Run, *, fixes: str, evidence: Evidence, existing: PullText | None, keep_words: bool) -> PullText:
    """The proof comes first, where nothing in the agent's summary can hide or imitate it.

    Its marker holds digests of the title and summary as brevi wrote them, so that a person's edits are kept.
    """
    title, summary = split_summary(run)
    digests, before = (_digest(title), _digest(summary)), ""
    if existing:
        block = _BLOCK.search(existing.body)
        written = (block[1], block[2]) if block else ("none", "none")
        before, after = (existing.body[: block.start()], existing.body[block.end() :]) if block else ("", existing.body)
        if keep_words or _digest(existing.title) != written[0]:
            title, digests = existing.title, (written[0], digests[1])
        if keep_words or _digest(after) != written[1]:
            summary, digests = after.strip(), (digests[0], written[1])
    facts = _paragraphs(proof_lines(run), _race(run.race), _evidence(evidence), _cost(run.cost_totals), fixes)
    marked = f"<!-- brevi:proof {digests[0]} {digests[1]} -->\n{facts}\n\n---\n<!-- /brevi:proof -->"
    return PullText(title, f"{before}{marked}\n\n{summary}".rstrip())


def split_summary(run: Run) -> tuple[str, str]:
    first, _, rest = (run.result.summary if run.result else "").strip().partition("\n")
    title = " ".join((first.lstrip("# ") or run.ticket.title).split())
    if len(title) > MAX_TITLE_CHARS:
        title, rest = title[: MAX_TITLE_CHARS - 1] + "…", f"{first}\n{rest}"
    if len(rest) > MAX_SUMMARY_CHARS:
        rest = f"_Shortened; run {run.id} has the whole summary._\n\n{rest[:MAX_SUMMARY_CHARS]}…"
    return title, rest.strip()


def follow_up_comment(run: Run, evidence: Evidence) -> str:
    title, summary = split_summary(run)
    return _paragraphs(proof_lines(run), _evidence(evidence), _cost(run.cost_totals), "---", f"**{title}**", summary)


def ticket_comment(run: Run) -> str:
    attempt = next(attempt for attempt in reversed(run.attempts) if attempt.kind is None)
    pull = f"Pull request: {run.pr_url}" if run.pr_url else ""
    branch = f"Branch: {code(run.result.branch)}" if run.result and run.result.branch and not pull else ""
    is_called_off = run.status == "cancelled" and attempt is run.attempts[-1]  # perhaps between two attempts
    match "cancelled" if is_called_off else attempt.outcome:
        case None if run.plan and awaits_approval(run):
            return _plan_comment(run, run.plan)
        case None:
            lines = ["brevi is working on this.", pull]
        case "limit":
            lines = [f"brevi is waiting: {code(attempt.error or 'a usage limit was reached')}", pull]
        case "completed":
            lines = ["brevi finished this.", pull, branch, _verdict(run.proof) if run.proof else ""]
        case "cancelled":
            lines = ["brevi's run was cancelled.", pull, branch]
        case "failed":
            lines = [f"brevi could not finish this: {code(attempt.error or 'no reason given')}", pull, branch]
    return _paragraphs(*lines, f"Run {code(run.id)}. {_cost(run.cost_totals)}".strip())


def _plan_comment(run: Run, plan: Plan) -> str:
    text = _without_hidden_parts(plan.text)  # the person must see all that they approve
    if len(text) > MAX_SUMMARY_CHARS:
        text = f"_Shortened; read all of it with {code(f'brevi logs {run.id}')}._\n\n{text[:MAX_SUMMARY_CHARS]}…"
    how = f"Approve it with {code(f'brevi approve {run.id}')}, or comment here to have it revised."
    return _paragraphs(f"brevi has a plan, and has changed nothing yet. {how}", _cost(run.cost_totals), "---", text)


def proof_lines(run: Run) -> str:
    proof = run.proof if run.proof and run.result and run.proof.commit == run.result.commit else None
    checks = _bullets([_check(check) for check in proof.checks]) if proof else ""
    ending = "The run was cancelled." if run.status == "cancelled" else ""
    if run.error and not (proof and proof.status == "red"):
        ending = f"The run stopped: {code(run.error)}"
    return _paragraphs(_verdict(proof), checks, _about_tests(proof) if proof else "", ending)


def _about_tests(proof: Proof) -> str:
    lists = {
        "⚠️ **It deletes tests:**": proof.deleted_tests,
        "⚠️ **It skips tests:**": proof.skipped_tests,
        "⚠️ **It edits CI or check configuration:**": proof.edited_config,
        "It changes these tests:": proof.edited_tests,
    }
    listed = (
        f"{heading}\n\n{_bullets([*map(code, items)], MAX_POINTED_OUT)}" for heading, items in lists.items() if items
    )
    return _paragraphs(_without_change(proof.without_change) if proof.without_change else "", *listed)


def _without_change(trial: WithoutChange) -> str:
    failed = ", ".join([code(check.command) for check in trial.checks if check.exit_code][:3])
    if trial.outcome == "fails":
        return f"✅ **Fails without the change, passes with it.** With only its tests on the base, {failed} failed."
    if trial.outcome == "inconclusive":
        return f"It is not known whether its tests need the change: on the base, {failed} can fail without them too."
    if not trial.checks:
        return "The change is only tests, and they pass on the code as it was."
    return "⚠️ **Its tests pass without the change too**, so they do not show that it works."


def _race(race: Sequence[RaceCandidate] | None) -> str:
    if not race:
        return ""
    heading = f"The best of {len(race)} candidates: green first, then the smaller diff."
    rows = ["| Candidate | Agent | Checks | Diff | |", "| --- | --- | --- | --- | --- |"]
    for one in race:
        size = f"+{one.diffstat.additions:,} -{one.diffstat.deletions:,}" if one.diffstat else ""
        fate = "**this one**" if one.won else "kept as an artifact" if one.diff else ""
        rows.append(f"| {one.number} | {one.agent} | {one.status} | {size} | {fate} |")
    return _paragraphs(heading, "\n".join(rows))


def code(text: str) -> str:
    """One line of someone else's text, as a code span: no link, mention or markup in it takes effect."""
    text = " ".join(text.split())
    text = text if len(text) <= 300 else text[:299] + "…"
    text = _without_hidden_parts(text)  # or it could end the proof's block early
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _without_hidden_parts(text: str) -> str:
    return text.replace("<!--", "<!\N{ZERO WIDTH SPACE}--")


def _verdict(proof: Proof | None) -> str:
    if proof is None:
        return "⏳ **Not verified yet.** This is a checkpoint of unfinished work."
    commit = code(proof.commit[:12])
    return {
        "green": f"✅ **Verified.** brevi ran the checks on {commit} in a fresh sandbox.",
        "weakened": f"⚠️ **The checks pass** on {commit}, **but the change weakens them.**",
        "red": f"❌ **The checks fail** on {commit}.",
        "unverified": "⚠️ **Not verified.** The repository has no checks to run; set `verify` in brevi.toml.",
    }[proof.status]


def _check(check: Check) -> str:
    if check.exit_code:
        return f"{code(check.command)} failed with exit code {check.exit_code}" + (
            ", and fails on the base too" if check.red_on_base else ""
        )
    return f"{code(check.command)} passed in {check.duration_ms / 1000:.1f} s" + (
        ", but only on a second try (flaky)" if check.flaky else ""
    )


def _cost(totals: CostTotals | None) -> str:
    if totals is None:
        return ""
    tokens = totals.input_tokens + totals.output_tokens + totals.cache_read_tokens + totals.cache_write_tokens
    if totals.cost_usd is None:
        return f"Cost: unknown, for {tokens:,} tokens."
    return f"Cost: {'about ' * totals.estimated}${totals.cost_usd:,.2f} for {tokens:,} tokens."


def _evidence(evidence: Evidence) -> str:
    return _paragraphs(
        *(
            f"{'!' * (artifact.type == 'screenshot')}[{code(artifact.name)}](<{url}>)"
            for artifact, url in evidence[:MAX_LISTED]
        )
    )


def _bullets(items: list[str], most: int = MAX_LISTED) -> str:
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return "\n".join(f"- {item}" for item in [*items[:most], *more])


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _digest(text: str) -> str:
    """Blind to spacing, which GitHub's editor changes."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:12]
