"""A home with a long history, written straight into its database."""

import os
import shutil
import tempfile
from pathlib import Path

import trio

from benchmarks.host.sizes import Sizes
from benchmarks.pages import fill
from brevi.services.wiring import Services
from brevi.store.damage import DATABASE
from brevi.store.store import Store


async def seed(home: Path, sizes: Sizes) -> None:
    """Give a new home `sizes.finished` finished tasks, each with its run."""
    with tempfile.TemporaryDirectory() as draft:
        kept = (sizes.seeds or Path(draft)) / f"{sizes.finished}-runs.db"
        if not kept.exists():
            await fill(Path(draft), sizes.finished)
            await _index_words(Path(draft))
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(Path(draft, DATABASE), kept)
        shutil.copyfile(kept, home / DATABASE)
    with (home / DATABASE).open("rb") as copy:
        os.fsync(copy.fileno())  # or the host's first checkpoint would wait for all of it


async def _index_words(home: Path) -> None:
    """Fill the index for searches, as the host that made these runs would have."""
    with Store(home) as store:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.write_forever)
            await Services(store).search.find("all", "any", before=None, limit=1)
            nursery.cancel_scope.cancel()
