"""A home with a long history, written straight into its database."""

import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.host.sizes import Sizes
from benchmarks.pages import fill
from brevi.store.damage import DATABASE


async def seed(home: Path, sizes: Sizes) -> None:
    """Give a new home `sizes.finished` finished tasks, each with its run."""
    if sizes.seeds is None:
        await fill(home, sizes.finished)
        return
    kept = sizes.seeds / f"{sizes.finished}.db"
    if not kept.exists():
        sizes.seeds.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=sizes.seeds) as draft:
            await fill(Path(draft), sizes.finished)
            Path(draft, DATABASE).rename(kept)
    shutil.copyfile(kept, home / DATABASE)
    os.sync()  # or the host's first commit would wait for the whole copy to reach the disk
