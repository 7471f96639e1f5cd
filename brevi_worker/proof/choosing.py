"""Trying what was detected on the base, before it is trusted.

A project's set-up must pass there, and its test command must pass or report per-test results. If not, the same is
tried with dependencies as of the base's date, and then the next candidate. The base's trials and failed set-ups are
remembered, so making the same choice again costs nothing.
"""

import hashlib
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from brevi.protocol.errors import BreviError
from brevi.rules.stacks.found import Project
from brevi.rules.stacks.guess import Choice
from brevi_worker.proof.base import base_trial, known_base_trial
from brevi_worker.proof.outcomes import CheckRun, Trial
from brevi_worker.proof.trials import unlogged
from brevi_worker.quoting import brief
from brevi_worker.toolchains.provide import note_tools, with_tools
from brevi_worker.toolchains.tools import Tools
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.registry_outages import UnreachableHostError
from brevi_worker.workspace.setup import SetupFailedError, ensure_cache

MAX_CHOICES = 6  # that are tried on one base, besides the dated form of each
FAILED_SETUP_SECONDS = 3600  # after which it is tried again, as a registry may only have been down
DRIFT_GRACE = timedelta(days=1)

# An earlier date does not bring a host within reach.
_UNREACHABLE = re.compile(rb"Bad Gateway|Could not resolve host|ENOTFOUND|EAI_AGAIN|CONNECT tunnel failed")


@dataclass(frozen=True)
class Dropped:
    """A detected command that did not work on the base."""

    command: str
    reason: str


