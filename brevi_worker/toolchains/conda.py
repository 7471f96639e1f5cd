"""Installing a tool from conda-forge.

The work is done by `conda_program.py` in a process of its own. Its library runs threads and an asyncio loop, and only
a process can be stopped at once when a run is cancelled.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from brevi_worker.git.process import run_program
from brevi_worker.quoting import brief
from brevi_worker.toolchains.catalog import Tool
from brevi_worker.toolchains.source import network_variables
from brevi_worker.toolchains.tools import COMMANDS, Origin, ToolError
from brevi_worker.workspace.registry_outages import speaks_of_outage

_PROGRAM = Path(__file__).with_name("conda_program.py")


class CondaForge:
    """A `Source`."""

    origin: Origin = "conda-forge"

    def __init__(self, mirror_url: str, index_cache: Path, environ: Mapping[str, str]) -> None:
        self.address = mirror_url or "conda-forge"
        self._index_cache = index_cache
        self._env = network_variables(environ)

    async def versions(self, tool: Tool) -> list[str]:
        return list(await self._ask("versions", packages=tool.packages))

    async def install(self, tool: Tool, version: str, draft: Path, inside: str) -> Path:
        prefix = draft / "prefix"
        programs = await self._ask(
            "install",
            packages=tool.packages,
            version=version,
            companions=tool.companions,
            with_dependencies=tool.with_dependencies,
            prefix=str(prefix),
            final_prefix=inside,
            downloads=str(draft / "downloads"),
        )
        (prefix / COMMANDS).mkdir()
        for program in programs:
            (prefix / COMMANDS / program).symlink_to(f"../bin/{program}")
        if tool.adjust:
            tool.adjust(prefix)
        return prefix

    async def _ask(self, action: str, **arguments: object) -> Any:
        request = {"action": action, "channel": self.address, "index_cache": str(self._index_cache), **arguments}
        # -P keeps this package's own modules from hiding any of the same name.
        done = await run_program([sys.executable, "-P", _PROGRAM], env=self._env, stdin=json.dumps(request).encode())
        if done.code:
            reason = brief(done.stderr) or f"the installer exited with code {done.code}"
            raise ToolError(reason, is_passing=speaks_of_outage(done.stderr))
        return json.loads(done.stdout)
