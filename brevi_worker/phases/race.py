"""Race: several agents take the ticket at once, each in a workspace of its own, and the best work goes on."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.work.runs import ErrorCode, RaceCandidate
from brevi.protocol.worker.dispatch import Steering
from brevi.protocol.worker.frames import Patch
from brevi.rules.agents import agent_kind
from brevi.rules.scheduling.races import pick_winner
from brevi_worker.failure import PAUSES, RunFailedError, as_failure
from brevi_worker.phases.artifacts import send_diff
from brevi_worker.phases.implement.questions import AgentAskedError
from brevi_worker.quoting import brief
from brevi_worker.runlog import CandidateLog
from brevi_worker.workspace.disk import move
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import Racing, load_journal
from brevi_worker.workspace.unpushed import drop_bundle

Play = Callable[[Job], Awaitable[object]]

_RED = ("red", "red-on-base")


@dataclass
class Contestant:
    """One candidate of a race as it runs: its own job, and what stopped that, if anything did."""

    number: int
    job: Job
    failure: RunFailedError | AgentAskedError | None = None

    @property
    def code(self) -> ErrorCode | None:
        """The code of its failure. A question has none."""
        return self.failure.code if isinstance(self.failure, RunFailedError) else None

    @property
    def has_asked(self) -> bool:
        return isinstance(self.failure, AgentAskedError)

    @property
    def is_unfinished(self) -> bool:
        """Whether it was stopped for a reason that says nothing against its work."""
        return self.has_asked or self.code in PAUSES

    @property
    def must_hear_more(self) -> bool:
        """Whether it was done before some steering came, and so needs another turn."""
        is_done = self.failure is None or self.has_asked or self.code in (*_RED, "no-changes")
        return is_done and bool(self.job.controls.inbox.pending)


async def run_race(job: Job, play: Play) -> Contestant:
    """Play every candidate to its end, make the best one's work the run's own, and return it. Raises if none is usable.

    The caller saves the journal and calls `close_race` with no `await` before them, so that a cancel finds the race
    either open or decided.
    """
    commands = job.dispatch.race or [job.agent.command]
    job.log.phase("implement", f"Racing {len(commands)} candidates: {', '.join(commands)}")
    field = [_enter(job, number, command) for number, command in enumerate(commands, 1)]
    running = field
    while running:
        async with trio.open_nursery() as nursery:
            for candidate in running:
                nursery.start_soon(_play, candidate, play)
        running = [candidate for candidate in field if candidate.must_hear_more]
        for candidate in running:
            candidate.job = replace(candidate.job, opening="steered")
    standings = [await _standing(candidate) for candidate in field]
    best = pick_winner(standings)
    if outage := _outage_to_wait_for(field, best):
        raise outage
    if question := _question_to_wait_for(field, best):
        raise question
    if best is None:
        raise _failure_of_all(field)
    best.won = True
    for standing, candidate in zip(standings, field, strict=True):
        if standing.diffstat and not standing.won:
            standing.diff = f"candidate-{candidate.number}.diff"
            await send_diff(job, candidate.job.journal.head, standing.diff)
    job.log.phase("verify", _verdict(standings, best))
    winner = field[best.number - 1]
    _promote(job, winner, field)
    job.journal.racing = Racing(agent=winner.job.journal.racing.agent, standings=tuple(standings))
    return winner


def _enter(job: Job, number: int, command: str) -> Contestant:
    """Give one candidate a job and a workspace of its own. One that was interrupted goes on from its journal."""
    workspace = job.workspace.candidate(number)
    journal = load_journal(workspace.journal)
    if journal is None:
        job.disk.throw_away(workspace.path)
        workspace.path.mkdir(parents=True)
        journal = job.journal.for_candidate()
    journal.racing = Racing(candidate=number, agent=command)
    for entry in journal.reported.costs:
        job.log.restore_cost(entry)
    log = CandidateLog(job.log, number)
    controls = job.controls.for_candidate()
    controls.inbox.told_through = max(controls.inbox.told_through, journal.reported.steered_through)
    controls.inbox.on_told = partial(_note_steering, log)
    own_job = replace(job, workspace=workspace, journal=journal, log=log, controls=controls, opening="candidate")
    return Contestant(number, own_job)


def _note_steering(log: CandidateLog, messages: list[Steering]) -> None:
    log.system(f"Has steering {', '.join(str(message.number) for message in messages)}.")


async def _play(candidate: Contestant, play: Play) -> None:
    """Run one candidate. Its failure is its own, and the others go on."""
    candidate.failure = None
    try:
        await play(candidate.job)
    except AgentAskedError as asked:
        candidate.failure = asked
        candidate.job.log.system(str(asked))
    except (BreviError, OSError) as error:
        candidate.failure = as_failure(error)
        candidate.job.log.system(str(candidate.failure))
    finally:
        with suppress(OSError):
            candidate.job.save()


async def _standing(candidate: Contestant) -> RaceCandidate:
    """How a candidate ended, in the form that the host shows."""
    job = candidate.job
    journal = candidate.job.journal
    failure = candidate.failure
    standing = RaceCandidate(number=candidate.number, agent=agent_kind(job.agent.command) or "exec", status="failed")
    standing.error = brief(job.log.redactor.redact(str(failure))) if failure else None
    if journal.head == journal.base:
        return standing
    standing.diffstat = (await job.change()).diffstat
    if candidate.is_unfinished and not journal.backup.holds_credential:
        standing.status = "unfinished"
    elif journal.checking.proof and (failure is None or candidate.code in _RED):
        standing.status = journal.checking.proof.status
    return standing


def _outage_to_wait_for(field: list[Contestant], best: RaceCandidate | None) -> RunFailedError | None:
    """The outage that keeps the race open. One agent's model being down does not, once another has finished."""
    has_finisher = best is not None and best.status != "unfinished"
    for candidate in field:
        failure = candidate.failure
        if not isinstance(failure, RunFailedError):
            continue
        if failure.outage and not (failure.outage.dependency == "model" and has_finisher):
            return failure
    return None


