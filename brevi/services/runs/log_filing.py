"""Moving the ends of logs from the database to their files, in the background."""

import trio

from brevi.services.runs.history import History
from brevi.store.store import Store
from brevi.store.tables.runs import runs_with_tails

# Each costs the writer a few syncs, which a dispatch or an ack would wait for. So they go in the lulls.
LOGS_AT_ONCE = 4
PAUSE_SECONDS = 0.1
REST_SECONDS = 3
LOGS_AT_EXIT = 64


async def file_logs_forever(store: Store, history: History) -> None:
    """Go round the logs that have a tail in the database, and file a few in each lull."""

    def file_some(after: str, limit: int) -> str:
        """File the tails of the next runs by id. Returns the last id, or "" at the end of the round."""
        run_ids = runs_with_tails(store, after, limit)
        for run_id in run_ids:
            history.file_tail(run_id)
        return run_ids[-1] if run_ids else ""

    last = ""
    try:
        while True:
            if not last:
                await trio.sleep(REST_SECONDS)
            await lull(store)
            last = "" if store.problem else file_some(last, LOGS_AT_ONCE)
    except trio.Cancelled:
        file_some("", LOGS_AT_EXIT)  # the writer stops later; what is left waits for the next host
        raise


async def lull(store: Store) -> None:
    """Wait for a pause in which nobody has waited for a commit."""
    seen = None
    while seen != store.urgent_commits:
        seen = store.urgent_commits
        await trio.sleep(PAUSE_SECONDS)
