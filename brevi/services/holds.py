"""Holding a repository's queue while its base is broken, so that a night's tickets are not all spent on it."""

from collections.abc import Callable

from brevi.rules import approvals
from brevi.services.runs import Runs
from brevi.store.failures import STREAKS, Streak, load_streaks
from brevi.store.runs import RunRecord
from brevi.store.store import Store

FAILURES_TO_HOLD = 3


class Holds:
    def __init__(self, store: Store, runs: Runs) -> None:
        self.on_change: list[Callable[[], None]] = []
        self._store = store
        self._streaks = load_streaks(store)
        runs.on_status.append(self._count)

    def reason(self, repo: str | None) -> str | None:
        streak = self._streaks.get(repo or "")
        if streak is None or streak.runs < FAILURES_TO_HOLD:
            return None
        return (
            f"{streak.runs} runs in a row failed in set-up or on checks that are red on the base of `{repo}`; "
            "mend the base, or `brevi retry` one of them to go on."
        )

    def release(self, repo: str) -> None:
        if self._streaks.pop(repo, None):
            self._store.put(STREAKS, repo, None)
            for callback in self.on_change:
                callback()

    def see_base(self, repo: str, commit: str) -> None:
        streak = self._streaks.get(repo)
        if streak and streak.base_commit not in (None, commit):
            self.release(repo)

    def _count(self, record: RunRecord) -> None:
        run, order = record.run, record.brief.order
        # A change counts when it is checked. Its approval may come days later, and says nothing new of the base.
        is_checked = run.awaiting == "change" or run.status in ("completed", "failed")
        if not is_checked or approvals.is_accepted(run):
            return
        # A run with its own base or checks says nothing about the repository's.
        if not run.ticket.repo or not order.is_empty:
            return
        repo = run.ticket.repo
        if run.error_code not in ("setup", "recipe", "red-on-base"):
            self.release(repo)
            return
        earlier = self._streaks[repo].runs if repo in self._streaks else 0
        self._streaks[repo] = Streak(repo, earlier + 1, run.base_commit)
        self._store.put(STREAKS, repo, self._streaks[repo])
        for callback in self.on_change:
            callback()
