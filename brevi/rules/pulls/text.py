"""What brevi writes about a run, in Markdown, for its pull request and its ticket."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from brevi.protocol.work.pull_records import Post, Question, Round
from brevi.protocol.work.runs import ArtifactRef, CostTotals, Plan, RaceCandidate, Run
from brevi.rules.pulls.defuse import defuse
from brevi.rules.pulls.markdown import MAX_LISTED, code, paragraphs, quoted_error, without_hidden_parts
from brevi.rules.pulls.proof_text import proof_for_pull, proof_for_ticket
from brevi.rules.pulls.question_text import last_words_section
from brevi.rules.pulls.split_text import checklist_comment, proposal_text
from brevi.rules.stacking import pull_paragraph

MAX_TITLE_CHARS = 200
MAX_SUMMARY_CHARS = 40_000  # with the proof, this fits a body's MAX_BODY_CHARS in any script
_BLOCK = re.compile(r"<!-- brevi:proof (\w+) (\w+) -->.*?<!-- /brevi:proof -->", re.DOTALL)

EvidenceLinks = Sequence[tuple[ArtifactRef, str]]  # each file, with its public address


@dataclass(frozen=True)
class PullText:
    """A pull request's title and body."""

    title: str
    body: str


def pull_text(
    run: Run, *, fixes: str, evidence: EvidenceLinks, existing: PullText | None, keep_words: bool
) -> PullText:
    """A pull request's title and body. The proof comes first, where the agent's summary cannot hide or imitate it.

    Its marker holds digests of the title and summary as brevi wrote them, so that a person's edits are kept.
    With `keep_words`, only the proof changes.
    """
    title, summary = split_summary(run)
    title_digest = _digest(title)
    summary_digest = _digest(summary)
    before = ""
    if existing:
        block = _BLOCK.search(existing.body)
        written_title, written_summary = block.groups() if block else ("none", "none")
        before = existing.body[: block.start()] if block else ""
        after = existing.body[block.end() :] if block else existing.body
        if keep_words or _digest(existing.title) != written_title:
            title = existing.title
            title_digest = written_title
        if keep_words or _digest(after) != written_summary:
            summary = after.strip()
            summary_digest = written_summary
    facts = paragraphs(
        pull_paragraph(run), proof_for_pull(run), _race(run.race), _evidence(evidence), _cost(run.cost_totals), fixes
    )
    marked = f"<!-- brevi:proof {title_digest} {summary_digest} -->\n{facts}\n\n---\n<!-- /brevi:proof -->"
    return PullText(title, f"{before}{marked}\n\n{summary}".rstrip())


def split_summary(run: Run) -> tuple[str, str]:
    """The agent's summary as a title, which is its first line, and the rest. Both are defused."""
    first, _, rest = (run.result.summary if run.result else "").strip().partition("\n")
    title = " ".join((first.lstrip("# ") or run.ticket.title).split())
    if len(title) > MAX_TITLE_CHARS:
        title = title[: MAX_TITLE_CHARS - 1] + "…"
        rest = f"{first}\n{rest}"
    if len(rest) > MAX_SUMMARY_CHARS:
        rest = f"_Shortened; run {run.id} has the whole summary._\n\n{rest[:MAX_SUMMARY_CHARS]}…"
    own = [run.ticket.identifier]
    return defuse(title, "title", own=own), defuse(rest.strip(), own=own)


def follow_up_comment(run: Run, evidence: EvidenceLinks) -> str:
    """The comment that reports a round: its proof, and then the agent's summary."""
    title, summary = split_summary(run)
    return paragraphs(proof_for_pull(run), _evidence(evidence), _cost(run.cost_totals), "---", f"**{title}**", summary)


def ticket_comment(run: Run) -> str:
    """The one comment that tells a ticket how its run stands. Follow-ups do not change it."""
    if run.is_split:
        return checklist_comment(run)
    attempt = next(attempt for attempt in reversed(run.attempts) if attempt.kind is None)
    pull = f"Pull request: {run.pr_url}" if run.pr_url else ""
    pushed_to = run.result.branch if run.result and run.result.commit else None
    branch = f"Branch: {code(pushed_to)}" if pushed_to and not pull else ""
    is_called_off = run.status == "cancelled" and attempt is run.attempts[-1]  # perhaps between two attempts
    match "cancelled" if is_called_off else attempt.outcome:
        case None if run.plan and run.awaiting == "plan":
            return defuse(_plan_comment(run, run.plan))
        case None if run.awaiting == "change":
            lines = ["brevi has made a change that needs a person's approval.", pull, branch, proof_for_ticket(run)]
        case None:
            lines = ["brevi is working on this.", pull]
        case "question":
            lines = ["brevi has stopped to ask a question, and goes on once that is answered.", pull]
        case "limit":
            lines = [f"brevi is waiting: {code(attempt.error or 'a usage limit was reached')}", pull]
        case "completed":
            lines = ["brevi finished this.", pull, branch, proof_for_ticket(run)]
        case "cancelled":
            lines = ["brevi's run was cancelled.", pull, branch]
        case "failed":
            lines = [f"brevi could not finish this: {quoted_error(attempt.error)}", pull, branch]
            lines += [proof_for_ticket(run), last_words_section(run)]
    return defuse(paragraphs(*lines, f"Run {code(run.id)}. {_cost(run.cost_totals)}".strip()))


def thread_answers(run: Run, ended: Round) -> list[Post]:
    """A reply to each review thread that a round was given."""
    return [_answer(run, ended, question) for question in ended.questions]


def _answer(run: Run, ended: Round, question: Question) -> Post:
    key = f"answer-{question.last_remark_id}"
    result = run.result
    if run.status != "completed" or not (result and result.commit):
        text = f"brevi could not settle this. Its round failed: {quoted_error(run.error)}"
        return Post(key=f"{key}-failed", text=defuse(text), reply_to=question.first_comment_id)
    said = next((reply.text.strip() for reply in result.replies or () if reply.thread_id == question.thread_id), "")
    # brevi's own line comes first, where the agent's words cannot hide it.
    fact = "brevi changed nothing in this round." if result.commit == ended.head else f"brevi pushed {result.commit}."
    text = f"{fact}\n\n{said or 'The agent gave no answer for this thread, so it may not have been addressed.'}"
    return Post(key=key, text=defuse(text), reply_to=question.first_comment_id)


def _plan_comment(run: Run, plan: Plan) -> str:
    text = without_hidden_parts(plan.text)  # the person must see all that they approve
    if len(text) > MAX_SUMMARY_CHARS:
        text = f"_Shortened; read all of it with {code(f'brevi logs {run.id}')}._\n\n{text[:MAX_SUMMARY_CHARS]}…"
    command = f"brevi approve {run.id}"
    if plan.sub_tasks:
        command += f" --attempt {len(run.attempts)}"
        text = paragraphs(proposal_text(plan.sub_tasks), "---", text)  # first, where the plan cannot hide them
    how = f"Approve it with {code(command)}, or comment here to have it revised."
    return paragraphs(f"brevi has a plan, and has changed nothing yet. {how}", _cost(run.cost_totals), "---", text)


def _race(race: Sequence[RaceCandidate] | None) -> str:
    """The table of a race's candidates. Empty if there was no race."""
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


def _evidence(evidence: EvidenceLinks) -> str:
    return paragraphs(
        *(
            f"{'!' * (artifact.type == 'screenshot')}[{code(artifact.name)}](<{url}>)"
            for artifact, url in evidence[:MAX_LISTED]
        )
    )


def _digest(text: str) -> str:
    """A short digest that is blind to spacing, which a forge's editor changes."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:12]
