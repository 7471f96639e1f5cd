"""Holding a repository's queue while its base is broken, so that a night's tickets are not all spent on it."""

from brevi.rules.lifecycle import approvals, events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.failures import class_of
from brevi.rules.lifecycle.state import RunState
from brevi.store.store import Store
from brevi.store.tables.repo_failures import STREAKS, FailureStreak, load_streaks
from brevi.system.reactions import Reactions

FAILURES_TO_HOLD = 3


class RepoHolds:
    """Counts the runs in a row that failed on each repository's base, and holds its queue after too many."""

    def __init__(self, store: Store) -> None:
        self.reactions = Reactions[[]]()  # a hold has begun or ended
        self._store = store
        self._streaks = load_streaks(store)

    def reason(self, repo: str | None) -> str | None:
        """Why the repository's queue is held, or None if it is not."""
        streak = self._streaks.get(repo or "")
        if streak is None or streak.runs < FAILURES_TO_HOLD:
            return None
        return (
            f"{streak.runs} runs in a row failed in set-up, on checks that are red on the base of `{repo}`, or on its "
            "remote; mend that, or `brevi retry` one of them to go on."
        )

    def release(self, repo: str) -> None:
        if self._streaks.pop(repo, None):
            self._store.put(STREAKS, repo, None)
            self.reactions.tell()

    def see_base(self, repo: str, commit: str) -> None:
        """End the repository's streak if its base has moved since the last failure."""
        streak = self._streaks.get(repo)
        if streak and streak.base_commit not in (None, commit):
            self.release(repo)

    def see_change(self, change: Change) -> None:
        """Count a run that has ended. A retry is a person's word that the base is mended."""
        if isinstance(change.event, events.Retry):
            self.release(change.after.run.ticket.repo or "")
        elif change.has_finished or (change.has_new_stage and change.after.stage == "asking"):
            self._count(change.after)

    def _count(self, state: RunState) -> None:
        """Lengthen the streak if the run failed on the base, and end it if the run got past that."""
        run = state.run
        order = state.notes.order
        # A change counts when it is checked. Its approval may come days later, and says nothing new of the base.
        is_checked = run.awaiting == "change" or run.status in ("completed", "failed")
        if not is_checked or approvals.is_accepted(run):
            return
        # A run with its own base or checks says nothing about the repository's.
        if not run.ticket.repo or not order.is_empty:
            return
        repo = run.ticket.repo
        if class_of(run.error_code) != "repository":
            self.release(repo)
            return
        earlier = self._streaks[repo].runs if repo in self._streaks else 0
        self._streaks[repo] = FailureStreak(repo, earlier + 1, run.base_commit)
        self._store.put(STREAKS, repo, self._streaks[repo])
        self.reactions.tell()
