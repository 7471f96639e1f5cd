"""A real sandbox around scratch folders, and a record of what it reports."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

import trio
from pydantic import TypeAdapter

from brevi.protocol.settings.config import SandboxConfig
from brevi.protocol.work.events import RunEvent
from brevi_worker.redactor import Redactor
from brevi_worker.runlog import RunLog
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import SandboxSpec, shell

EVENT = TypeAdapter(RunEvent)


class Reports:
    """A Reporter that checks each event against the wire shapes."""

    def __init__(self):
        self.raw = []
        self.events = []
        self.patches = []
        self.artifacts = {}
        self.memories = []
        self.snapshots = []

    def event(self, event_json):
        assert b"\n" not in event_json
        self.raw.append(event_json)
        self.events.append(EVENT.validate_json(event_json))

    def patch(self, patch):
        self.patches.append(patch)

    def artifact(self, artifact, data):
        self.artifacts[artifact.name] = data

    def report(self, frame):
        (self.memories if frame.type == "run-memories" else self.snapshots).append(frame)

    async def room(self):
        await trio.lowlevel.checkpoint()

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    def text(self, stream):
        return "\n".join(event.text for event in self.of_type("log") if event.stream == stream)


class Bench:
    def __init__(self, folder, *, secrets=(), environ=None, **settings):
        self.workspace, self.home, self.brevi_home = (folder / name for name in ("workspace", "inner-home", "brevi"))
        for path in (self.workspace, self.home, self.brevi_home):
            path.mkdir(exist_ok=True)
        environ = {**os.environ, **(environ or {})}
        if other_bwrap := environ.get("BREVI_TEST_BWRAP"):
            environ["PATH"] = f"{Path(other_bwrap).parent}:{environ['PATH']}"
        self.sandboxes = Sandboxes(SandboxConfig(**settings), self.brevi_home, environ)
        self.reports = Reports()
        self.log = RunLog("run-1", self.reports, Redactor(secrets))

    def spec(self, **fields):
        return SandboxSpec(**{"workspace": self.workspace, "home": self.home, **fields})

    async def sh(self, script, **fields):
        """What a script prints. It must succeed."""
        done = await self.sandboxes.capture(self.spec(**fields), shell(script))
        assert done.exit_code == 0, done
        return done.stdout.decode().strip()


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def unique_sleep():
    """A command that runs for days, and that `is_running` can tell from every other."""
    return f"sleep 999999.{uuid.uuid4().int % 10**12}"


def is_running(command):
    wanted = command.replace(" ", "\0").encode() + b"\0"
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes() == wanted:
                return True
    return False


async def until(condition):
    while not condition():  # noqa: ASYNC110 (what it waits for happens in another process)
        await trio.sleep(0.01)
