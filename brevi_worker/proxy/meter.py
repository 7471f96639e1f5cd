"""Counts the tokens of one model call as it passes through the model proxy. No I/O."""

import re
from typing import Any

import pydantic_core

from brevi.protocol.work.runs import CostModelUsage
from brevi.rules.costs import TOKEN_FIELDS
from brevi_worker.proxy.providers.provider import Provider

MAX_RECORD_BYTES = 16 * 2**20
# For a call that ends before the provider has stated its count.
BYTES_PER_TOKEN = 4
MAX_GUESSED_INPUT_TOKENS = 400_000  # images are far larger in a request than in tokens
PROGRESS_BYTES = 256  # of a reply's text

_MODEL = re.compile(rb'"model"\s*:\s*"([^"\\]{1,200})"')
_STREAMED_TEXT = re.compile(rb'"(?:delta|text|partial_json|thinking|content|arguments)"\s*:\s*"((?:[^"\\]++|\\.)*+)"')
_EVENT_TYPE = re.compile(rb'\s*\{\s*"type"\s*:\s*"([a-z_.]{1,100})"')


class Meter:
    """Reads server-sent events, or one JSON document. A count that is stated again replaces the earlier one."""

    def __init__(self, provider: Provider, model: str = "") -> None:
        self.counts: dict[str, int] = {}  # under the provider's own names
        self.has_ended = False
        self.failure: bytes | None = None  # the event that failed the call inside its stream
        self._provider = provider
        self._reader = provider.new_reply_reader()
        self._asked_model = model  # if the path names it
        self._model = model
        self._request_bytes = 0
        self._text_bytes = 0
        self._is_document: bool | None = None
        self._is_settled = False  # the provider has stated all that the call costs
        self._pending = bytearray()

    def feed_request(self, chunk: bytes) -> None:
        self._request_bytes += len(chunk)
        if not self._model and (named := _MODEL.search(chunk)):
            self._model = named[1].decode(errors="replace")

    def feed(self, chunk: bytes) -> None:
        """Take in a piece of the reply, which may be cut anywhere."""
        chunk = self._reader.feed(chunk)
        if self._is_document is None and chunk.strip():
            self._is_document = chunk.lstrip().startswith(b"{")
        *finished, rest = [chunk] if self._is_document else chunk.split(b"\n")
        for part in finished:
            self._pending += part
            self.end_record()
        if len(self._pending) < MAX_RECORD_BYTES:
            self._pending += rest

    def end_record(self) -> None:
        """Read the line or document that has been gathered."""
        record = self._pending.removeprefix(b"data:")
        self._pending = bytearray()
        typed = _EVENT_TYPE.match(record)
        event_type = typed[1].decode() if typed else ""
        self.has_ended |= event_type in self._provider.last_events or record.lstrip().startswith(b"[DONE]")
        if b"delta" in record or self._is_document:
            self._text_bytes += sum(map(len, _STREAMED_TEXT.findall(record)))
        if event_type in self._provider.failure_events:
            self.failure = self.failure or bytes(record)
            self._is_settled |= not self._text_bytes  # it came before any work
        if b'"usage"' not in record:
            return
        try:
            event = pydantic_core.from_json(record)
        except ValueError:
            return
        if isinstance(event, dict):
            self._read(event.get("message") or event.get("response") or event, event.get("type") != "message_start")

    @property
    def progress(self) -> tuple[int, int]:
        """Changes whenever `owed` has grown by more than a few tokens, and is much cheaper to work out."""
        return sum(self.counts.values()), self._text_bytes // PROGRESS_BYTES

    def stated(self) -> CostModelUsage:
        """What the provider has said so far."""
        return self._usage() or CostModelUsage(model=self._model or "unknown", **dict.fromkeys(TOKEN_FIELDS, 0))

    def owed(self) -> CostModelUsage:
        """The same, with a guess from the bytes that passed for whatever was never stated."""
        usage = self.stated()
        if not self._is_settled:
            usage.output_tokens = max(usage.output_tokens, self._text_bytes // BYTES_PER_TOKEN)
            if self._usage() is None:
                usage.input_tokens = min(self._request_bytes // BYTES_PER_TOKEN + 1, MAX_GUESSED_INPUT_TOKENS)
        return usage

    def _usage(self) -> CostModelUsage | None:
        return self._provider.read_usage(self._model or "unknown", self.counts)

    def _read(self, body: Any, is_final: bool) -> None:
        if not isinstance(body, dict):
            return
        if isinstance(body.get("model"), str):
            self._model = self._provider.priced_model(self._asked_model, body["model"][:200])
        if not isinstance(usage := body.get("usage"), dict):
            return
        for counts in (*usage.values(), usage):
            if isinstance(counts, dict):
                self.counts |= {name: n for name, n in counts.items() if isinstance(n, int) and 0 <= n < 2**40}
        # Counts under names that the provider does not use settle nothing, or such a gateway would be free.
        self._is_settled |= is_final and self._usage() is not None
