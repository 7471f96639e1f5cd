"""What earlier runs learned about each repository."""

from brevi.protocol.errors import NotFoundError
from brevi.protocol.management.memories import MemoriesResponse
from brevi.protocol.settings.config import RepoConfig
from brevi.protocol.worker.frames import RunMemories
from brevi.rules.lifecycle.state import RunState
from brevi.rules.memories import for_prompt, memory_key, remember
from brevi.rules.scheduling import orders
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.memories import load_memories, save_memories
from brevi.system.clock import timestamp


class Memories:
    """The facts that runs have left about each repository, kept in memory and stored on each change."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._repos = load_memories(store)

    def listing(self) -> MemoriesResponse:
        return MemoriesResponse(repos={remote: [*known] for remote, known in self._repos.items() if known})

    def recall(self, repo: RepoConfig) -> list[str]:
        """The repository's facts for a prompt, within the limits of the settings."""
        config = self._settings.config.memory
        if not (config.enabled and self._repos):
            return []
        return for_prompt(self._repos.get(memory_key(repo.remote), [])[: config.max_entries], config.max_chars)

    def harvest(self, state: RunState, report: RunMemories) -> None:
        """Keep what a run has learned.

        Raises ValueError if the run speaks for another repository, whose prompts it could otherwise write.
        """
        run = state.run
        config = self._settings.config
        repo = orders.repo_for(config, run.ticket.repo, state.notes.order)
        key = memory_key(report.repo)
        if repo is None or memory_key(repo.remote) != key:
            raise ValueError("the memories are for another repository")
        if config.memory.enabled:
            known = self._repos.get(key, [])
            most = config.memory.max_entries
            self._repos[key] = remember(
                known, report.learned, run_id=run.id, ident=run.ticket.identifier, now=timestamp(), most=most
            )
            save_memories(self._store, key, self._repos[key])

    def forget(self, remote: str, memory_id: str | None) -> None:
        """Delete one memory, or with no id all of the repository's."""
        key = memory_key(remote)
        known = self._repos.get(key, [])
        kept = [memory for memory in known if memory_id not in (None, memory.id)]
        if len(kept) == len(known):
            raise NotFoundError(f"{key} has no {'memories' if memory_id is None else 'such memory'}.")
        self._repos[key] = kept
        save_memories(self._store, key, kept)
