"""The usage archive: Claude's transcripts, laid out for ccusage and holding only what it reads."""

import hashlib
from contextlib import suppress
from typing import Annotated

import msgspec

from brevi.protocol.worker.frames import MAX_USAGE_SNAPSHOT_BYTES, UsageSnapshot
from brevi.store.store import Store

SUFFIX = ".jsonl"

_Word = Annotated[str, msgspec.Meta(pattern=r"^[\w.:/@<>\[\]+-]{1,200}\Z")]  # leaves no room for prose
_Tokens = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class _CacheWrites(msgspec.Struct, omit_defaults=True):
    """Tokens written to the cache, by how long they are kept there."""

    ephemeral_5m_input_tokens: _Tokens | None = None
    ephemeral_1h_input_tokens: _Tokens | None = None


class _Usage(msgspec.Struct, omit_defaults=True):
    """The tokens of one model call."""

    input_tokens: _Tokens
    output_tokens: _Tokens
    cache_creation_input_tokens: _Tokens | None = None
    cache_read_input_tokens: _Tokens | None = None
    cache_creation: _CacheWrites | None = None
    speed: _Word | None = None


class _Message(msgspec.Struct, omit_defaults=True):
    """One answer of the model, without its text."""

    usage: _Usage
    id: _Word | None = None
    model: _Word | None = None


class _Line(msgspec.Struct, omit_defaults=True, rename="camel"):
    """The fields of a transcript's line that are kept. Decoding drops all others."""

    timestamp: _Word
    message: _Message
    type: _Word | None = None
    session_id: _Word | None = None
    request_id: _Word | None = None
    is_sidechain: bool | None = None
    cost_usd: float | None = msgspec.field(default=None, name="costUSD")


def archive_transcript(store: Store, snapshot: UsageSnapshot) -> None:
    """Replace this transcript's earlier snapshot, so that a replay counts nothing twice. Raises ValueError."""
    text = snapshot.jsonl.encode()
    if len(text) > MAX_USAGE_SNAPSHOT_BYTES:
        raise ValueError(f"the usage snapshot is over {MAX_USAGE_SNAPSHOT_BYTES // 2**20} MiB")
    if snapshot.content_hash and snapshot.content_hash.lower() != hashlib.sha256(text).hexdigest():
        raise ValueError("the usage snapshot does not match its contentHash")
    if snapshot.session_id.lower().endswith(SUFFIX):  # its folder would take the place of another session's file
        raise ValueError(f"a sessionId cannot end in {SUFFIX}")
    name = f"{snapshot.session_id}/subagents/{snapshot.subagent_id}" if snapshot.subagent_id else snapshot.session_id
    if kept := _minimised(text):
        path = store.home.joinpath("ccusage", "claude", "projects", snapshot.project_key, name + SUFFIX)
        store.put_file(path, lambda: kept, len(kept))


def _minimised(text: bytes) -> bytes:
    """The transcript's lines that hold usage, each cut down to a `_Line`."""
    decode = msgspec.json.Decoder(_Line).decode
    lines = []
    for line in text.splitlines():
        with suppress(msgspec.DecodeError, RecursionError):  # most lines of a transcript hold no usage
            lines.append(decode(line))
    return msgspec.json.Encoder().encode_lines(lines)
