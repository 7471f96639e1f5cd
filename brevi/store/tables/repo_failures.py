"""The `repo_failures` table."""

from typing import NamedTuple

from brevi.store.store import Store, Table


class FailureStreak(NamedTuple):
    """Runs in a row that failed for a fault of the repository's base."""

    repo: str
    runs: int
    base_commit: str | None


STREAKS = Table[FailureStreak](
    upsert="REPLACE INTO repo_failures VALUES (?, ?, ?)",
    delete="DELETE FROM repo_failures WHERE repo = ?",
    to_row=lambda streak: streak,
)


def load_streaks(store: Store) -> dict[str, FailureStreak]:
    return {row[0]: FailureStreak(*row) for row in store.query("SELECT * FROM repo_failures")}
