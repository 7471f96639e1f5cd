"""Counts the tokens in a provider's replies as they pass through the model proxy. No I/O."""

from typing import Any

import pydantic_core

from brevi.protocol.runs import CostModelUsage

MAX_RECORD_BYTES = 16 * 2**20


class Meter:
    """The replies of one route. Those still streaming count for what they have stated so far."""

    def __init__(self) -> None:
        self._replies: list[Reply] = []

    def open_reply(self, *, streamed: bool) -> "Reply":
        self._replies.append(Reply(streamed=streamed))
        return self._replies[-1]

    def usage(self) -> list[CostModelUsage]:
        """One row for each reply, since a price can depend on the size of a single request."""
        return [row for reply in self._replies if (row := reply.usage()) is not None]


class Reply:
    """Reads server-sent events, or one JSON document. A count that is stated again replaces the earlier one."""

    def __init__(self, *, streamed: bool) -> None:
        self._streamed = streamed
        self._pending = bytearray()
        self._model = "unknown"
        self._counts: dict[str, int] = {}

    def feed(self, chunk: bytes) -> None:
        *finished, rest = chunk.split(b"\n") if self._streamed else [chunk]
        for part in finished:
            self._pending += part
            self.end_record()
        if len(self._pending) < MAX_RECORD_BYTES:
            self._pending += rest

    def end_record(self) -> None:
        record, self._pending = self._pending.removeprefix(b"data:"), bytearray()
        if b'"usage"' not in record:
            return
        try:
            event = pydantic_core.from_json(record)
        except ValueError:
            return
        if isinstance(event, dict):
            self._read(event.get("message") or event.get("response") or event)

    def usage(self) -> CostModelUsage | None:
        if not self._counts:
            return None
        count = self._counts.get
        cached_within_input = count("cached_tokens", 0)  # OpenAI's way; Anthropic counts the two apart
        return CostModelUsage(
            model=self._model,
            input_tokens=max(0, count("input_tokens", count("prompt_tokens", 0)) - cached_within_input),
            output_tokens=count("output_tokens", count("completion_tokens", 0)),
            cache_read_tokens=count("cache_read_input_tokens", cached_within_input),
            cache_write_tokens=count("cache_creation_input_tokens", 0),
        )

    def _read(self, body: Any) -> None:
        if not isinstance(body, dict) or not isinstance(usage := body.get("usage"), dict):
            return
        if isinstance(body.get("model"), str):
            self._model = body["model"][:200]
        for counts in (usage, usage.get("input_tokens_details"), usage.get("prompt_tokens_details")):
            if isinstance(counts, dict):
                self._counts |= {name: n for name, n in counts.items() if isinstance(n, int) and 0 <= n < 2**40}
