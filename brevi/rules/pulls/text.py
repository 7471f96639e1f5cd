"""What brevi writes about a run, in Markdown, for its pull request and its ticket."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from brevi.protocol.runs import ArtifactRef, CostTotals, Plan, RaceCandidate, Run
from brevi.rules.pulls.markdown import MAX_LISTED, code, paragraphs, without_hidden_parts
from brevi.rules.pulls.proof_text import proof_for_pull, proof_for_ticket

MAX_TITLE_CHARS = 200
MAX_SUMMARY_CHARS = 40_000  # with the proof, this fits GitHub's 65,536 in any script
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
    facts = paragraphs(proof_for_pull(run), _race(run.race), _evidence(evidence), _cost(run.cost_totals), fixes)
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
    return paragraphs(proof_for_pull(run), _evidence(evidence), _cost(run.cost_totals), "---", f"**{title}**", summary)


def ticket_comment(run: Run) -> str:
    attempt = next(attempt for attempt in reversed(run.attempts) if attempt.kind is None)
    pull = f"Pull request: {run.pr_url}" if run.pr_url else ""
    pushed_to = run.result.branch if run.result and run.result.commit else None
    branch = f"Branch: {code(pushed_to)}" if pushed_to and not pull else ""
    is_called_off = run.status == "cancelled" and attempt is run.attempts[-1]  # perhaps between two attempts
    match "cancelled" if is_called_off else attempt.outcome:
        case None if run.plan and run.awaiting == "plan":
            return _plan_comment(run, run.plan)
        case None if run.awaiting == "change":
            lines = ["brevi has made a change that needs a person's approval.", pull, branch, proof_for_ticket(run)]
        case None:
            lines = ["brevi is working on this.", pull]
        case "limit":
            lines = [f"brevi is waiting: {code(attempt.error or 'a usage limit was reached')}", pull]
        case "completed":
            lines = ["brevi finished this.", pull, branch, proof_for_ticket(run)]
        case "cancelled":
            lines = ["brevi's run was cancelled.", pull, branch]
        case "failed":
            lines = [f"brevi could not finish this: {code(attempt.error or 'no reason given')}", pull, branch]
            lines.append(proof_for_ticket(run))
    return paragraphs(*lines, f"Run {code(run.id)}. {_cost(run.cost_totals)}".strip())


def _plan_comment(run: Run, plan: Plan) -> str:
    text = without_hidden_parts(plan.text)  # the person must see all that they approve
    if len(text) > MAX_SUMMARY_CHARS:
        text = f"_Shortened; read all of it with {code(f'brevi logs {run.id}')}._\n\n{text[:MAX_SUMMARY_CHARS]}…"
    how = f"Approve it with {code(f'brevi approve {run.id}')}, or comment here to have it revised."
    return paragraphs(f"brevi has a plan, and has changed nothing yet. {how}", _cost(run.cost_totals), "---", text)


def _race(race: Sequence[RaceCandidate] | None) -> str:
    if not race:
        return ""
    heading = f"The best of {len(race)} candidates: green first, then the smaller diff."
    rows = ["| Candidate | Agent | Checks | Diff | |", "| --- | --- | --- | --- | --- |"]
    for one in race:
        size = f"+{one.diffstat.additions:,} -{one.diffstat.deletions:,}" if one.diffstat else ""
        fate = "**this one**" if one.won else "kept as an artifact" if one.diff else ""
        rows.append(f"| {one.number} | {one.agent} | {one.status} | {size} | {fate} |")
    return paragraphs(heading, "\n".join(rows))


def _cost(totals: CostTotals | None) -> str:
    if totals is None:
        return ""
    tokens = totals.input_tokens + totals.output_tokens + totals.cache_read_tokens + totals.cache_write_tokens
    if totals.cost_usd is None:
        return f"Cost: unknown, for {tokens:,} tokens."
    return f"Cost: {'about ' * totals.estimated}${totals.cost_usd:,.2f} for {tokens:,} tokens."


def _evidence(evidence: Evidence) -> str:
    return paragraphs(
        *(
            f"{'!' * (artifact.type == 'screenshot')}[{code(artifact.name)}](<{url}>)"
            for artifact, url in evidence[:MAX_LISTED]
        )
    )


def _digest(text: str) -> str:
    """Blind to spacing, which GitHub's editor changes."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:12]
