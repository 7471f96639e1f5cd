"""Where a run's work is delivered."""

from brevi.rules.lifecycle.state import RunState
from brevi.rules.scheduling import orders
from brevi.services.accounts.forges import Forges, PullAddress, RepoAddress
from brevi.services.settings import Settings

Destination = PullAddress | RepoAddress


class Destinations:
    """Finds the forge that takes a run's pull request, under the settings in force."""

    def __init__(self, settings: Settings, forges: Forges) -> None:
        self._settings = settings
        self._forges = forges

    def of(self, state: RunState) -> Destination | None:
        """The run's repository, where its branch finds its pull request. None if it gets no pull request.

        A follow-up stays with the pull request that it has, and so does a run whose repository has left the settings.
        """
        run = state.run
        remote = orders.remote_for(self._settings.config, run.ticket.repo, state.notes.order)
        repo = self._forges.repo_at(remote) if remote else None
        if run.pr_url and (state.notes.follow_up or repo is None):
            return self._forges.pull_at(run.pr_url)
        return repo

    def has_forge(self, state: RunState) -> bool:
        """Whether the run gets a pull request, even if its forge is not connected now."""
        return self.of(state) is not None
