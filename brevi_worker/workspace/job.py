"""What the phases of one run share."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from brevi.protocol.settings.config import AgentConfig, Recipe
from brevi.protocol.work.waits import Dependency
from brevi.protocol.worker.dispatch import Author, Dispatch
from brevi.protocol.worker.frames import Patch
from brevi.rules.commits.conventions import Conventions
from brevi.rules.stacks.guess import Guess
from brevi_worker.contract import Reporter
from brevi_worker.controls import Controls
from brevi_worker.git.checkout import GitView, check_out
from brevi_worker.git.history import FileChange, describe_change, merge_base
from brevi_worker.git.identity import find_author
from brevi_worker.git.inventory import Inventory, take_inventory
from brevi_worker.git.locks import hold
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Remote, resolve_remote
from brevi_worker.git.signing import Signer, find_signer
from brevi_worker.git.snapshot import mirror_binds
from brevi_worker.git.sources import ContentOrigin, Part, PartGatherer
from brevi_worker.runlog import RunLog
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import Egress, SandboxSpec
from brevi_worker.toolchains.tools import Tools
from brevi_worker.workspace.disk import Disk, SandboxSite, Workspace
from brevi_worker.workspace.journal import Journal, Reported
from brevi_worker.workspace.spare_trees import LEAST_FILES, SpareTrees

# How a job stands as the pipeline gets it, from which the pipeline chooses its first step.
Opening = Literal[
    "new",  # the agent has yet to do the work
    "committed",  # the head needs no agent, but is neither saved nor verified
    "approved",  # the head is verified, and a person has approved it
    "resumed",  # the journal is the one that an earlier lease left
    "candidate",  # it is one of a race, and goes on from whatever its journal says
    "steered",  # it is one of a race that had finished when steering came
]


@dataclass(frozen=True)
class RunContext:
    """What a run has before it has seen its repository."""

    dispatch: Dispatch
    reporter: Reporter
    controls: Controls
    log: RunLog
    sandboxes: Sandboxes
    disk: Disk
    workspace: Workspace
    held: AsyncExitStack  # locks that last as long as the run

    @property
    def attempt(self) -> int:
        return self.dispatch.run.attempts[-1].number if self.dispatch.run.attempts else 1

    @property
    def first_attempt(self) -> int:
        """The attempt that this one carries on: one that follows a wait or a question goes on from its checkpoints."""
        attempts = self.dispatch.run.attempts
        parked = {attempt.number for attempt in attempts if attempt.outcome in ("limit", "question")}
        number = self.attempt
        while number - 1 in parked:
            number -= 1
        return number

    @property
    def follows_a_wait(self) -> bool:
        """Whether the last attempt was parked, so that this one may be what other runs wait to hear from."""
        return self.first_attempt < self.attempt

    def report_reached(self, *dependencies: Dependency) -> None:
        """Tell the host that these have worked, which ends any wait for them."""
        if self.follows_a_wait:
            for dependency in dependencies:
                self.log.patch(Patch(reached=dependency))

    # Remotes are resolved at each use, so that a token renewed in the dispatch is the one that is sent.
    @property
    def remote(self) -> Remote:
        return resolve_remote(self.dispatch.repo.remote, self.dispatch.config.git)

    @property
    def branch_remote(self) -> Remote:
        """Where the branch lives: for a follow-up, that may be a fork."""
        follow_up = self.dispatch.follow_up
        return resolve_remote(follow_up.head_remote, self.dispatch.config.git) if follow_up else self.remote

    @property
    def checkout(self) -> Path | None:
        """The operator's own checkout, if this machine has it."""
        path = Path(self.dispatch.repo.path).expanduser().resolve() if self.dispatch.repo.path else None
        return path if path and path.is_dir() else None

    @property
    def is_for_own_checkout(self) -> bool:
        """Whether this is a plain `brevi run`, whose branch goes into the operator's checkout and to no forge."""
        return self.dispatch.base_commit is not None and self.branch_remote.url == str(self.checkout)

    async def find_author(self) -> Author:
        """Whom the run's commits are by."""
        checkout = Remote(str(self.checkout)) if self.checkout and not self.dispatch.author_is_app else None
        return await find_author(self.remote if self.remote.is_local else checkout, self.dispatch.author)

    async def find_signer(self, author: Author) -> Signer | None:
        """What signs the run's commits, if they are to be signed."""
        dispatch = self.dispatch
        if dispatch.pushes_nothing:
            return None
        checkout = Path(self.remote.url) if self.remote.is_local else self.checkout
        return await find_signer(dispatch.commits, author, checkout, host_signs=dispatch.host_signs)

    async def open_mirror(self, remote: Remote) -> Mirror:
        """The mirror of `remote`, which is then safe from retention until the run ends."""
        mirror = Mirror.of(self.disk.mirrors, remote)
        await self.held.enter_async_context(hold(mirror.use_lock, shared=True))
        mirror.use_lock.touch()  # the least recently used mirror is the first to go
        return mirror


