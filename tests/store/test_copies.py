"""The automatic copies: when they are made, how many stay, and what a rebuild gets from them."""

import sqlite3
import time
from contextlib import asynccontextmanager, closing

import pytest
import trio

from brevi.store import copies
from brevi.store.damage import DamagedDatabaseError
from brevi.store.rebuild import rebuild_database
from brevi.store.schema import NEWEST_FORMAT
from brevi.store.store import Store
from brevi.store.tables.revisions import mark_queued


@asynccontextmanager
async def writing(home):
    with Store(home) as store:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.write_forever)
            yield store
            nursery.cancel_scope.cancel()


async def commit(store, *tickets, revision="1"):
    for ticket in tickets:
        mark_queued(store, ticket, revision)
    await store.committed()


def lose_and_rebuild(home):
    """Whether the rebuild calls itself whole, and the tickets that it knows."""
    (home / "brevi.db").unlink()
    is_whole = rebuild_database(home).is_whole
    with closing(sqlite3.connect(home / "brevi.db")) as database:
        return is_whole, "".join(ticket for (ticket,) in database.execute("SELECT ticket_id FROM revisions"))


async def test_three_copies_stay_and_a_damaged_one_gives_way_to_the_one_before(home):
    async with writing(home) as store:
        for ticket in "abcde":
            assert store.copies.take()
            await commit(store, ticket)
    assert [file.is_copy for file in copies.list_files(home)] == [True, False] * 3
    assert {path.stat().st_mode & 0o777 for path in (home / "copies").iterdir()} == {0o600}
    copies.list_copies(home)[-1].path.write_text("No database.")
    assert lose_and_rebuild(home) == (True, "abcde")


async def test_what_is_committed_during_a_copy_follows_it(home):
    async with writing(home) as store:
        await trio.to_thread.run_sync(store.copies.take, lambda: trio.from_thread.run(commit, store, "a"))
    assert lose_and_rebuild(home) == (True, "a")


async def test_a_copy_is_due_only_once_changes_are_old_or_large_or_a_host_was_killed(home, monkeypatch):
    monkeypatch.setattr(copies, "CHANGE_BYTES", 0)
    later = time.time() + copies.COPY_EVERY_SECONDS + 60
    async with writing(home) as store:
        assert store.copies.is_due(time.time())
        store.copies.take()
        assert not store.copies.is_due(later)
        await commit(store, "a")
        assert not store.copies.is_due(time.time())
        assert store.copies.is_due(later)
        await commit(store, "b", revision="x" * 2**19)
        assert store.copies.is_due(time.time())
        store.copies.take()
    with Store(home) as store:
        assert not store.copies.is_due(time.time())
    (home / "reserve").touch()  # as a killed host leaves it
    with Store(home) as store:
        assert store.copies.is_due(time.time())


async def test_short_of_space_no_copy_is_made_and_the_changes_stay_bounded(home, monkeypatch, caplog):
    monkeypatch.setattr(copies, "CHANGE_BYTES", 0)
    async with writing(home) as store:
        store.copies.take()
        monkeypatch.setattr(copies, "free_bytes", lambda _: 2**20)
        for ticket in "abc":
            await commit(store, ticket, revision="x" * 2**20)
            assert not store.copies.take()
    assert f"Made no automatic copy of the database in {home}" in caplog.text
    assert len(copies.list_copies(home)) == 1
    assert lose_and_rebuild(home) == (False, "a")


async def test_a_torn_record_costs_only_itself_and_is_owned_up_to(home):
    async with writing(home) as store:
        store.copies.take()
        await commit(store, "a")
        await commit(store, "b")
    torn = copies.list_files(home)[-1].path
    torn.write_bytes(torn.read_bytes()[:-3])
    async with writing(home) as store:
        await commit(store, "c")
    assert lose_and_rebuild(home) == (False, "ac")


async def test_a_row_that_cannot_be_stored_costs_no_other_its_record(home, contained_faults):
    async with writing(home) as store:
        store.copies.take()
        await commit(store, "a", "\ud800", "b")
    assert "cannot be stored" in contained_faults.pop()
    assert lose_and_rebuild(home) == (True, "ab")


def test_a_damaged_database_displaces_no_copy(home):
    with Store(home) as store:
        store.copies.take()
    before = sorted((home / "copies").iterdir())
    content = (home / "brevi.db").read_bytes()
    (home / "brevi.db").write_bytes(content[:8192] + bytes(len(content) - 8192))
    with pytest.raises(DamagedDatabaseError):
        copies.Copies(home, NEWEST_FORMAT).take()
    assert sorted((home / "copies").iterdir()) == before
