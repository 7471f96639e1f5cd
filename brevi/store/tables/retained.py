"""The `retained` table: the workspaces that workers still keep. A run that has moved may have several."""

from typing import NamedTuple

from brevi.store.store import Store, Table


class RetainedWorkspace(NamedTuple):
    """A run's workspace on one worker, and the time at which it is to be discarded."""

    run_id: str
    worker_id: str
    until: str

    @property
    def key(self) -> str:
        return f"{self.run_id} {self.worker_id}"


RETAINED = Table[RetainedWorkspace](
    upsert="REPLACE INTO retained VALUES (?, ?)",
    delete="DELETE FROM retained WHERE key = ?",
    to_row=lambda retained: (retained.key, retained.until),
)


def retain(store: Store, run_id: str, worker_id: str, until: str) -> None:
    """List the workspace for discarding at `until`. An empty time means as soon as possible."""
    retained = RetainedWorkspace(run_id, worker_id, until)
    store.put(RETAINED, retained.key, retained)


def retained_before(store: Store, moment: str) -> list[RetainedWorkspace]:
    rows = store.query("SELECT key, until FROM retained WHERE until <= ?", moment)
    return [RetainedWorkspace._make([*key.split(" ", 1), until]) for key, until in rows]