def _question_to_wait_for(field: list[Contestant], best: RaceCandidate | None) -> AgentAskedError | None:
    """The question that keeps the race open, so that every candidate gets the answer.

    None does once a candidate has got past the checks without one. Nor does that of the candidate whose work has come
    furthest: it wins, so that its work is pushed while it waits.
    """
    if best and (best.status not in ("unfinished", "red") or field[best.number - 1].has_asked):
        return None
    return next((one.failure for one in field if isinstance(one.failure, AgentAskedError)), None)


def _failure_of_all(field: list[Contestant]) -> RunFailedError:
    """The error of a race with no winner.

    The host takes a limit or a dead login to be that of the run's own agent, which is the first candidate's.
    """
    first = field[0]
    own = [one.failure for one in field if isinstance(one.failure, RunFailedError) and one.job.agent is first.job.agent]
    failure = next((failure for failure in own if failure.code in PAUSES), own[0])
    return RunFailedError(failure.code, f"No candidate left a usable change. {failure}", failure.limit)


def _verdict(race: list[RaceCandidate], best: RaceCandidate) -> str:
    equals = sum(one.status == best.status for one in race)
    size = "largest" if best.status == "unfinished" else "smallest"
    reason = f"the {size} diff of the {equals} that are" if equals > 1 else "the only one that is"
    return f"Candidate {best.number} ({best.agent}) wins, as {reason} {best.status}."


def _promote(job: Job, winner: Contestant, field: list[Contestant]) -> None:
    """Take over the winner's folders and its journal's work, and drop the others' bundles."""
    won = winner.job.journal
    for candidate in field:
        if candidate.job.journal.backup.bundle != won.backup.bundle:
            drop_bundle(candidate.job.workspace, candidate.job.journal)
    if winner.job.workspace.agent.path.exists():  # it does not if a worker was killed just after this move
        job.disk.throw_away(job.workspace.agent.path)
        move(winner.job.workspace.agent.path, job.workspace.agent.path)
    job.journal.take_over(won)
    job.controls.inbox.mark_told(winner.job.controls.inbox.told_through)


def close_race(job: Job) -> None:
    """Throw away the candidates' folders, and tell the host of the winner's conversation and proof."""
    job.disk.throw_away(job.workspace.race)
    told = {"agent_session_id": job.journal.conversation.session_id, "proof": job.journal.checking.proof}
    job.log.patch(Patch.model_validate({name: value for name, value in told.items() if value}))
