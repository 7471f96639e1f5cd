"""What `brevi doctor` asks of the connected services. It needs no host, and saves nothing."""

from functools import cached_property
from pathlib import Path

import httpx

from brevi.integrations.connector import ForgeConnector, TokenConnector
from brevi.integrations.forges.preflight import report_on
from brevi.integrations.http import Patience, fixed_token
from brevi.integrations.registry import CONNECTORS, FORGE_KINDS
from brevi.protocol.errors import BreviError
from brevi.protocol.settings.config import Config
from brevi.rules.settings.names import Document
from brevi.services.accounts.token_origins import TokenOrigins

PATIENCE = Patience(timeout=10, tries=1, longest_wait=0)


class _ReadOnlyHost:
    """The `ConnectorHost` of a command that only looks."""

    def __init__(self, home: Path, config: Config) -> None:
        self.home = home
        self.config = config

    @cached_property
    def client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(limits=httpx.Limits(max_keepalive_connections=0))  # so there is nothing to close

    def save(self, patch: Document) -> None:
        raise BreviError("`brevi doctor` changes no setting.")

    def token_origin(self, name: str) -> str | None:
        return TokenOrigins(self.home).origin_of(name, *self.config.site_tokens[name])


async def examine_services(home: Path, config: Config) -> list[tuple[str, str, str]]:
    """The name, status and detail of each service that has settings to try. Tasks still run, so a fault is a note."""
    host = _ReadOnlyHost(home, config)
    lines = []
    for connector in (build(host) for build in CONNECTORS if issubclass(build, TokenConnector)):
        try:
            if detail := await connector.diagnose(PATIENCE):
                lines.append((connector.name, "ok", detail))
        except BreviError as error:
            lines.append((connector.name, "note", str(error)))
    return lines + await _examine_forges(host)


async def _examine_forges(host: _ReadOnlyHost) -> list[tuple[str, str, str]]:
    """What each connected forge says of its token and its repositories' rules. What holds runs is a problem."""
    connectors: list[ForgeConnector] = [build(host) for build in CONNECTORS if issubclass(build, ForgeConnector)]
    connectors += [FORGE_KINDS[forge.kind](host, name) for name, forge in host.config.forges.items()]
    lines = []
    for connector in connectors:
        if not connector.is_set_up:
            continue
        # Only the real host may renew a token, as that ends the old one.
        report = await report_on(connector, fixed_token(connector.credential))
        said = [(connector.name, "problem", obstacle) for obstacle in report.obstacles]
        said += [(connector.name, "note", limit) for limit in report.limits]
        lines += said or [(connector.name, "ok", "it names no missing right, and no rule that brevi would break")]
    return lines
