"""Every outside service that brevi connects to, in the order that people see them."""

from brevi.integrations.anthropic.connector import AnthropicConnector
from brevi.integrations.cloudflare.connector import R2Connector
from brevi.integrations.connector import Connector, TrackerConnector
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.gitea.connector import ForgejoConnector, GiteaConnector
from brevi.integrations.github.connector import GithubConnector
from brevi.integrations.gitlab.connector import GitlabConnector
from brevi.integrations.jira.connector import JiraConnector
from brevi.integrations.linear.connector import LinearConnector
from brevi.integrations.openai.connector import OpenAiConnector
from brevi.integrations.xai.connector import XaiConnector
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Config
from brevi.protocol.work.runs import Ticket

CONNECTORS: tuple[type[Connector], ...] = (
    LinearConnector,
    JiraConnector,
    GithubConnector,
    AnthropicConnector,
    OpenAiConnector,
    XaiConnector,
    R2Connector,
)

# What `forges.<name>.kind` may be. Each entry of `forges` gets a connector of its own.
FORGE_KINDS: dict[str, type[NamedForgeConnector]] = {
    "gitea": GiteaConnector,
    "forgejo": ForgejoConnector,
    "gitlab": GitlabConnector,
}

# A tracker is registered by its connector. Its name is the `source` of its tickets.
TRACKERS = {connector.name: connector for connector in CONNECTORS if issubclass(connector, TrackerConnector)}


def fixes_line(ticket: Ticket) -> str:
    """The words by which a pull request closes this ticket, or names it if it is one of brevi's own tasks."""
    if ticket.source == "task":
        return TrackerConnector.fixes_line(ticket)
    return TRACKERS.get(ticket.source, NamedForgeConnector).fixes_line(ticket)


def check_forges(config: Config) -> None:
    """Raise InvalidError for an entry of `forges` whose kind is unknown, or whose name or URL is taken."""
    taken = {"task", *(name for each in CONNECTORS for name in (each.name, each.title.lower()))}
    names_by_url: dict[str, str] = {}
    for name, forge in config.forges.items():
        if forge.kind not in FORGE_KINDS:
            raise InvalidError(f"forges.{name}.kind: must be one of {', '.join(FORGE_KINDS)}")
        if name in taken:
            raise InvalidError(f"forges.{name}: brevi already uses this name; choose another")
        first = names_by_url.setdefault(forge.url.lower(), name)
        if first != name:
            raise InvalidError(f"forges.{name}.url: forges.{first} has the same; keep one of the two")
