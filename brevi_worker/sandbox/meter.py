"""Counts the tokens of one model call as it passes through the model proxy. No I/O."""

import re
from typing import Any

import pydantic_core

from brevi.protocol.runs import CostModelUsage

MAX_RECORD_BYTES = 16 * 2**20
# For a call that ends before the provider has stated its count.
BYTES_PER_TOKEN = 4
MAX_GUESSED_INPUT_TOKENS = 400_000  # images are far larger in a request than in tokens

_MODEL = re.compile(rb'"model"\s*:\s*"([^"\\]{1,200})"')
_STREAMED_TEXT = re.compile(rb'"(?:delta|text|partial_json|thinking|content|arguments)"\s*:\s*"((?:[^"\\]++|\\.)*+)"')
_END = re.compile(rb'\s*(?:\[DONE]|\{\s*"type"\s*:\s*"(?:message_stop|response\.completed|response\.incomplete)")')
_FAILURE = re.compile(rb'\s*\{\s*"type"\s*:\s*"(?:error|response\.failed)"')


class Meter:
    """Reads server-sent events, or one JSON document. A count that is stated again replaces the earlier one."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}  # under the provider's own names
        self.has_ended = False
        self._model = ""
        self._request_bytes = 0
        self._text_bytes = 0
        self._is_document: bool | None = None
        self._is_settled = False
        self._pending = bytearray()

    def feed_request(self, chunk: bytes) -> None:
        self._request_bytes += len(chunk)
        if not self._model and (named := _MODEL.search(chunk)):
            self._model = named[1].decode(errors="replace")

    def feed(self, chunk: bytes) -> None:
        if self._is_document is None and chunk.strip():
            self._is_document = chunk.lstrip().startswith(b"{")
        *finished, rest = [chunk] if self._is_document else chunk.split(b"\n")
        for part in finished:
            self._pending += part
            self.end_record()
        if len(self._pending) < MAX_RECORD_BYTES:
            self._pending += rest

    def end_record(self) -> None:
        record, self._pending = self._pending.removeprefix(b"data:"), bytearray()
        self.has_ended |= _END.match(record) is not None
        if b"delta" in record or self._is_document:
            self._text_bytes += sum(map(len, _STREAMED_TEXT.findall(record)))
        if not self._text_bytes and _FAILURE.match(record):
            self._is_settled = True  # a refusal inside a stream, before any work
        if b'"usage"' not in record:
            return
        try:
            event = pydantic_core.from_json(record)
        except ValueError:
            return
        if isinstance(event, dict):
            self._read(event.get("message") or event.get("response") or event, event.get("type") != "message_start")

    def stated(self) -> CostModelUsage:
        """What the provider has said so far."""
        count = self.counts.get
        # OpenAI's input includes the cached tokens, and Anthropic's does not.
        read_within, written_within = count("cached_tokens", 0), count("cache_write_tokens", 0)
        return CostModelUsage(
            model=self._model or "unknown",
            input_tokens=max(0, count("input_tokens", count("prompt_tokens", 0)) - read_within - written_within),
            output_tokens=count("output_tokens", count("completion_tokens", 0)),
            cache_read_tokens=count("cache_read_input_tokens", read_within),
            cache_write_tokens=count("cache_creation_input_tokens", written_within),
        )

    def owed(self) -> CostModelUsage:
        """The same, with a guess from the bytes that passed for whatever was never stated."""
        usage = self.stated()
        if not self._is_settled:
            usage.output_tokens = max(usage.output_tokens, self._text_bytes // BYTES_PER_TOKEN)
            if not self.counts:
                usage.input_tokens = min(self._request_bytes // BYTES_PER_TOKEN + 1, MAX_GUESSED_INPUT_TOKENS)
        return usage

    def _read(self, body: Any, is_final: bool) -> None:
        if not isinstance(body, dict):
            return
        if isinstance(body.get("model"), str):
            self._model = body["model"][:200]
        if not isinstance(usage := body.get("usage"), dict):
            return
        self._is_settled |= is_final
        for counts in (*usage.values(), usage):
            if isinstance(counts, dict):
                self.counts |= {name: n for name, n in counts.items() if isinstance(n, int) and 0 <= n < 2**40}
