"""Which run's branch a run may sit on, and what is said about that.

A *line* is a run, then its parent, then that one's parent, and so on down to the base.
"""

import re
from collections.abc import Sequence
from typing import Literal

from brevi.protocol.settings.config import Config
from brevi.protocol.work.runs import Run, Ticket
from brevi.protocol.work.stacking import Parent, Stacking
from brevi.protocol.work.train import HeldChange
from brevi.rules.pulls.markdown import code
from brevi.rules.scheduling.allowances import room

LABEL = "stack"
MAX_REMEMBERED = 100  # of a run's former bases, and of the heads that it has followed

Ending = Literal["merged", "closed"]

_WAITING = "Waiting on "  # as every source of tickets words a hold for blockers


def wants_stack(ticket: Ticket, config: Config) -> bool:
    """Should the ticket start from its blocker's branch, instead of waiting for that to be merged?"""
    repo = config.repos.get(ticket.repo or "")
    return repo is not None and (repo.stack or LABEL in [label.strip().casefold() for label in ticket.labels])


def blockers_of(ticket: Ticket) -> list[str]:
    """The identifiers of the tickets for which this one is held. Empty if it is held for anything else."""
    reason = ticket.hold_reason or ""
    if not reason.startswith(_WAITING):
        return []
    prefix = ticket.identifier.rstrip("0123456789")  # a forge's issue calls GH-7 of its own repository #7
    names = reason.removeprefix(_WAITING).split(", ")
    return [prefix + name[1:] if re.fullmatch(r"#\d+", name) else name for name in names]


def has_ticket(line: Sequence[Run], ticket_id: str) -> bool:
    return any(run.ticket.id == ticket_id for run in line)


def top_of(lines: Sequence[Sequence[Run]]) -> Run | None:
    """Of the runs that head these lines, the one whose branch has all the others. None if they are in no one stack."""
    longest = max(lines, key=len)
    return longest[0] if all(has_ticket(longest, line[0].ticket.id) for line in lines) else None


def placed_on(run: Run, parent: Run | None, head: str | None = None) -> Stacking:
    """The run's record once it belongs on `parent`, whose branch is at `head`, or with None on the base."""
    stacking = run.stacking or with_base(Stacking(), run.base_commit)
    if parent is None:
        return stacking.replace(parent=None)
    assert parent.result is not None
    return stacking.replace(
        parent=Parent(
            ticket_id=parent.ticket.id,
            identifier=parent.ticket.identifier,
            branch=parent.result.branch or "",
            pr_url=parent.pr_url,
        ),
        followed=_with(_with(stacking.followed, parent.result.commit), head),
    )


def with_base(stacking: Stacking, commit: str | None) -> Stacking:
    """The record with one more commit that an attempt has built on."""
    return stacking.replace(bases=_with(stacking.bases, commit))


def is_behind(run: Run, parent: Run, head: str | None) -> bool:
    """Has the parent's branch a head that the run was never put on? `head` is where it was last seen."""
    assert run.stacking is not None
    assert parent.result is not None
    known = {*run.stacking.followed, *run.stacking.bases, None}
    return not known.issuperset([parent.result.commit, head])


def may_move(run: Run) -> bool:
    """May brevi take this finished run up again by itself? Never one that a person has set aside, or must retry."""
    if run.archived_at or not any(attempt.outcome == "completed" for attempt in run.attempts):
        return False
    if run.pr_url is None:
        return run.status != "cancelled"  # it would go on with the very work that was cancelled
    is_taken_back = run.pr_state == "draft" and run.status == "completed"
    return run.pr_state in ("open", "draft") and not is_taken_back


def is_broken_by_base(line: Sequence[Run], held: HeldChange, head: str | None) -> bool:
    """Is the run that heads `line` held for the base alone, in a way that no watch on a pull request sees?

    `head` is where its branch was last seen. One that a person has pushed is left to them.
    """
    run = line[0]
    delivered = run.result.commit if run.result else None
    if len(line) == 1:
        again = run.proof.again if run.proof else None
        is_broken = again is not None and again.head == delivered and again.status in ("red", "conflict")
        return is_broken and not held.clashes_with and run.pr_url is None
    if head not in (None, delivered):
        return False
    if held.reason == "conflict":
        return not held.clashes_with and run.pr_url is None
    # A stacked change is only ever tried with those below it, so the train names them. With none, the base is red.
    below = {each.id for each in line[1:]}
    return bool(held.clashes_with) and below.issuperset(held.clashes_with)


def refusal_of_clash(
    line: Sequence[Run],
    other_line: Sequence[Run],
    rounds: int,
    spent_usd: float,
    config: Config,
) -> str | None:
    """Why the run that heads `line` is not stacked on the one that heads `other_line`. None if it may be."""
    run = line[0]
    other = other_line[0].ticket
    if has_ticket(other_line, run.ticket.id):
        return f"{other.identifier} is itself stacked on this change"
    if has_ticket(line, other.id) or (run.stacking and other.id in run.stacking.clashes):
        return f"it has been stacked on {other.identifier} already"
    if len(line) > 1 and not has_ticket(other_line, line[1].ticket.id):
        return f"it sits on {line[1].ticket.identifier}, and cannot sit on two branches"
    return refusal_of_round(rounds, spent_usd, config)


def refusal_of_round(rounds: int, spent_usd: float, config: Config) -> str | None:
    """Why a run that has had so many rounds, and whose ticket has spent so much, gets no more. None if it may."""
    if rounds >= config.autopilot.max_rounds:
        return "it has had all the rounds that autopilot.maxRounds allows"
    if not room(config.budget.ticket_usd, spent_usd):
        return f"the ticket has spent its ${config.budget.ticket_usd:,.2f} (budget.ticketUsd)"
    return None


def pull_paragraph(run: Run) -> str:
    """What a stacked run's pull request says of its parent, with a link to its own change alone."""
    parent = run.stacking.parent if run.stacking else None
    if parent is None:
        return ""
    name = parent.pr_url or code(parent.branch)
    text = f"**Stacked on {name}. Merge that first.** Until then this has its commits too, and would merge them."
    if not (parent.pr_url and run.base_commit and run.result and run.result.commit):
        return text
    # Each forge has `compare` where it has `pull`, `pulls` or `merge_requests`.
    link = f"{parent.pr_url.rsplit('/', 2)[0]}/compare/{run.base_commit}...{run.result.commit}"
    return f"{text} The proof is of [this change alone](<{link}>)."


def _with(commits: tuple[str, ...], commit: str | None) -> tuple[str, ...]:
    return commits if commit is None or commit in commits else (*commits, commit)[-MAX_REMEMBERED:]
