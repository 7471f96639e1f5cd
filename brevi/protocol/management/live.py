"""The messages of the live socket, /ws, which keeps a dashboard up to date.

Three messages carry JSON that the host already has as bytes, and the functions at the end splice those in unparsed.
That is over ten times as fast as going through the model (see `benchmarks/live_messages.py`); for the rest it saves
nothing worth having.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, WithJsonSchema

from brevi.protocol.base import Identifier, Shape, empty_list
from brevi.protocol.documents import Json
from brevi.protocol.management.fleet import WorkerView
from brevi.protocol.management.health import ConnectorStatus
from brevi.protocol.management.usage import Alert
from brevi.protocol.work.events import RunEvent
from brevi.protocol.work.runs import Run, Ticket

# The settings as a document, with their secrets masked. The dashboard reads it as a `Config`.
ShownConfig = Annotated[Json, WithJsonSchema({"tsType": "Config"})]
# They are spliced in as they were stored, so the message needs no model of them.
StoredRuns = Annotated[list[Json], WithJsonSchema({"tsType": "Run[]"})]


class ConnectorStatuses(Shape):
    """A message with a field for each connector that it tells of, named as in `linearStatus`."""

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, ConnectorStatus] = Field(init=False)


def status_field(connector: str) -> str:
    """The name of the field that holds a connector's status."""
    return f"{connector}Status"


class HelloMessage(ConnectorStatuses):
    """The first message: all that the later ones keep up to date."""

    type: Literal["hello"] = "hello"
    runs: StoredRuns = Field(default_factory=empty_list)
    tickets: list[Ticket]
    config: ShownConfig
    alerts: list[Alert]
    workers: list[WorkerView]


class RunUpdatedMessage(Shape):
    """A run is new, or has changed."""

    type: Literal["run-updated"] = "run-updated"
    run: Run


class RunEventMessage(Shape):
    """A line was added to a run's history. `n` is its number there, from 1."""

    type: Literal["run-event"] = "run-event"
    n: int
    event: RunEvent


class TicketsMessage(Shape):
    """Every ticket that could be run, in place of the last such list."""

    type: Literal["tickets"] = "tickets"
    tickets: list[Ticket]


class WorkersMessage(Shape):
    """Every enrolled worker, in place of the last such list."""

    type: Literal["workers"] = "workers"
    workers: list[WorkerView]


class ConfigMessage(Shape):
    """The settings have changed."""

    type: Literal["config"] = "config"
    config: ShownConfig


class AlertMessage(Shape):
    """An alert was raised, or was resolved."""

    type: Literal["alert"] = "alert"
    alert: Alert


class ConnectorStatusMessage(ConnectorStatuses):
    """One connector's status has changed. Its type names the connector, as in `linear-status`."""

    type: Annotated[str, Field(pattern=r"^.+-status$"), WithJsonSchema({"tsType": "`${string}-status`"})]

    @classmethod
    def of(cls, connector: str, status: ConnectorStatus) -> Self:
        return cls.model_validate({"type": f"{connector}-status", status_field(connector): status})


Update = (
    RunUpdatedMessage
    | RunEventMessage
    | TicketsMessage
    | WorkersMessage
    | ConfigMessage
    | AlertMessage
    | ConnectorStatusMessage
)


class BatchMessage(Shape):
    """Several updates, in order, for a client that asked for batches."""

    type: Literal["batch"] = "batch"
    messages: list[Update]


class SubscriptionRequest(Shape):
    """From a client: start or stop sending it one run's events. With no subscription it gets those of every run."""

    type: Literal["subscribe", "unsubscribe"]
    run_id: Identifier


def hello_json(hello: HelloMessage, pages_of_runs: Iterable[list[bytes]]) -> Iterator[bytes]:
    """The JSON of a `hello` that has no runs, with the stored ones put in. It comes in parts, as they may be many."""
    before, _, after = hello.to_json().partition(b'"runs":[]')
    runs = (b"," * bool(number) + b",".join(page) for number, page in enumerate(pages_of_runs))
    return chain([before, b'"runs":['], runs, [b"]", after])


def run_events_json(first_number: int, lines: Iterable[bytes]) -> list[bytes]:
    """The JSON of a `RunEventMessage` for each line of a log. An agent's own event goes out as it came in."""
    return [b'{"type":"run-event","n":%d,"event":%b}' % numbered for numbered in enumerate(lines, first_number)]


def batch_json(messages: Iterable[bytes]) -> bytes:
    """The JSON of a `BatchMessage`, from updates that were each written once for all clients."""
    return b'{"type":"batch","messages":[%b]}' % b",".join(messages)
