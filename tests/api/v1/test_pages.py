"""The store's short cuts to a page, against plain filtering."""

import json
from itertools import product
from random import Random

import pytest
import trio

from brevi.protocol.v1.tasks import Task
from brevi.store.store import Store
from brevi.store.tables.pages import TASK_LISTING, ListFilter, filtered_page
from brevi.store.tables.tasks import TASKS
from brevi.store.tables.timeline import TIMELINE, TimelineRow, position_before

EVENTS = 60


def moment(position):
    """Three events share each."""
    return f"2027-01-01T00:00:{position // 3:02}.000Z"


async def fill(store, chance):
    """The tasks, newest first. Each one's `version` is the position of its last event."""
    tasks = []
    async with trio.open_nursery() as nursery:
        nursery.start_soon(store.write_forever)
        for position in range(1, EVENTS + 1):
            now = moment(position)
            if is_new := not tasks or chance.random() < 0.6:
                tasks.append(Task(id=f"T-{position}", title="x", status="todo", created_at=now, updated_at=now))
            task = tasks[-1] if is_new else chance.choice(tasks)
            task.status = chance.choice(TASK_LISTING.statuses)
            task.repo = chance.choice("abc")
            task.version = position
            store.put(TASKS, task.id, task)
            store.put(
                TIMELINE, str(position), TimelineRow(position, now, "task.updated", task.repo, task.id, None, None)
            )
        await store.committed()
        nursery.cancel_scope.cancel()
    return tasks[::-1]


def paged_ids(store, wanted):
    before = EVENTS + 1
    while before:
        bodies, before = filtered_page(store, TASK_LISTING, wanted, before, 3)
        yield from (json.loads(body)["id"] for body in bodies)


@pytest.mark.parametrize("seed", range(3))
async def test_every_mix_of_filters_pages_through_exactly_what_matches(home, seed):
    with Store(home) as store:
        tasks = await fill(store, Random(seed))
        choices = product([None, "done"], [None, "a", "c"], [None, [], ["a", "b"]], [None, *range(0, EVENTS + 1, 4)])
        for status, repo, among, since in choices:
            expected = [
                task.id
                for task in tasks
                if status in (None, task.status) and repo in (None, task.repo)
                if (among is None or task.repo in among) and task.version > (since or 0)
            ]
            wanted = ListFilter(status, repo, among_repos=among, changed_after=since)
            assert [*paged_ids(store, wanted)] == expected, wanted


async def test_a_time_stands_for_the_last_event_before_it(home):
    with Store(home) as store:
        assert position_before(store, moment(9)) == 0
        await fill(store, Random(0))
        assert [position_before(store, moment(each)) for each in (0, 9, 11, 60, 63)] == [0, 8, 8, 59, 60]
