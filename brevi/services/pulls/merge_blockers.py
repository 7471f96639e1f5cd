"""Finding out what stands between one pull request and its merge, with as few requests as will do."""

from dataclasses import dataclass, field
from math import inf

import trio

from brevi.integrations.github.checks import Check
from brevi.integrations.github.feedback import Feedback
from brevi.integrations.github.glances import Glance
from brevi.integrations.github.pull import locate_pull
from brevi.integrations.github.pulls import GithubPulls
from brevi.protocol.pull_records import Cause, PullRecord
from brevi.rules.pulls import ci

BLAMELESS_SECONDS = 300  # red that is not the change's own is looked at again this often


@dataclass
class MergeBlockers:
    """What keeps a pull request from being merged, with the feedback and the checks that show it."""

    causes: set[Cause]
    feedback: Feedback
    failed: list[Check]


@dataclass
class MergeBlockerFinder:
    """Finds one pull request's blockers. What it remembers only saves requests or delays a round, and may be lost."""

    burst_ends: float = inf  # when the reviewers will have been quiet for long enough
    _burst: frozenset[str] = frozenset()  # the requests that no round has taken yet
    _settled_talk: object = None
    _red_since: dict[str, float] = field(default_factory=dict)  # by head
    _blameless: tuple[str, float] = ("", -inf)  # a head, and until when

    async def find(
        self, pulls: GithubPulls, glance: Glance, log: PullRecord, wanted: set[Cause], quiet_seconds: float
    ) -> MergeBlockers | None:
        """The blockers of the wanted kinds. None when there are none, or while feedback is still coming."""
        remote, number = locate_pull(glance.url)
        feedback = None
        if "reviews" in wanted and (self._burst or glance.talk not in (None, self._settled_talk)):
            feedback = await pulls.feedback(remote, number, answered=log.answered_remarks)
            self._see_requests(frozenset(feedback.requests).difference(log.taken_remarks), quiet_seconds)
            self._settled_talk = None if self._burst else glance.talk
            if self._burst and trio.current_time() < self.burst_ends:
                return None
        failed = await self._own_failures(pulls, remote, glance) if "ci" in wanted and glance.is_red else []
        has_requests = bool(feedback and self._burst)
        if not (failed or has_requests or ("conflicts" in wanted and glance.mergeable is False)):
            return None
        if not (feedback and has_requests):
            feedback = Feedback(await pulls.get(remote, number), [], [], [])
        if feedback.pull.head_sha != glance.head_sha or not feedback.pull.is_open:
            return None
        found: dict[Cause, object] = {
            "ci": failed,
            "reviews": has_requests,
            "conflicts": feedback.pull.mergeable is False,
        }
        return MergeBlockers({cause for cause in wanted if found[cause]}, feedback, failed)

    def _see_requests(self, requests: frozenset[str], quiet_seconds: float) -> None:
        """Start the quiet time again at each new request. It runs on our clock, which the forge's may not match."""
        if requests - self._burst:
            self.burst_ends = trio.current_time() + quiet_seconds
        self._burst = requests

    async def _own_failures(self, pulls: GithubPulls, remote: str, glance: Glance) -> list[Check]:
        """The failed checks that are the change's own doing, and not the base's."""
        head = glance.head_sha
        now = trio.current_time()
        if self._blameless[0] == head and now < self._blameless[1]:
            return []
        self._red_since = {head: self._red_since.get(head, now)}
        checks = await pulls.checks(remote, head)
        on_base = await pulls.checks(remote, glance.base_sha) if glance.base_sha else []
        blame = ci.blame(checks, on_base, now - self._red_since[head])
        if not (blame.failed or blame.is_open):
            self._blameless = (head, now + BLAMELESS_SECONDS)
        return [check for check in checks if check.name in blame.failed and check.status in ci.RED]
