"""What people ask about today's runs costs the same, however many older ones are archived."""

import json
import sqlite3
from contextlib import closing

import pytest

from brevi.protocol.work.errands import ERRAND_PREFIX
from brevi.store.store import Store
from brevi.store.tables.notices import ids_of_runs_in_need
from brevi.store.tables.run_search import search_runs
from brevi.store.tables.runs import newest_runs, runs_with_last_words
from brevi.store.tables.trains import unmerged_run_ids

NOW = "2027-01-01T00:00:00.000Z"
NEED = {"need": {"kind": "review"}}
ARCHIVED = {"archivedAt": NOW}
# By id, oldest first: a status, the state of a pull request, and more of the body.
TODAYS = {
    "archived-but-open": ("completed", "open", ARCHIVED),
    "branch": ("completed", None, {}),
    "merged": ("completed", "merged", {}),
    "open": ("completed", "draft", NEED),
    "failed": ("failed", None, NEED | {"lastWords": "Why?"}),
    f"{ERRAND_PREFIX}1": ("completed", None, {}),
    "cancelled": ("cancelled", None, {}),
    "running": ("running", None, {}),
}
SHOWN = ["running", "cancelled", "failed", "open", "merged", "branch"]


def add_run(database, run_id, status, pr_state, more):
    body = {"id": run_id, "status": status, "ticket": {"repo": "web", "source": "linear"}} | more
    is_finished = status != "running"
    shown_since = NOW if is_finished and "archivedAt" not in more else None
    row = (run_id, run_id, run_id, is_finished, pr_state and run_id, pr_state, shown_since, "{}", json.dumps(body))
    position = database.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
    database.execute("INSERT INTO run_words (rowid, words) VALUES (?, 'common')", (position,))


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Two homes with today's runs, after 200 archived ones and after 2,000."""
    with Store(tmp_path_factory.mktemp("short")) as short, Store(tmp_path_factory.mktemp("long")) as long:
        for store, archived in ((short, 200), (long, 2000)):
            with closing(sqlite3.connect(store.home / "brevi.db")) as database, database:
                for number in range(archived):
                    status, pr_state = [("completed", "merged"), ("completed", None), ("failed", None)][number % 3]
                    add_run(database, f"old{number}", status, pr_state, ARCHIVED)
                for run_id, fields in TODAYS.items():
                    add_run(database, run_id, *fields)
        yield short, long


def search(kind, words=""):
    async def read(store):
        return [json.loads(body)["id"] for _, body in await search_runs(store, kind, words, None, 101)]

    return read


def plain(read):
    async def read_now(store):
        return read(store)

    return read_now


def listed(store, limit=21):
    return [json.loads(body)["id"] for page in newest_runs(store, limit, with_archived=False) for body in page]


READS = {
    "all": (search("all"), SHOWN),
    "active": (search("active"), ["running"]),
    "review": (search("review"), ["open"]),
    "completed": (search("completed"), ["open", "merged", "branch"]),
    "failed": (search("failed"), ["failed"]),
    "a common word in review": (search("review", "common"), ["open"]),
    "the list": (plain(listed), SHOWN),
    "the list, cut short past an errand": (plain(lambda store: listed(store, 3)), SHOWN[:3]),
    "needs": (plain(ids_of_runs_in_need), ["open", "failed"]),
    "the train": (plain(lambda store: unmerged_run_ids(store, "web", 200)), ["open", "branch", "archived-but-open"]),
    "last words": (plain(lambda store: runs_with_last_words(store, "linear", "2026")), {"failed": "failed"}),
}


@pytest.mark.parametrize("name", READS)
async def test_a_read_takes_no_more_of_sqlites_steps_after_ten_times_the_history(stores, name):
    read, expected = READS[name]
    counts = []
    for store in stores:
        steps = []
        store._reader.set_progress_handler(lambda steps=steps: steps.append(1), 1)
        assert await read(store) == expected
        counts.append(len(steps))
    assert counts[1] < 1.2 * counts[0]
