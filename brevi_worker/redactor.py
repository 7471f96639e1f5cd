"""Masks secrets, in the encodings that programs commonly print them in."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, Self, TypeVar
from urllib.parse import quote, quote_plus, unquote

import trio
from pydantic import BaseModel

from brevi.protocol.settings.config import MASK
from brevi.protocol.worker.dispatch import Dispatch, Fingerprint, RunConfig
from brevi.rules.settings.secrets import run_secrets

MIN_SECRET_LENGTH = 6  # masking anything shorter would shred ordinary text
PIECE_BYTES = 2**20
OVERLAP_BYTES = 64 * 2**10  # longer than any secret
_WINDOW_BYTES = 2**16  # copies of this size stay in the processor's cache, and need no fresh pages

# `base64` and PEM writers wrap their lines, and an agent's JSON escapes those breaks.
_LINE_BREAK = rb"(?:\r?\n|(?:\\r)?\\n)?"
_ESCAPED_BREAK = re.compile(rb"\\[rn]")
_WRAPPED_LINE_END = re.compile(rb"[A-Za-z0-9+/_-]{60}\r?\n\Z")
_URL_PASSWORD = re.compile(r"://[^/@:]*:([^/]+)@|https?://([^/@:]{20,})@")
# Fields that hold brevi's own words. A secret that happens to equal one must not make the shape invalid.
_OWN_FIELDS = re.compile(r"type|status|outcome|kind|provider|error_code|pr_state|branch|id|.*commit|.*_at|.*_until")

Span = tuple[int, int]
Model = TypeVar("Model", bound=BaseModel)


class Redactor:
    """Replaces each secret with `***`: plain, URL-escaped, JSON-escaped, or inside base64 at any alignment."""

    def __init__(self, secrets: Iterable[str] = (), withheld: Iterable[Fingerprint] = ()) -> None:
        """The `withheld` ones are found in their plain form alone."""
        self._withheld = list(withheld)
        self._literals: set[bytes] = set()
        self._base64: set[bytes] = set()
        self._unfinished_lines: tuple[bytes, ...] = ()
        self._reach = max((mark.length for mark in self._withheld), default=0)  # no match is longer than this
        for secret in secrets:
            self.add(secret)

    @classmethod
    def for_dispatch(cls, dispatch: Dispatch) -> Self:
        """Knows every credential that the dispatch carries or describes."""
        variables = dispatch.repo.setup_secrets.values()
        passwords = [password for url in (dispatch.repo.remote, *variables) for password in _url_passwords(url)]
        redactor = cls([*variables, *passwords], dispatch.withheld)
        redactor.add_credentials(dispatch.config)
        return redactor

    def add_credentials(self, config: RunConfig) -> None:
        for secret in run_secrets(config):
            self.add(secret)

    def add(self, secret: str) -> None:
        """Mask this too from now on, in streams that are already open as well."""
        secret = secret.strip()
        if len(secret) < MIN_SECRET_LENGTH:
            return
        # New sets, since a thread may be searching for the old ones.
        self._literals = self._literals | _escaped_forms(secret)
        self._base64 = self._base64 | {*_base64_forms(secret.encode())}
        self._reach = max(self._reach, 2 * max(map(len, self._literals | self._base64)))
        self._unfinished_lines += tuple(re.findall(rb".*\n", secret.encode()))

    @property
    def knows_secrets(self) -> bool:
        return self._reach > 0

    def secrets_in(self, data: bytes) -> set[bytes]:
        """As they are written there."""
        return {data[start:end] for start, end in self._find(data)}

    def redact(self, text: str) -> str:
        return self.redact_bytes(text.encode(errors="replace")).decode(errors="replace")

    def redact_bytes(self, data: bytes) -> bytes:
        return _mask(data, _merge(self._find(data)))

    def redact_shape(self, shape: Model) -> Model:
        """A copy of a Patch, RunComplete or other shape with its text masked. Unset fields stay unset."""
        names = (name for name in shape.model_fields_set if not _OWN_FIELDS.fullmatch(name))
        return shape.model_copy(update={name: self._redact_value(getattr(shape, name)) for name in names})

    def stream(self) -> "RedactingStream":
        return RedactingStream(self)

    def _redact_value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.redact(value)
        if isinstance(value, list):
            return [self._redact_value(item) for item in value]
        return self.redact_shape(value) if isinstance(value, BaseModel) else value

    def _find(self, data: bytes) -> Iterator[Span]:
        for literal in self._literals:
            yield from ((start, start + len(literal)) for start in _places(literal, data))
        for mark in self._withheld:
            for start in _places(mark.start.encode(), data):
                if hashlib.sha256(data[start : start + mark.length]).hexdigest() == mark.sha256:
                    yield start, start + mark.length
        for offset in range(0, len(data) if self._base64 else 0, _WINDOW_BYTES):
            # With an escaped line break after each character, a match is five times as long as its form.
            window = data[offset : offset + _WINDOW_BYTES + 3 * self._reach]
            yield from ((offset + start, offset + end) for start, end in self._find_base64(window))

    def _find_base64(self, data: bytes) -> Iterator[Span]:
        # The pattern is slow, so it runs only once a plain search has shown that it will match.
        unwrapped = _ESCAPED_BREAK.sub(b"", data.replace(b"\n", b"").replace(b"\r", b""))
        for form in self._base64:
            # After a backslash, its own first letter may have been taken for a line break.
            if form in unwrapped or (form[0] in b"rn" and form[1:] in unwrapped):
                pattern = _LINE_BREAK.join(re.escape(bytes([byte])) for byte in form)
                yield from (match.span(1) for match in re.finditer(b"(?=(%s))" % pattern, data))

    def _settled_length(self, data: bytes) -> int:
        """How much of `data` no later byte can turn into the start of a secret."""
        floor = max(0, len(data) - self._reach)
        end = len(data)
        while (end := data.rfind(b"\n", floor, end) + 1) > 0:
            may_go_on = data.endswith(self._unfinished_lines, 0, end)
            if not may_go_on and not _WRAPPED_LINE_END.search(data, max(0, end - 62), end):
                return end
            end -= 1
        return floor

    def _unfinished_length(self, data: bytes) -> int:
        """The length of the longest end of `data` that is the start of a secret."""
        longest = 0
        for form in self._literals | self._base64:
            start = data.find(form[:1], max(0, len(data) - len(form) + 1))
            while start >= 0 and not form.startswith(data[start:]):
                start = data.find(form[:1], start + 1)
            longest = max(longest, len(data) - start if start >= 0 else 0)
        return longest


class RedactingStream:
    """Masks secrets that are split across writes. Whole lines pass at once, unless a secret may go on past them."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._held = b""
        self._already_masked = 0  # this much of `_held` lies under a mask that has been given out

    def feed(self, chunk: bytes) -> bytes:
        self._held += chunk
        return self._release(self._redactor._settled_length(self._held))

    def feed_promptly(self, chunk: bytes) -> bytes:
        """For a terminal, which has no lines to wait for: holds back only what looks like the start of a secret."""
        self._held += chunk
        return self._release(len(self._held) - self._redactor._unfinished_length(self._held))

    @property
    def held_length(self) -> int:
        return len(self._held)

    def flush(self) -> bytes:
        return self._release(len(self._held))

    def _release(self, length: int) -> bytes:
        data = self._held
        skip = self._already_masked
        spans = _merge([(0, skip), *self._redactor._find(data)])
        begun = [span for span in spans if span[0] < max(length, min(skip, 1))]
        self._held = data[length:]
        self._already_masked = max(0, begun[-1][1] - length) if begun else 0
        masked = _mask(data[:length], begun)
        return masked.removeprefix(MASK.encode()) if skip else masked


