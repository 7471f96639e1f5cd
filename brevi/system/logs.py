"""A daemon's log, on stderr: lines for people, or JSON lines for a collector."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

from brevi.protocol.errors import InvalidError
from brevi.system.clock import format_time

LEVELS = ("debug", "info", "warning", "error")
FORMATS = ("text", "json")
ID_FIELDS = ("run_id", "worker_id")  # given through `log_context`, or as a call's `extra`

_ids: ContextVar[Mapping[str, str]] = ContextVar("ids", default=MappingProxyType({}))


def log_formatter(service: str) -> logging.Formatter:
    return _JsonLines(service) if logs_as_json() else _TextLines(service)


def chosen_level() -> str:
    """The level that BREVI_LOG_LEVEL names, or "" if it is not set."""
    return _choice("BREVI_LOG_LEVEL", LEVELS).upper()


def logs_as_json() -> bool:
    return _choice("BREVI_LOG_FORMAT", FORMATS) == "json"


@contextmanager
def log_context(**ids: str) -> Iterator[None]:
    """Put these ids on every line that this block logs, and that any task it starts does."""
    token = _ids.set({**_ids.get(), **ids})
    try:
        yield
    finally:
        _ids.reset(token)


def _choice(variable: str, choices: tuple[str, ...]) -> str:
    """An environment variable that must be empty or one of `choices`."""
    value = os.environ.get(variable, "").strip().lower()
    if value and value not in choices:
        raise InvalidError(f"{variable} is {os.environ[variable]!r}; set it to one of {', '.join(choices)}.")
    return value


def _ids_of(record: logging.LogRecord) -> dict[str, str]:
    """The run and the worker that a log line is about, where known."""
    inherited = _ids.get()
    return {name: value for name in ID_FIELDS if (value := getattr(record, name, None) or inherited.get(name))}


class _TextLines(logging.Formatter):
    """The log for people: a line of text, followed by any ids that it does not already name."""

    def __init__(self, service: str) -> None:
        super().__init__(f"%(asctime)s {service} %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        ids = (f" {name}={value}" for name, value in _ids_of(record).items() if value not in record.message)
        return super().formatMessage(record) + "".join(ids)


class _JsonLines(logging.Formatter):
    """The log for a collector: one JSON object to a line."""

    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": format_time(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": record.getMessage(),
            **_ids_of(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)
