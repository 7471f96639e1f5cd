"""Finding out what stands between one pull request and its merge, with as few requests as will do."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import inf

import trio

from brevi.integrations.forges.feedback import Feedback
from brevi.integrations.forges.interface import PolledPull, Pull
from brevi.protocol.settings.config import AutopilotConfig
from brevi.protocol.work.follow_ups import Cause
from brevi.protocol.work.pull_records import PullRecord
from brevi.services.accounts.forges import PullAddress
from brevi.services.pulls.ci_watch import CiFindings, CiWatch


@dataclass
class MergeBlockers:
    """What keeps a pull request from being merged, with the feedback and the checks that show it."""

    causes: set[Cause]
    pull: Pull
    feedback: Feedback
    failures: str  # Markdown
    broken_merge: str = ""  # Markdown


@dataclass
class MergeBlockerFinder:
    """Finds one pull request's blockers. What it remembers only saves requests or delays a round, and may be lost."""

    burst_ends: float = inf  # when the reviewers will have been quiet for long enough
    _burst: frozenset[str] = frozenset()  # the requests that no round has taken yet
    _settled_activity: Hashable = None  # at which the feedback was last read, and asked for nothing
    _ci: CiWatch | None = None

    async def look_at_ci(self, address: PullAddress, polled: PolledPull, record: PullRecord) -> CiFindings:
        if self._ci is None or self._ci.head != polled.head_sha:
            self._ci = CiWatch(polled.head_sha)
        with address.site.in_use() as forge:
            return await self._ci.look(forge, address.remote, polled, record.reruns)

    async def find(
        self,
        address: PullAddress,
        polled: PolledPull,
        record: PullRecord,
        wanted: set[Cause],
        config: AutopilotConfig,
        failures: str,
        broken_merge: str,
    ) -> MergeBlockers | None:
        """The blockers of the wanted kinds. None when there are none, or while feedback is still coming.

        `failures` is what `look_at_ci` has found for the agent, and `broken_merge` what the train has.
        """
        site, remote, number = address
        with site.in_use() as forge:
            pull = None
            feedback = Feedback()
            if "reviews" in wanted and (self._burst or polled.activity not in (None, self._settled_activity)):
                pull = await forge.get(remote, number)
                feedback = await forge.feedback(pull, answered=record.answered_remarks, bots=config.bots)
                self._see_requests(frozenset(feedback.requests).difference(record.taken_remarks), config.quiet_seconds)
                self._settled_activity = None if self._burst else polled.activity
                if self._burst and trio.current_time() < self.burst_ends:
                    return None
            has_requests = bool(pull and self._burst)
            has_conflict = polled.mergeable is False or bool(broken_merge)
            if not (failures or has_requests or ("conflicts" in wanted and has_conflict)):
                return None
            if not (pull and has_requests):
                pull = await forge.get(remote, number)
                feedback = Feedback()
        if pull.head_sha != polled.head_sha or not pull.is_open:
            return None
        has_conflict = pull.mergeable is False or bool(broken_merge)
        found: dict[Cause, bool] = {"ci": bool(failures), "reviews": has_requests, "conflicts": has_conflict}
        return MergeBlockers({cause for cause in wanted if found[cause]}, pull, feedback, failures, broken_merge)

    def _see_requests(self, requests: frozenset[str], quiet_seconds: float) -> None:
        """Start the quiet time again at each new request. It runs on our clock, which the forge's may not match."""
        if requests - self._burst:
            self.burst_ends = trio.current_time() + quiet_seconds
        self._burst = requests
