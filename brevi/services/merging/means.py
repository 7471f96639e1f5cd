"""The services that merging a train works with, and the look-ups that its parts share."""

from dataclasses import dataclass

from brevi.protocol.errors import NotFoundError
from brevi.protocol.settings.config import RepoConfig
from brevi.protocol.work.runs import Run
from brevi.services.access.forge_rights import ForgeRights
from brevi.services.accounts.forges import Forges
from brevi.services.people.directory import People
from brevi.services.pulls.actions import PullActions
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.stacking.moves import Moves
from brevi.services.tickets.repo_watch import RepoWatch
from brevi.services.train.trains import Trains
from brevi.store.store import Store
from brevi.system.calendar import Calendar


@dataclass(frozen=True)
class Means:
    """What the wiring hands to each part of this package."""

    store: Store
    settings: Settings
    calendar: Calendar
    forges: Forges
    people: People
    rights: ForgeRights
    runs: Runs
    pulls: PullActions
    moves: Moves
    repo_watch: RepoWatch
    trains: Trains

    def repo_called(self, key: str) -> RepoConfig:
        """The repository's settings. Raises NotFoundError."""
        if repo := self.settings.config.repos.get(key):
            return repo
        raise NotFoundError(f"There is no repository with the key {key!r} in config.json.")

    def waiting_parent(self, run: Run) -> Run | None:
        """The change of its repository's train that this one is stacked on, unless that has been merged."""
        state = self.runs.get_if_readable(run.stacked_on) if run.stacked_on else None
        if state is None or state.run.pr_state == "merged":
            return None
        train = self.trains.current(run.ticket.repo or "")
        return state.run if state.id in (*train.ready, *(held.run for held in train.held)) else None
