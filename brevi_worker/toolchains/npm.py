"""Installing pnpm, yarn or npm itself, with npm.

npm runs outside the sandbox, so that it uses the worker's own registry, proxy and credentials. It is given only the
catalog's package names, checks each download against the registry's hash, and runs no package's scripts.
"""

import json
import os
import tempfile
from pathlib import Path

from brevi.rules.tools import numbers
from brevi_worker.git.process import run_program
from brevi_worker.quoting import brief
from brevi_worker.sandbox.layout import ca_bundle
from brevi_worker.toolchains.catalog import Tool
from brevi_worker.toolchains.store import ToolStore
from brevi_worker.toolchains.tools import COMMANDS, Origin, Provided, ToolError
from brevi_worker.workspace.causes import find_cause
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.registry_outages import speaks_of_outage

_OPTIONS = ("--json", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retries=1")


class Npm:
    """A `Source`."""

    origin: Origin = "npm"
    address = "npm"

    def __init__(self, job: Job, node: Provided | None) -> None:
        self._job = job
        self._node = node

    async def versions(self, tool: Tool) -> list[str]:
        versions = []
        with tempfile.TemporaryDirectory(dir=self._job.workspace.path) as scratch:
            for package in tool.packages:
                listed = json.loads(await self._run(Path(scratch), "view", package, "versions") or "[]")
                listed = [listed] if isinstance(listed, str) else listed
                versions += [version for version in listed if _package(tool, version) == package]
        return versions

    async def install(self, tool: Tool, version: str, draft: Path, inside: str) -> Path:
        prefix = draft / "prefix"
        await self._run(draft, "install", "--global", f"--prefix={prefix}", f"{_package(tool, version)}@{version}")
        (prefix / COMMANDS).symlink_to("bin")
        return prefix

    async def _run(self, scratch: Path, *arguments: str) -> str:
        argv = ["npm", *arguments, *_OPTIONS, f"--cache={scratch / 'cache'}"]
        try:
            done = await run_program(argv, env=self._environment())
        except FileNotFoundError as error:
            raise ToolError("there is no npm to install it with") from error
        if done.code:
            reason = brief(_complaint(done.text) or find_cause(done.stderr)) or f"npm exited with code {done.code}"
            raise ToolError(reason, is_passing=speaks_of_outage(done.stderr))
        return done.text

    def _environment(self) -> dict[str, str]:
        env = dict(self._job.sandboxes.environ)
        if self._node and self._node.install:
            programs = ToolStore(self._job.disk).path(self._node.install) / COMMANDS
            env["PATH"] = os.pathsep.join([str(programs), env.get("PATH", os.defpath)])
        if bundle := ca_bundle(env):
            env.setdefault("NODE_EXTRA_CA_CERTS", bundle)
        return env


def _package(tool: Tool, version: str) -> str:
    """From version 2, yarn is published under its second name."""
    return tool.packages[-1] if numbers(version) >= (2,) else tool.packages[0]


def _complaint(output: str) -> str:
    try:
        return str(json.loads(output)["error"]["summary"])
    except (ValueError, KeyError, TypeError):
        return ""
