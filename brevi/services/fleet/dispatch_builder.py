"""What a worker is told about a run that it is given."""

import base64
from collections.abc import Callable
from typing import NamedTuple

from brevi.integrations.forges.app import app_of
from brevi.integrations.forges.preflight import RepoQuery
from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.settings.config import AgentConfig, RepoConfig
from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES
from brevi.protocol.worker.dispatch import Author, Dispatch, Prompts, RunConfig, RunLease, Steering
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls.push_plan import PushPlan, settled
from brevi.rules.settings.secrets import withheld_from
from brevi.services.accounts.forges import Forges, ForgeSite
from brevi.services.runs.memories import Memories
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.pulls import load_pull
from brevi.store.tables.runs import load_run
from brevi.store.ticket_files import load_files


class ForgePush(NamedTuple):
    """Where on a forge a run will push, and how its commits will look."""

    site: ForgeSite
    query: RepoQuery
    plan: PushPlan


class DispatchBuilder:
    """Gathers a run's prompts, credentials and commit author into a dispatch. It changes nothing."""

    def __init__(self, store: Store, settings: Settings, forges: Forges, memories: Memories) -> None:
        self.author: Author | None = None  # the operator's git identity, which wins over the forge account's
        self.host_signs = False  # whether the operator's git signs every commit
        self.prompt_additions: list[Callable[[RunState, Prompts], None]] = []  # each may add to a run's prompts
        self._store = store
        self._settings = settings
        self._forges = forges
        self._memories = memories

    def build(
        self, state: RunState, lease: RunLease, repo: RepoConfig, agent: AgentConfig, race: list[str]
    ) -> Dispatch:
        """The dispatch of the run's open attempt. `race` has each candidate's command, and is empty for no race."""
        notes = state.notes
        checkout = notes.order.checkout
        config = self.run_config(state, repo, agent)
        prompts = self._prompts(state, repo)
        for add_to in self.prompt_additions:
            add_to(state, prompts)
        push = self.push_of(state, repo)
        return Dispatch(
            lease=lease,
            kind="follow-up" if notes.follow_up else "implementation",
            run=state.run,
            repo_key=state.run.ticket.repo or "",
            repo=repo,
            prompts=prompts,
            config=config,
            author=push.plan.commit_author if push else self._author_for(repo),
            author_is_app=push is not None and push.plan.is_by_app,
            commits=self._commits_for(push, repo),
            host_signs=self.host_signs,
            pull_branch=self._pull_branch(state),
            base_commit=checkout.commit if checkout else None,
            search_path=checkout.search_path if checkout else None,
            must_pass_outright=notes.order.recipe.verify is not None,
            follow_up=notes.follow_up,
            errand=notes.order.errand,
            plan_only=state.is_planning,
            race=race,
            withheld=withheld_from(config, self._settings.fingerprints),
            handover=notes.handover,
            handover_bundle=self._handover_bundle(state, prompts),
        )

    def run_config(self, state: RunState, repo: RepoConfig, agent: AgentConfig) -> RunConfig:
        """The credentials that a run in this repository needs, for its dispatch and for each renewal."""
        return RunConfig(agent=agent, git=self._forges.git_access(repo.remote, may_push=not state.notes.order.errand))

    def push_of(self, state: RunState, repo: RepoConfig) -> ForgePush | None:
        """None for a run that pushes to no forge."""
        on_forge = None if state.run.errand else self._forges.repo_at(repo.remote)
        if on_forge is None:
            return None
        run = state.run
        commits = self._settings.config.commits.overridden(repo.commits)
        has_branch = run.pr_url is not None
        app = app_of(on_forge.site.connector)
        app_author = app.author if app else None
        author = self.author or on_forge.site.commit_author.author
        plan = PushPlan(commits, run.ticket.identifier, author, self.host_signs, has_branch, app_author)
        return ForgePush(on_forge.site, RepoQuery(on_forge.remote, commits.branch_prefix, repo.default_branch), plan)

    def _commits_for(self, push: ForgePush | None, repo: RepoConfig) -> CommitsConfig:
        """The repository's settings for commits. Where they say `auto`, its forge's rules decide first."""
        facts = push.site.repo_facts.known(push.query) if push else None
        if push and facts:
            return settled(push.plan, facts.rules)
        return self._settings.config.commits.overridden(repo.commits)

    def _handover_bundle(self, state: RunState, prompts: Prompts) -> str | None:
        """The last attempt's unpushed work in base64, if the host has it and it fits beside the ticket's files."""
        handover = state.notes.handover
        if handover is None or handover.bundle is None:
            return None
        try:
            data = self._store.artifact_path(state.id, handover.bundle).read_bytes()
        except OSError:
            return None  # it was too large to send; its own worker still has it
        files = sum(len(file.data) for file in prompts.files)
        return base64.b64encode(data).decode() if len(data) + files <= MAX_ARTIFACT_BYTES else None

    def _pull_branch(self, state: RunState) -> str | None:
        """The branch of a pull request that the run took over, which may have an older prefix than the setting."""
        pull = load_pull(self._store, state.run.pr_url) if state.run.pr_url else None
        for run_id in reversed(pull.run_ids if pull else ()):
            earlier = load_run(self._store, run_id)
            if earlier and earlier.run.result and earlier.run.result.commit:
                return earlier.run.result.branch
        return None

    def _author_for(self, repo: RepoConfig) -> Author | None:
        """Whose commits a run makes: the operator's git identity, or else the account's at the repository's forge."""
        on_forge = self._forges.repo_at(repo.remote)
        return self.author or (on_forge.site.commit_author.author if on_forge else None)

    def _prompts(self, state: RunState, repo: RepoConfig) -> Prompts:
        notes = state.notes
        told = notes.steered_through
        # An errand may replay a past fix, and memories could tell it of that fix's future.
        uses_memories = not state.run.errand
        return Prompts(
            comments=[*notes.comments],
            files=load_files(self._store, state.run.ticket.id) if notes.has_files else [],
            memories=self._memories.recall(repo) if uses_memories else [],
            record_memories=uses_memories and self._settings.config.memory.enabled,
            steering=[Steering(number=at, text=text) for at, text in enumerate(notes.steering[told:], told + 1)],
            earlier_steering=[*notes.steering[:told]],
        )