@dataclass(frozen=True)
class CommitSource:
    """A commit with all that its working tree needs in the mirrors."""

    inventory: Inventory
    parts: list[Part]


@dataclass(frozen=True)
class Job(RunContext):
    """A run that has read its base: its journal, its recipe, its tools and its mirror."""

    mirror: Mirror
    journal: Journal
    base: Inventory  # the base commit's files
    recipe: Recipe
    author: Author
    tags: dict[str, str]  # each tag's ref, with its target
    subjects: list[str]  # of the base's latest commits
    conventions: Conventions  # for a commit's message
    signer: Signer | None
    pr_template: str
    guess: Guess  # what `recipe` is made from; see `choose_setup`
    opening: Opening = "new"
    refused_hosts: list[str] = field(default_factory=list)  # those that the host has been told of
    tool_outages: list[str] = field(default_factory=list)  # why detected tools could not be installed for now
    tools: Tools = field(default_factory=Tools)  # see `with_tools`
    egress: Egress = field(default_factory=Egress)  # of every sandbox but the one that sets up the base
    _sources: dict[str, CommitSource] = field(default_factory=dict)
    _changes: dict[str, FileChange] = field(default_factory=dict)

    @property
    def agent(self) -> AgentConfig:
        """The settings of the run's agent. Once the host knows a race's winner, it dispatches that agent alone."""
        command = self.journal.racing.agent
        return self.controls.agent(command if command in self.dispatch.race else None)

    def save(self) -> None:
        """Write the journal to the workspace, with all that the host has been told so far."""
        self.journal.reported = Reported(
            costs=tuple(self.log.costs),
            artifacts=tuple(self.log.artifacts.values()),
            steered_through=self.controls.inbox.told_through,
            refused_hosts=tuple(self.refused_hosts),
        )
        self.journal.save(self.workspace.journal)

    async def source(self, commit: str) -> CommitSource:
        """A commit, with its submodules and LFS files brought into the mirrors."""
        if commit not in self._sources:
            inventory = self.base if commit == self.base.commit else await take_inventory(self.mirror, commit)
            gatherer = PartGatherer(self.dispatch.config.git, self.open_mirror)
            parts = await gatherer.gather(ContentOrigin(self.mirror, self.remote, self.checkout), inventory, self.base)
            self._sources[commit] = CommitSource(inventory, parts)
        return self._sources[commit]

    async def change(self, head: str | None = None) -> FileChange:
        """What the head changes since it left the base."""
        head = head or self.journal.head
        if head not in self._changes:
            self._changes[head] = await describe_change(self.mirror, self.journal.base, head)
        return self._changes[head]

    async def fork(self) -> str:
        """Where the head left the base, which may have moved on since."""
        return await merge_base(self.mirror, self.journal.base, self.journal.head) or self.journal.base

    async def check_out(self, source: CommitSource, site: SandboxSite) -> None:
        """Make `site` a working tree of `source`, which looks like a clone on the run's branch."""
        journal = self.journal
        base_refs = ("refs/heads", "refs/remotes/origin") if journal.start.base_branch else ()
        refs = self.tags | {f"{prefix}/{journal.start.base_branch}": journal.base for prefix in base_refs}
        site.home.mkdir(parents=True, exist_ok=True)
        # The room that Git LFS files take is not known beforehand.
        uses_spares = len(self.base.paths) >= LEAST_FILES and not (self.base.uses_lfs or source.inventory.uses_lfs)
        spares = SpareTrees(self.disk, self.mirror)
        if uses_spares:
            await spares.take(source.inventory.commit, site.tree)
        await check_out(self.disk.mirrors, source.parts, site.tree, GitView(journal.delivery.branch, self.author, refs))
        if uses_spares:
            spares.ask_for(self.base.commit)

    def sandbox_spec(self, site: SandboxSite, parts: Sequence[Part], defaults: dict[str, str]) -> SandboxSpec:
        """A sandbox for `site` with the run's tools, services and network. The recipe's `env` overrides `defaults`."""
        return SandboxSpec(
            workspace=site.tree,
            home=site.home,
            env=defaults | self.tools.env | (self.recipe.env or {}),
            search_path=self.tools.search_path,
            binds=[*mirror_binds(self.disk.mirrors, parts), *self.tools.binds(self.disk.tools)],
            overlays=tuple(site.overlays),
            egress=self.egress,
            services=self.recipe.start or (),
        )

    def report_refused_hosts(self, egress: Egress) -> None:
        """Tell the host of each address that a sandbox was refused, once in a run."""
        new = [host for host in egress.refused if host not in self.refused_hosts]
        if new:
            self.refused_hosts.extend(new)
            for host in new:
                self.log.system(egress.refused[host])
            self.log.patch(Patch(refused_hosts=self.refused_hosts))

    def forget_refused_hosts(self) -> None:
        self.egress.refused.clear()
        self.refused_hosts.clear()
        self.log.patch(Patch(refused_hosts=[]))
