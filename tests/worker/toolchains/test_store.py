"""Installs are whole or absent, shared between runs, and removed only when idle."""

import os
import signal
import subprocess
import sys

import trio

from tests.isolation import ROOT
from tests.worker.phases.rig import Rig, recipe
from tests.worker.sandbox.bench import until
from tests.worker.toolchains.rig import ToolRig
from tests.worker.workspace.test_terminal import attached

WIDGET = {"widget": ""}
INSTALL_FOR_EVER = """
import pathlib, sys, trio
from tests.worker.toolchains.rig import ToolRig
from brevi_worker.workspace.disk import Disk
rig = ToolRig(pathlib.Path(sys.argv[1]), sys.argv[2])
rig.home = pathlib.Path(sys.argv[3])
rig.disk = Disk(rig.home)
trio.run(lambda: rig.sh("true", written={"widget": ""}))
"""


def drafts(rig):
    return list(rig.disk.tools.glob("drafts/*"))


async def test_runs_that_need_a_tool_at_once_share_one_download(tmp_path, channel):
    channel.add("widget", "1.0")
    rig = ToolRig(tmp_path, channel.url)
    said = []

    async def use():
        said.append(await rig.sh("widget", written=WIDGET))

    async with trio.open_nursery() as nursery:
        for _ in range(3):
            nursery.start_soon(use)
    assert said == ["widget 1.0"] * 3
    assert channel.downloads == ["widget-1.0-0.tar.bz2"]


async def test_a_cancelled_install_leaves_nothing(tmp_path, channel):
    channel.add("widget", "1.0")
    channel.gate.clear()
    rig = ToolRig(tmp_path, channel.url)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: rig.sh("true", detected=WIDGET))
        await until(lambda: channel.waiting)
        nursery.cancel_scope.cancel()
    assert rig.installed() == []
    assert drafts(rig) == []
    channel.gate.set()
    assert await rig.sh("widget", detected=WIDGET) == "widget 1.0"


async def test_what_a_killed_worker_was_installing_is_swept_away_and_installed_anew(tmp_path, channel):
    channel.add("widget", "1.0")
    channel.gate.clear()
    rig = ToolRig(tmp_path, channel.url)
    argv = [sys.executable, "-c", INSTALL_FOR_EVER, tmp_path / "other", channel.url, rig.home]
    worker = await trio.lowlevel.open_process(argv, cwd=ROOT, stdin=subprocess.DEVNULL)
    try:
        await until(lambda: channel.waiting or worker.returncode is not None)
        await rig.executor.sweep()
        assert len(drafts(rig)) == 1
    finally:
        worker.kill()
    assert await worker.wait() == -signal.SIGKILL
    await rig.executor.sweep()
    assert rig.installed() == []
    assert drafts(rig) == []
    channel.gate.set()
    assert await rig.sh("widget", written=WIDGET) == "widget 1.0"


async def test_over_the_disk_limit_the_least_recently_used_goes_first_and_one_in_use_stays(tmp_path, channel):
    mebibyte = "#" * 2**20
    for name in ("older", "newer"):
        channel.add(name, "1.0", {name: mebibyte * 4})
    rig = ToolRig(tmp_path, channel.url, max_disk_gib=6 / 1024)
    await rig.sh("true", written={"newer": "", "older": ""})
    for lock in rig.disk.tools.glob("locks/*"):
        os.utime(lock, (0, 0))
    await rig.sh("true", written={"newer": ""})
    await rig.executor.sweep()
    assert rig.installed() == ["newer-1.0"]
    rig.settings = rig.settings.model_copy(update={"max_disk_gib": 1e-9})
    async with rig.job(written={"newer": ""}):
        await rig.executor.sweep()
        assert rig.installed() == ["newer-1.0"]
    await rig.executor.sweep()
    assert rig.installed() == []


async def test_a_terminal_says_which_tool_has_been_removed(tmp_path, channel):
    channel.add("widget", "1.0")
    rig = Rig(tmp_path, recipe(tools="widget"), tools_channel_url=channel.url)
    await rig.complete("touch work")
    next(rig.home.glob("tools/installs/*")).rename(tmp_path / "removed")
    async with attached(rig) as viewer:
        await viewer.sees("widget 1.0 (conda-forge) has been removed")
        viewer.type("echo $((6 * 7))\n")
        await viewer.sees("42")
