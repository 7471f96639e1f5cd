"""Sorting one pull request's failed checks: those to run again, those for a person, and those for the agent."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import inf

import trio

from brevi.integrations.forges.ci_text import failures_markdown
from brevi.integrations.forges.interface import Forge, PolledPull
from brevi.integrations.http import RefusedError
from brevi.rules.pulls import ci, ci_causes
from brevi.rules.pulls.ci import CheckFailure, CiCheck
from brevi.rules.pulls.records import trial

MAX_EXPLAINED = 5  # a matrix mostly fails in one way many times
BLAMELESS_SECONDS = 300  # checks that have ended, and call for no round, are looked at again this often
SETTLING_SECONDS = 60  # a forge shows a failure for a moment after it was told to run the check again
RERUN_PATIENCE_SECONDS = 7200  # a forge may refuse to run a job again until the rest of its workflow has ended


@dataclass(frozen=True)
class CiFindings:
    """What one look at a head's checks has found, and done."""

    failures: str = ""  # Markdown for the agent on those that call for a round
    run_again: Sequence[str] = ()  # the names of those that were just started anew
    note: str | None = None  # what a person should know: checks that cannot be read, or that only they can mend


@dataclass
class CiWatch:
    """Looks at the checks of one head. What it remembers only saves requests or delays a round, and may be lost."""

    head: str
    _red_since: float = inf
    _rests_until: float = -inf
    _last: CiFindings = field(default_factory=CiFindings)

    async def look(self, forge: Forge, remote: str, polled: PolledPull, reruns: Collection[str]) -> CiFindings:
        """Sort the failed checks, and run again those that look like the CI's own trouble and are not in `reruns`."""
        if polled.is_red is False:
            self._rests_until = -inf  # the next failure is a new one
            return CiFindings()
        if trio.current_time() < self._rests_until:
            return CiFindings(note=self._last.note)
        self._last = await self._read(forge, remote, polled, reruns)
        return self._last

    async def _read(self, forge: Forge, remote: str, polled: PolledPull, reruns: Collection[str]) -> CiFindings:
        seen = await forge.checks(remote, self.head)
        checks = seen.of_ci
        is_running = any(check.status in ci.PENDING for check in checks)
        if not any(check.status in ci.RED for check in checks):
            self._rest(SETTLING_SECONDS if is_running or not checks else BLAMELESS_SECONDS)
            return CiFindings(note=_note(seen.unread, []))
        self._red_since = min(self._red_since, trio.current_time())
        seconds_red = trio.current_time() - self._red_since

        base = (await forge.checks(remote, polled.base_sha)).of_ci if polled.base_sha else []
        policies = [check for check in checks if ci_causes.is_named_as_policy(check.name, base)]
        of_code = [check for check in checks if check not in policies]
        blame = ci.blame(of_code, base, seconds_red)
        failed = [check for check in of_code if check.name in blame.failed and check.status in ci.RED]
        explained = await forge.failures(remote, self.head, failed[:MAX_EXPLAINED]) if failed else []
        others = failed[MAX_EXPLAINED:]
        policies += [failure.check for failure in explained if ci_causes.is_policy(failure, base)]
        explained = [failure for failure in explained if failure.check not in policies]
        for_a_person = [check for check in policies if check.status in ci.RED]

        if suspects := self._to_run_again(explained, others, reruns):
            try:
                if await forge.run_again(remote, self.head, suspects):
                    self._red_since = inf
                    self._rest(SETTLING_SECONDS)
                    return CiFindings(run_again=[each.name for each in suspects], note=_note(seen.unread, for_a_person))
            except RefusedError:
                if is_running and seconds_red < RERUN_PATIENCE_SECONDS:
                    self._rest(BLAMELESS_SECONDS)
                    return CiFindings(note=_note(seen.unread, for_a_person))

        for_a_person += [failure.check for failure in explained if ci_causes.never_ran(failure)]
        explained = [failure for failure in explained if failure.check not in for_a_person]
        note = _note(seen.unread, for_a_person)
        if explained:
            return CiFindings(failures_markdown(self.head, explained, others), note=note)
        if not blame.is_open:
            self._rest(BLAMELESS_SECONDS)
        return CiFindings(note=note)

    def _to_run_again(
        self, explained: Sequence[CheckFailure], others: Sequence[CiCheck], reruns: Collection[str]
    ) -> list[CiCheck]:
        """The checks to try once more. If all that were read look like the CI's trouble, so do the `others`."""
        suspects = [failure.check for failure in explained if ci_causes.looks_like_cis_own(failure)]
        if suspects and len(suspects) == len(explained):
            suspects += others
        return [check for check in suspects if trial(check.name, self.head) not in reruns]

    def _rest(self, seconds: float) -> None:
        self._rests_until = trio.current_time() + seconds


def _note(unread: str, for_a_person: Sequence[CiCheck]) -> str | None:
    parts = [f"CI may be red unseen. {unread}"] if unread else []
    if for_a_person:
        names = ", ".join(sorted({check.name for check in for_a_person}))
        parts.append(f"No change to the code can mend these failed checks, so they need a person: {names}.")
    return " ".join(parts) or None
