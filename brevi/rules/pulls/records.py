"""What happens to the record of a pull request. Each function returns a changed copy."""

from collections.abc import Collection, Iterable
from typing import Any

from brevi.protocol.work.follow_ups import Autopilot, Cause, GivenUp
from brevi.protocol.work.pull_records import Post, PullRecord, Round
from brevi.protocol.work.runs import PullTrouble, Run
from brevi.rules.lifecycle.state import RunNotes
from brevi.rules.pulls.troubles import after_push


def first_record(url: str, run: Run) -> PullRecord:
    """The record of a pull request that this run is the first to have. Only autopilot's switch carries over."""
    switch = Autopilot(enabled=run.autopilot.enabled) if run.autopilot else None
    return PullRecord(url=url, ticket_id=run.ticket.id, run_ids=(run.id,), holder_id=run.id, autopilot=switch)


def with_idle_head(pull: PullRecord, head: str, *, is_red: bool) -> PullRecord:
    """Take in the head that the forge shows while no run is at work on the pull request."""
    if pull.heads and head not in pull.heads:
        pull = pull.replace(was_edited=True)
    if is_red and pull.is_first_pass_green and not pull.follow_ups and is_ours(pull, head):
        pull = pull.replace(is_first_pass_green=False)
    return pull


def with_run(pull: PullRecord, run_id: str) -> PullRecord:
    return pull.replace(run_ids=joined(pull.run_ids, [run_id]))


def with_holder(pull: PullRecord, run_id: str) -> PullRecord:
    """Hand it to another run of the ticket, with a fresh start for autopilot but for its count of rounds."""
    if pull.holder_id == run_id:
        return pull
    return without_giving_up(with_run(pull, run_id)).replace(holder_id=run_id)


def with_pushes(pull: PullRecord, notes: RunNotes) -> PullRecord:
    """Take in what a run has just pushed to it, and that run's first verdict."""
    newest = notes.pushed_heads[-1:]
    earlier = [head for head in joined(pull.heads, notes.pushed_heads) if head not in newest]
    verdict = notes.is_first_pass_green if pull.is_first_pass_green is None else pull.is_first_pass_green
    if newest and not is_ours(pull, newest[0]):
        pull = with_troubles(pull, after_push(pull.troubles or ()))
    return pull.replace(heads=(*earlier, *newest), is_first_pass_green=verdict)


def with_round(pull: PullRecord, started: Round) -> PullRecord:
    """Count a round that has started, with the causes and the remarks that it takes on."""
    if "ci" in started.causes:
        pull = with_idle_head(pull, started.head, is_red=True)  # a poll cannot always tell that
    pull = pull.replace(
        follow_ups=started.number,
        tried=joined(pull.tried, _trials_of(started)),
        taken_remarks=joined(pull.taken_remarks, started.remark_ids),
        paused=None,
    )
    return with_autopilot(pull, rounds=autopilot_of(pull).rounds + 1) if started.causes else pull


def without_round(pull: PullRecord, withdrawn: Round) -> PullRecord:
    """Forget a round that a person took out of the queue. It does not count, and its causes start no other."""
    pull = pull.replace(declined=joined(pull.declined, _trials_of(withdrawn)))
    return with_autopilot(pull, rounds=max(autopilot_of(pull).rounds - 1, 0)) if withdrawn.causes else pull


def with_switch(pull: PullRecord, *, enabled: bool) -> PullRecord:
    """Turn autopilot on or off. After it gave up or was declined, it may then try again. Its rounds still count."""
    if autopilot_of(pull).gave_up or pull.declined:
        pull = pull.replace(tried=(), declined=(), taken_remarks=pull.answered_remarks)
    return with_autopilot(pull, enabled=enabled, gave_up=None, gave_up_on=None)


def with_giving_up(pull: PullRecord, stops: Iterable[GivenUp]) -> PullRecord:
    """Leave these causes to a person, besides those that already are."""
    gave_up_on = (*(autopilot_of(pull).gave_up_on or ()), *stops)
    reasons = dict.fromkeys(stop.reason for stop in gave_up_on)
    return with_autopilot(pull, gave_up=" ".join(reasons), gave_up_on=gave_up_on)


def with_reruns(pull: PullRecord, head: str, check_names: Iterable[str]) -> PullRecord:
    return pull.replace(reruns=joined(pull.reruns, (trial(name, head) for name in check_names)))


def with_answered(pull: PullRecord, remark_ids: Collection[str]) -> PullRecord:
    """These remarks have been dealt with, so they start no round and are in no prompt."""
    taken = joined(pull.taken_remarks, remark_ids)
    return pull.replace(taken_remarks=taken, answered_remarks=joined(pull.answered_remarks, remark_ids))


def with_posts(pull: PullRecord, posts: Iterable[Post]) -> PullRecord:
    return pull.replace(posts=(*pull.posts, *posts))


def with_autopilot(pull: PullRecord, **fields: Any) -> PullRecord:
    return pull.replace(autopilot=autopilot_of(pull).replace(**fields))


def without_giving_up(pull: PullRecord) -> PullRecord:
    return with_autopilot(pull, gave_up=None, gave_up_on=None) if pull.autopilot else pull


def autopilot_of(pull: PullRecord) -> Autopilot:
    return pull.autopilot or Autopilot()


def is_given_up(pull: PullRecord, cause: Cause) -> bool:
    """Whether that cause is left to a person. A reason that names no cause covers them all."""
    state = autopilot_of(pull)
    return any(stop.cause == cause for stop in state.gave_up_on) if state.gave_up_on else bool(state.gave_up)


def is_ours(pull: PullRecord, head: str) -> bool:
    """Is this the commit that brevi pushed last?"""
    return head in pull.heads[-1:]


def trial(cause: str, head: str) -> str:
    """How `tried`, `declined` and `reruns` name one cause, or one check, on one commit."""
    return f"{cause} {head}"


def joined(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    """Both, in order and without repeats."""
    return tuple(dict.fromkeys([*first, *second]))


def _trials_of(started: Round) -> list[str]:
    return [trial(cause, started.head) for cause in started.causes if cause != "reviews"]


def with_troubles(pull: PullRecord, troubles: Iterable[PullTrouble]) -> PullRecord:
    """The record with what stands in its way. A closed one keeps what it had, which a reopening brings back."""
    return pull if pull.state == "closed" else pull.replace(troubles=tuple(troubles) or None)
