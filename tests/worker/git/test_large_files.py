"""Neither the worker nor its git holds a large file in memory."""

import os
import shutil
import tracemalloc

import pytest

from brevi.protocol.settings.config import AgentConfig
from tests.repos import git
from tests.worker.phases.rig import KEY, Rig, recipe

MIB = 2**20
SIZE = 48 * MIB


def limit_git(folder):
    """Puts a git on PATH that refuses to allocate half of the file at once."""
    folder.mkdir()
    script = f'#!/bin/sh\nexport GIT_ALLOC_LIMIT={SIZE // 2}\nexec {shutil.which("git")} "$@"\n'
    (folder / "git").write_text(script)
    (folder / "git").chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"


@pytest.mark.parametrize("attributes", ["* text=auto", "*.bin filter=lfs -text"])
async def test_a_large_file_is_delivered_in_pieces(tmp_path, attributes):
    check = f'test $(wc -c < "a large.bin") = {SIZE} && test -z "$(git status --porcelain)"'
    rig = Rig(tmp_path, recipe(verify=check) | {".gitattributes": attributes})
    git(rig.remote, "config", "core.bigFileThreshold", "1m")
    limit_git(tmp_path / "bin")
    agent = AgentConfig(command="exec", args=[f"truncate -s {SIZE} 'a large.bin'; touch small"], codex_api_key=KEY)
    tracemalloc.start()
    try:
        done = await rig.complete(agent)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < SIZE / 2
    assert done.result.diffstat.files == 2
    assert rig.host.artifacts["changes.diff"].startswith(
        b"diff --git a/a large.bin b/a large.bin\nnew file mode 100644"
    )
    assert b"diff --git a/small" in rig.host.artifacts["changes.diff"]