@dataclass(frozen=True)
class Settled:
    """The recipe that was chosen for a base, with its trial there and what was dropped on the way."""

    job: Job  # with the recipe that works best
    base: Trial
    dropped: list[Dropped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Each detected project that has tests, with the check that runs them, or None if it could not be set up.
    tested: list[tuple[Project, str | None]] = field(default_factory=list)


class _FailedSetup(NamedTuple):
    """A detected set-up command that failed on the base."""

    command: str
    is_unreachable: bool  # it needs a host that it cannot reach


class _HostGoneError(SetupFailedError):
    """A set-up still cannot reach a host, while another way to set up its project passes."""


class _NotKnownError(Exception):
    """Something would have to be run."""


async def choose_setup(job: Job) -> Job:
    """The job with a recipe whose set-up passes on the base. Raises SetupFailedError if there is none."""
    guess = job.guess
    if guess.projects or guess.chooses_services:
        job = await _with_working_setup(job, await job.fork())
        note_tools(job)
    for key in ("setup", "verify"):
        if getattr(guess.given, key) is None and (commands := getattr(job.recipe, key)):
            listed = ", ".join(f"`{command}`" for command in commands)
            job.log.system(f"No `{key}` is given, so using what was detected: {listed}.")
    return job


async def _with_working_setup(job: Job, commit: str) -> Job:
    if known := await known_settlement(job, commit):
        return known.job
    if not (job.guess.chooses_setup and job.recipe.setup) and not job.guess.chooses_services:
        return job
    job.log.phase("setup", "Trying the detected set-up on the base")
    if job.guess.chooses_services:  # the agent's sandbox will start them, so they too must be known to work
        return (await settle(job, commit)).job
    chooser = _Chooser(job, commit)
    return await chooser.job_for(await chooser.first_that_sets_up())


async def settle(job: Job, commit: str, *, afresh: bool = False) -> Settled:
    """The recipe to prove changes to `commit` with, and its trial there. `afresh` takes nothing as known."""
    return await _Chooser(job, commit, afresh=afresh).settle()


async def known_settlement(job: Job, commit: str) -> Settled | None:
    """What `settle` would return, if this worker has already run all that it would."""
    with suppress(_NotKnownError):
        return await _Chooser(job, commit, may_run=False).settle()
    return None


async def settle_ahead(job: Job, commit: str) -> None:
    """Run `settle` while the agent works.

    A fault must not end its turn, and will be met again when the result is needed.
    """
    with suppress(BreviError, OSError):
        await settle(unlogged(job), commit)


class _Chooser:
    """Tries a guess's choices on one commit, until one works or none is left."""

    def __init__(self, job: Job, commit: str, *, afresh: bool = False, may_run: bool = True) -> None:
        self._job = job
        self._guess = job.guess
        self._commit = commit
        self._afresh = afresh
        self._may_run = may_run
        self._dropped: dict[str, str] = {}
        self._failures: list[SetupFailedError] = []
        self._trials: dict[Choice, Trial] = {}
        self._tools: dict[str, Tools] = {}  # for choices that need others than the job has, by what they ask for

    async def job_for(self, choice: Choice) -> Job:
        job = replace(self._job, recipe=self._guess.recipe(choice))
        if (job.recipe.tools or {}).get("python") == (self._job.recipe.tools or {}).get("python"):
            return job
        wanted = json.dumps(job.recipe.tools)
        if wanted not in self._tools:
            self._tools[wanted] = (await with_tools(job, written=self._guess.given.tools or ())).tools
        return replace(job, tools=self._tools[wanted])

    async def settle(self) -> Settled:
        choice = await self.first_that_sets_up()
        best = choice
        for _ in range(MAX_CHOICES):
            choice = await self._mended(choice)
            if best == choice or await self._score(choice) > await self._score(best):
                best = choice
            following = await self._following(choice)
            if following is None:
                break
            choice = following
        return await self._settled(best)

    async def first_that_sets_up(self) -> Choice:
        if choice := await self._set_up(self._guess.first_choice):
            return choice
        if not self._may_run:
            raise _NotKnownError
        # Nothing is remembered when nothing works, so that a retry really tries.
        for mark in self._failure_mark(self._job).parent.glob("*.failure"):
            mark.unlink(missing_ok=True)
        if self._failures:
            raise self._failures[0]
        return await self.first_that_sets_up()

    async def _set_up(self, choice: Choice) -> Choice | None:
        """The first choice, from `choice` on, whose set-up passes. None if there is no such choice.

        A project with none is left out, if others stay or if nothing in the repository asked for its set-up.
        """
        guess = self._guess
        while failed := await self._failed_setup(choice):
            project = self._project_of(choice, failed.command)
            dated = None if failed.is_unreachable else await self._dated(choice, [project])
            if dated:
                return dated
            reason = "it needs a host that is out of reach" if failed.is_unreachable else "it fails on the base"
            self._dropped.setdefault(failed.command, reason)
            choice = choice.with_option(project, guess.next_option(choice, project, with_other_setup=True))
            is_left_out = choice.options[project] is None and guess.projects[project].is_declared
            if is_left_out and not any(option.way.tests for option in guess.chosen(choice).values()):
                return None
        return choice

    def _project_of(self, choice: Choice, setup_command: str) -> int:
        chosen = self._guess.chosen(choice)
        return next(project for project, option in chosen.items() if setup_command in option.way.setup)

    async def _failed_setup(self, choice: Choice) -> _FailedSetup | None:
        """The detected command that fails. The failure of one that a person wrote is raised."""
        job = await self.job_for(choice)
        if not job.recipe.setup:
            return None
        mark = self._failure_mark(job)
        with suppress(FileNotFoundError):
            if not self._afresh and time.time() - mark.stat().st_mtime < FAILED_SETUP_SECONDS:
                return _FailedSetup(*json.loads(mark.read_bytes()))
        if not self._may_run:
            return None  # then its trial is not known either
        try:
            await self._ensure_cache(choice)
        except SetupFailedError as error:
            if not self._guess.chooses_setup:
                raise
            job.log.system(f"The detected `{brief(error.ran.command)}` fails on the base.")
            self._failures.append(error)
            is_unreachable = isinstance(error, _HostGoneError) or bool(_UNREACHABLE.search(error.ran.output))
            failed = _FailedSetup(error.ran.command, is_unreachable)
            mark.parent.mkdir(parents=True, exist_ok=True)
            draft = job.workspace.path / "failed-setup"
            draft.write_text(json.dumps(failed), encoding="utf-8")
            draft.replace(mark)
            return failed
        mark.unlink(missing_ok=True)
        return None

    async def _ensure_cache(self, choice: Choice) -> None:
        """Set up the base. A host that is out of reach is an outage, unless a later candidate does without it.

        An old package's install script often downloads from a host that is gone, and waiting for it would never end.
        """
        job = await self.job_for(choice)
        try:
            await ensure_cache(job)
        except UnreachableHostError as error:
            if not self._guess.chooses_setup or not await self._has_way_around(choice, error.ran.command):
                raise
            try:
                await ensure_cache(job)  # the other may have passed only because the outage ended
            except UnreachableHostError as again:
                raise _HostGoneError(str(again), again.ran) from again

    async def _has_way_around(self, choice: Choice, setup_command: str) -> bool:
        """Does another set-up of that command's project pass?"""
        project = self._project_of(choice, setup_command)
        while (option := self._guess.next_option(choice, project, with_other_setup=True)) is not None:
            choice = choice.with_option(project, option)
            try:
                await ensure_cache(await self.job_for(choice))
            except (SetupFailedError, UnreachableHostError) as error:
                if self._project_of(choice, error.ran.command) != project:
                    return True  # this project got through, and a later one failed
            else:
                return True
        return False

    def _failure_mark(self, job: Job) -> Path:
        inputs = [job.journal.base, job.recipe.setup, job.recipe.env, job.tools.identity]
        key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
        return job.disk.caches / job.mirror.path.name / "base" / f"{key}.failure"

    async def _mended(self, choice: Choice) -> Choice:
        """The choice without services that do not start, and with older dependencies if those do better."""
        failed = (await self._trial(choice)).failed_setup
        if (
            failed
            and self._guess.chooses_services
            and failed.ran.command not in (self._guess.recipe(choice).setup or ())
        ):
            self._dropped[failed.ran.command] = "these services do not start"
            choice = replace(choice, has_services=False)
        checks = await self._test_checks(choice)
        dated = await self._dated(choice, [project for project, check in checks.items() if check.has_failed])
        if dated and await self._score(dated) > await self._score(choice):
            return dated
        return choice

    async def _following(self, choice: Choice) -> Choice | None:
        """The next candidate of each project whose tests did not run properly. None if there is none."""
        following = choice
        for project, check in (await self._test_checks(choice)).items():
            option = self._guess.next_option(choice, project, with_other_setup=False)
            if _objection(check) and option is not None:
                self._dropped.setdefault(check.ran.command, _objection(check))
                following = replace(following.with_option(project, option), as_of=None, has_python_of_date=False)
        return None if following == choice else await self._set_up(following)

    async def _dated(self, choice: Choice, projects: list[int]) -> Choice | None:
        """The choice with dependencies as of the base's date. None if that changes nothing, or cannot be set up."""
        if choice.as_of or not any(self._guess.can_be_dated(choice, project) for project in projects):
            return None
        seconds = (await self._job.mirror.git("log", "-1", "--format=%ct", self._commit)).text
        as_of = datetime.fromtimestamp(min(int(seconds), time.time()), UTC) + DRIFT_GRACE
        if as_of >= datetime.now(UTC):
            return None
        dated = replace(choice, as_of=f"{as_of:%Y-%m-%dT%H:%M:%SZ}")
        if not await self._failed_setup(dated):
            return dated
        on_older_python = replace(dated, has_python_of_date=True)
        is_different = self._guess.recipe(on_older_python) != self._guess.recipe(dated)
        return on_older_python if is_different and not await self._failed_setup(on_older_python) else None

    async def _trial(self, choice: Choice) -> Trial:
        if choice not in self._trials:
            job = await self.job_for(choice)
            if not job.recipe.verify:
                trial: Trial | None = Trial()
            elif self._may_run:
                trial = await base_trial(job, self._commit, afresh=self._afresh)
            else:
                trial = known_base_trial(job, self._commit)
            if trial is None:
                raise _NotKnownError
            self._trials[choice] = trial
        return self._trials[choice]

    async def _test_checks(self, choice: Choice) -> dict[int, CheckRun]:
        """By project. Where a person wrote the checks, they all stand for each project's."""
        trial = await self._trial(choice)
        commands = self._guess.recipe(choice).verify or []
        chosen = self._guess.chosen(choice)
        if not self._guess.chooses_checks:
            worst = max(trial.all_runs(), key=lambda check: check.has_failed, default=None)
            return dict.fromkeys(chosen, worst) if worst else {}
        return {project: trial.check(commands.index(option.test)) for project, option in chosen.items() if option.test}

    async def _score(self, choice: Choice) -> tuple[int, int, int]:
        checks = (await self._test_checks(choice)).values()
        working = sum(not _objection(check) for check in checks)
        return working, sum(check.count_passes() for check in checks), -sum(check.has_failed for check in checks)

    async def _settled(self, choice: Choice) -> Settled:
        job = await self.job_for(choice)
        in_use = {*(job.recipe.setup or ()), *(job.recipe.verify or ())}
        dropped = [Dropped(command, reason) for command, reason in self._dropped.items() if command not in in_use]
        notes = list(self._guess.detection.notes) if self._guess.chooses_checks else []
        if choice.as_of:
            notes.append(f"Dependencies are installed as of {choice.as_of[:10]}, since today's break the base.")
        tests = {project: option.test for project, option in self._guess.chosen(choice).items()}
        projects = enumerate(self._guess.projects if self._guess.chooses_checks else ())
        tested = [(project, tests.get(number)) for number, project in projects if any(w.tests for w in project.ways)]
        return Settled(job, await self._trial(choice), dropped, notes, tested)


def _objection(check: CheckRun) -> str:
    """Why another command might run a project's tests better. Empty if this one does."""
    if check.ran.was_stopped:
        return "it hangs on the base"
    if check.count_passes():
        is_whole = not check.is_cut_short and not check.fails_outside_its_tests
        return "" if is_whole else "it fails on the base, and not only in its tests"
    if check.has_failed:
        return f"it fails on the base ({brief(check.ran.last_line)})"
    return "it runs no test" if check.has_runner else ""
