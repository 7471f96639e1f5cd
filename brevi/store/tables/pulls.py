"""The `pulls` table: each pull request, and what it counts for in the statistics."""

import json

from brevi.protocol.work.pull_records import PullRecord
from brevi.rules.pulls.stats import PullOutcome, Tally
from brevi.store.statements import Row
from brevi.store.store import Store, Table
from brevi.store.tables.bodies import read_body

_CHANGING = "state, watch_until, body, opened_at, repo, model, first_pass_green, edited, seconds_to_merge, cost_usd"
_TALLIES = """
    SELECT
        repo, model, count(*), sum(state IS 'merged'), sum(state IS 'closed'),
        count(first_pass_green), sum(first_pass_green IS 1), count(edited), sum(edited IS 1),
        count(cost_usd), total(cost_usd), group_concat(seconds_to_merge)
    FROM pulls INDEXED BY pull_outcomes WHERE opened_at >= ? GROUP BY repo, model
"""


def _row_of(entry: tuple[PullRecord, PullOutcome]) -> Row:
    pull, outcome = entry
    watch_until = pull.paused.watch_until if pull.paused else None
    return (pull.url, pull.state, watch_until, pull.to_json(), *outcome)


PULLS = Table[tuple[PullRecord, PullOutcome]](
    upsert=f"""
        INSERT INTO pulls (url, {_CHANGING}) VALUES (?, ?, ?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (url) DO UPDATE SET ({_CHANGING}) = (excluded.{_CHANGING.replace(", ", ", excluded.")})
    """,
    delete="DELETE FROM pulls WHERE url = ?",
    to_row=_row_of,
)


def save_pull(store: Store, pull: PullRecord, outcome: PullOutcome) -> None:
    store.put(PULLS, pull.url.lower(), (pull, outcome))


def delete_pull(store: Store, url: str) -> None:
    store.put(PULLS, url.lower(), None)


def load_pull(store: Store, url: str) -> PullRecord | None:
    """None if brevi has no run with this pull request, or if its row is damaged."""
    if staged := store.staged(PULLS, url.lower()):
        return staged[0]
    rows = store.query("SELECT body FROM pulls WHERE url = ?", url)
    return read_body(PullRecord, rows[0][0], f"pull request {url}") if rows else None


def watched_pulls(store: Store, now: str) -> list[tuple[str, str | None]]:
    """Those that are open, or closed with a round to resume, newest first: each URL, with its forge's id if known."""
    sql = """
        SELECT url, json_extract(body, '$.forgeId') FROM pulls INDEXED BY watched_pulls
        WHERE (state IN ('open', 'draft') OR watch_until IS NOT NULL) AND (state != 'closed' OR watch_until > ?)
        ORDER BY position DESC
    """
    return store.query(sql, now)


def tallies_since(store: Store, moment: str) -> list[Tally]:
    """The outcomes of the pull requests opened since then, by repository and model."""
    return [Tally._make([*row, json.loads(f"[{seconds or ''}]")]) for *row, seconds in store.query(_TALLIES, moment)]