def secrets_in_file(redactor: Redactor, file: BinaryIO, size: int) -> set[bytes]:
    """The secrets in a file's next `size` bytes, read in pieces that overlap. Call it in one of Trio's threads."""
    found: set[bytes] = set()
    overlap = b""
    while piece := file.read(min(size, PIECE_BYTES)):
        size -= len(piece)
        found |= redactor.secrets_in(overlap + piece)
        overlap = piece[-OVERLAP_BYTES:]
        if size:
            trio.from_thread.check_cancelled()
    return found


def _places(part: bytes, data: bytes) -> Iterator[int]:
    start = -1
    while (start := data.find(part, start + 1)) >= 0:
        yield start


def _merge(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def _mask(data: bytes, spans: list[Span]) -> bytes:
    kept = []
    position = 0
    for start, end in spans:
        kept.append(data[position:start])
        position = end
    return MASK.encode().join([*kept, data[position:]])


def _escaped_forms(secret: str) -> set[bytes]:
    in_url = {quote(secret), quote(secret, safe=""), quote(secret, safe="!*'()"), quote_plus(secret)}
    in_url |= {re.sub(r"%..", lambda escape: escape[0].lower(), form) for form in in_url}
    in_json = _json_forms(secret)
    in_nested_json = {twice for once in in_json for twice in _json_forms(once)}
    return {form.encode() for form in {secret} | in_url | in_json | in_nested_json}


def _json_forms(text: str) -> set[str]:
    forms = {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    return forms | {form.replace("/", "\\/") for form in forms}


def _base64_forms(secret: bytes) -> Iterator[bytes]:
    """For each alignment, the characters that depend on the secret alone and not on its neighbours."""
    for offset in range(3):
        first = -(-offset * 8 // 6)
        last = (offset + len(secret)) * 8 // 6
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + secret)[first:last]


def _url_passwords(url: str) -> list[str]:
    match = _URL_PASSWORD.search(url)
    if match is None:
        return []
    password = match[1] or match[2]
    return [password, unquote(password)]
