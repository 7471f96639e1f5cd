"""The host's care for its own disk: copies of the database, the reserve, and stopping at damage."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import trio

from brevi.services.runs.log_filing import lull
from brevi.services.wiring import Services
from brevi.store.damage import DAMAGE_MARK, DamagedDatabaseError
from brevi.store.store import Store

log = logging.getLogger(__name__)

FIRST_LOOK_SECONDS = 0.5  # start-up goes first
COPY_LOOK_SECONDS = 10
COPY_PATIENCE_SECONDS = 30
COPY_RETRY_SECONDS = 600
RESERVE_LOOK_SECONDS = 1
LAST_ANSWER_SECONDS = 0.5


async def copy_database_forever(store: Store) -> None:
    """Make each automatic copy when it is due, in a thread. A host that stops drops the one that it is making."""
    await trio.sleep(FIRST_LOOK_SECONDS)
    while True:
        pause = COPY_LOOK_SECONDS
        try:
            if store.copies.is_due(time.time()) and not await _copy_in_a_lull(store):
                pause = COPY_RETRY_SECONDS
        except DamagedDatabaseError as error:
            store.see_damage(error)
            return
        await trio.sleep(pause)


async def _copy_in_a_lull(store: Store) -> bool:
    """Commits wait behind a copy's sync, so it lets a burst of work pass first. False if the disk does not allow it."""
    with trio.move_on_after(COPY_PATIENCE_SECONDS):
        await lull(store)
    return await trio.to_thread.run_sync(store.copies.take, trio.from_thread.check_cancelled)


async def keep_reserve_forever(services: Services) -> None:
    """Fill the reserve whenever there is room, and let new work start again once it is whole."""
    store = services.store
    is_told = False
    await trio.sleep(FIRST_LOOK_SECONDS)
    while True:
        if store.reserve.is_whole:
            await trio.sleep(RESERVE_LOOK_SECONDS)
        elif await trio.to_thread.run_sync(store.reserve.fill):
            if is_told:
                log.info("The disk of %s has room again.", store.home)
            is_told = False
            services.dispatcher.wake()
        else:
            store.reserve.is_drawn_on = True  # a host that never had room for one takes no work either
            if not is_told:
                log.error("%s", store.problem)
            is_told = True
            await trio.sleep(RESERVE_LOOK_SECONDS)


async def stop_at_damage(store: Store, stop: trio.Event) -> None:
    """Stop the host once its database proves damaged."""
    await store.damage_found.wait()
    await trio.sleep(LAST_ANSWER_SECONDS)  # so that a request which met the damage is told of it
    stop.set()


@contextmanager
def reporting_damage(store: Store) -> Iterator[None]:
    """End a host that met damage with that error, and leave the mark that keeps the next one from starting."""
    try:
        yield
    finally:
        if store.damage:
            with suppress(OSError):  # without the mark, the next host finds the damage for itself
                (store.home / DAMAGE_MARK).touch()
    if store.damage:
        raise store.damage


def is_not_about_damage(record: logging.LogRecord) -> bool:
    """A filter for the log. Damage is said once, as the host stops, and needs no traceback from each task."""
    return not (record.exc_info and isinstance(record.exc_info[1], DamagedDatabaseError))
