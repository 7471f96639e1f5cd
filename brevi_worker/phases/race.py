"""Race: several agents take the ticket at once, each in a workspace of its own, and the best work goes on."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import trio

from brevi.protocol.dispatch import Steering
from brevi.protocol.errors import BreviError
from brevi.protocol.frames import Patch
from brevi.protocol.runs import RaceCandidate
from brevi.rules.agents import agent_kind
from brevi.rules.races import pick_winner
from brevi_worker.failure import PAUSES, RunFailedError, as_failure
from brevi_worker.phases.artifacts import send_diff
from brevi_worker.quoting import brief
from brevi_worker.runlog import CandidateLog
from brevi_worker.workspace.disk import move
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import load_journal
from brevi_worker.workspace.unpushed import drop_bundle

Play = Callable[[Job], Awaitable[object]]

_RED = ("red", "red-on-base")
# What the run takes over from its winner's journal.
_WON = (
    *("head", "tree", "agent", "session_id", "turn", "is_mid_turn", "has_agent_work"),
    *("fix_rounds", "checking", "tidying", "left_out", "summary", "proof", "bundle", "bundled_head"),
)


@dataclass
class Candidate:
    number: int
    job: Job
    failure: RunFailedError | None = None

    @property
    def must_hear_more(self) -> bool:
        """It was done before some steering came."""
        is_done = self.failure is None or self.failure.code in (*_RED, "no-changes")
        return is_done and bool(self.job.controls.inbox.pending)


async def run_race(job: Job, play: Play) -> RunFailedError | None:
    """Makes the winner's work the run's own, and returns how the winner failed. With no winner, it raises."""
    commands = job.dispatch.race or [job.agent.command]
    job.log.phase("implement", f"Racing {len(commands)} candidates: {', '.join(commands)}")
    running = field = [_enter(job, number, command) for number, command in enumerate(commands, 1)]
    while running:
        async with trio.open_nursery() as nursery:
            for candidate in running:
                nursery.start_soon(_play, candidate, play)
        running = [candidate for candidate in field if candidate.must_hear_more]
        for candidate in running:
            candidate.job.journal.step, candidate.job.journal.turn = "agent", "steer"
    race = [await _standing(candidate) for candidate in field]
    if (best := pick_winner(race)) is None:
        raise _failure_of_all(field)
    best.won, winner = True, field[best.number - 1]
    for standing, candidate in zip(race, field, strict=True):
        if standing.diffstat and not standing.won:
            standing.diff = f"candidate-{candidate.number}.diff"
            await send_diff(job, candidate.job.journal.head, standing.diff)
    job.log.phase("verify", _verdict(race, best))
    job.journal.race = race
    _promote(job, winner, field)
    return winner.failure


def _enter(job: Job, number: int, command: str) -> Candidate:
    """One that was interrupted goes on from its journal."""
    workspace, controls = job.workspace.candidate(number), job.controls.for_candidate()
    journal = load_journal(workspace.journal)
    if journal is None:
        job.disk.throw_away(workspace.path)
        workspace.path.mkdir(parents=True)
        journal = job.journal.model_copy(update={"step": "agent", "tree": None, "session_id": None}, deep=True)
    for entry in journal.costs:
        job.log.restore_cost(entry)
    journal.candidate, journal.agent, journal.refused_hosts = number, command, job.journal.refused_hosts
    log = CandidateLog(job.log, number)
    controls.inbox.told_through = max(controls.inbox.told_through, journal.steered_through)
    controls.inbox.on_told = partial(_note_steering, log)
    return Candidate(number, replace(job, workspace=workspace, journal=journal, log=log, controls=controls))


def _note_steering(log: CandidateLog, messages: list[Steering]) -> None:
    log.system(f"Has steering {', '.join(str(message.number) for message in messages)}.")


async def _play(candidate: Candidate, play: Play) -> None:
    """Its failure is its own, and the others go on."""
    candidate.failure = None
    try:
        await play(candidate.job)
    except (BreviError, OSError) as error:
        candidate.failure = as_failure(error)
        candidate.job.log.system(str(candidate.failure))
    finally:
        with suppress(OSError):
            candidate.job.save()


async def _standing(candidate: Candidate) -> RaceCandidate:
    job, journal, failure = candidate.job, candidate.job.journal, candidate.failure
    standing = RaceCandidate(number=candidate.number, agent=agent_kind(job.agent.command) or "exec", status="failed")
    standing.error = brief(job.log.redactor.redact(str(failure))) if failure else None
    if journal.head == journal.base:
        return standing
    standing.diffstat = (await job.change()).diffstat
    if failure and failure.code in PAUSES and not journal.holds_credential:
        standing.status = "unfinished"
    elif journal.proof and (failure is None or failure.code in _RED):
        standing.status = journal.proof.status
    return standing


def _failure_of_all(field: list[Candidate]) -> RunFailedError:
    """The host takes a limit or a dead login to be that of the run's own agent, which is the first one's."""
    first = field[0]
    own = [one.failure for one in field if one.failure and one.job.agent is first.job.agent]
    failure = next((failure for failure in own if failure.code in PAUSES), own[0])
    return RunFailedError(failure.code, f"No candidate left a usable change. {failure}", failure.limit)


def _verdict(race: list[RaceCandidate], best: RaceCandidate) -> str:
    equals = sum(one.status == best.status for one in race)
    size = "largest" if best.status == "unfinished" else "smallest"
    reason = f"the {size} diff of the {equals} that are" if equals > 1 else "the only one that is"
    return f"Candidate {best.number} ({best.agent}) wins, as {reason} {best.status}."


def _promote(job: Job, winner: Candidate, field: list[Candidate]) -> None:
    """With no `await`, so that a cancel finds the race either open or decided."""
    journal, won = job.journal, winner.job.journal
    for candidate in field:
        if candidate.job.journal.bundle != won.bundle:
            drop_bundle(candidate.job.workspace, candidate.job.journal)
    if winner.job.workspace.agent.path.exists():  # or a worker was killed just after this move
        job.disk.throw_away(job.workspace.agent.path)
        move(winner.job.workspace.agent.path, job.workspace.agent.path)
    for name in _WON:
        setattr(journal, name, getattr(won, name))
    journal.step = "agent" if winner.failure and winner.failure.code in PAUSES else "checkpoint"
    job.controls.inbox.mark_told(winner.job.controls.inbox.told_through)
    job.save()
    job.disk.throw_away(job.workspace.race)
    told = {"agent_session_id": journal.session_id, "proof": journal.proof}
    job.log.patch(Patch.model_validate({name: value for name, value in told.items() if value}))
