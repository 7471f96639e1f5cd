"""What conda-forge and npm have in common, as places to install a tool from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from brevi_worker.toolchains.catalog import Tool
from brevi_worker.toolchains.tools import Origin

_NETWORK_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")


class Source(Protocol):
    """Both calls raise ToolError. Neither runs any script of a package's."""

    origin: Origin
    address: str  # tells one mirror's installs from another's

    async def versions(self, tool: Tool) -> list[str]:
        """All that can be installed on this machine, in any order."""

    async def install(self, tool: Tool, version: str, draft: Path, inside: str) -> Path:
        """Install into a new folder within `draft`, and return it. Sandboxes will see that folder at `inside`."""


def network_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The worker's proxy and CA settings."""
    return {name: value for name, value in environ.items() if name.upper() in _NETWORK_VARIABLES}
