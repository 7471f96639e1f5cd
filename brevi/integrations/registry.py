"""Every outside service that brevi connects to, in the order that people see them."""

from brevi.integrations.anthropic.connector import AnthropicConnector
from brevi.integrations.cloudflare.connector import R2Connector
from brevi.integrations.connector import Connector, TrackerConnector
from brevi.integrations.github.connector import GithubConnector
from brevi.integrations.linear.connector import LinearConnector
from brevi.integrations.openai.connector import OpenAiConnector
from brevi.integrations.xai.connector import XaiConnector
from brevi.protocol.runs import Ticket

CONNECTORS: tuple[type[Connector], ...] = (
    LinearConnector,
    GithubConnector,
    AnthropicConnector,
    OpenAiConnector,
    XaiConnector,
    R2Connector,
)

# A tracker is registered by its connector. Its name is the `source` of its tickets.
TRACKERS = {connector.name: connector for connector in CONNECTORS if issubclass(connector, TrackerConnector)}


def fixes_line(ticket: Ticket) -> str:
    """The words by which a pull request closes this ticket, or names it if it is one of brevi's own tasks."""
    return TRACKERS.get(ticket.source, TrackerConnector).fixes_line(ticket)
