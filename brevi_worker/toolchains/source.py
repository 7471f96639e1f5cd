"""What conda-forge and npm have in common, as places to install a tool from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import trio

from brevi_worker.toolchains.catalog import Tool
from brevi_worker.toolchains.tools import Origin, ToolError

LISTING_SECONDS = 300
INSTALL_SECONDS = 3600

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


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """A network that drops packets would otherwise hold a run for as long as the package manager retries."""
    with trio.move_on_after(seconds) as scope:
        yield
    if scope.cancelled_caught:
        raise ToolError(f"it took more than {seconds / 60:.0f} minutes", is_passing=True)
