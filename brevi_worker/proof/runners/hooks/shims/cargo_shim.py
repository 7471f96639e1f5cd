"""Runs `cargo test` so that it names every test and tries every target, and keeps what it prints."""

import json
import re
from typing import Any

from .recording import STDERR, STDOUT, Recording, run_unchanged, show

_GLOBAL_FLAGS_WITH_VALUES = ("--color", "--config", "-C", "-Z")
_QUIET = ("-q", "--quiet", "--format=terse")
_OWN_PURPOSE = ("--no-run", "-h", "--help", "--list", "--format")  # no test runs, or the check reads another format
_FROM_CARGO = re.compile(rb"(\x1b\[[0-9;]*m)*( +(Running|Doc-tests|Finished)\b|error\b|warning\b)")
_PROGRESS = re.compile(rb"test .* \.\.\. (ok|ignored.*)\n")


def main(words: list[str]) -> None:
    given = _joined(words, "--format")
    loud = [word for word in given if word not in _QUIET and word != "--format=pretty"]
    verb = _place_of_verb(loud)
    if loud[verb : verb + 1] != ["test"] or any(word.partition("=")[0] in _OWN_PURPOSE for word in loud):
        run_unchanged(["cargo", *words])
    added = [] if "--no-fail-fast" in loud else ["--no-fail-fast"]
    has_own_format = any(word.startswith("--message-format") for word in loud)
    if not has_own_format:
        added.append("--message-format=json")  # it tells which package a test program or a compiler error is from
    command = ["cargo", *loud[: verb + 1], *added, *loud[verb + 1 :]]
    # Cargo names a target on stderr and its tests on stdout. Only one pipe for both keeps them in order.
    recording = Recording(command, merges_streams=True, env={"CARGO_TERM_QUIET": "false"})
    relay(recording, shows_messages=has_own_format, is_quiet=any(word in _QUIET for word in given))
    recording.exit()


def relay(recording: Recording, *, shows_messages: bool, is_quiet: bool) -> None:
    is_building = True
    for _, line in recording.lines():
        message = _message_in(line)
        if message is None:
            recording.keep(line)
            is_building = is_building and not line.startswith(b"running ")
            if not (is_quiet and _PROGRESS.fullmatch(line)):
                show(STDERR if line.strip() and (is_building or _FROM_CARGO.match(line)) else STDOUT, line)
            continue
        diagnostic = message.get("message") or {}
        if message["reason"] == "build-finished":
            is_building = False
        elif diagnostic.get("level") == "error":
            _keep_message(recording, message, rendered=diagnostic["rendered"])
        elif message.get("executable"):
            _keep_message(recording, message, executable=message["executable"])
        if shows_messages:
            show(STDOUT, line)
        elif diagnostic.get("rendered"):
            show(STDERR, diagnostic["rendered"].encode())


def _keep_message(recording: Recording, message: dict[str, Any], **fields: str) -> None:
    brief = {"source": message["target"]["src_path"], **{name: text[:3000] for name, text in fields.items()}}
    recording.keep(f"brevi: {json.dumps(brief, ensure_ascii=False)}\n".encode())


def _message_in(line: bytes) -> dict[str, Any] | None:
    if not line.startswith((b'{"reason":"compiler-', b'{"reason":"build-')):
        return None
    try:
        return dict(json.loads(line))
    except ValueError:
        return None


def _joined(words: list[str], flag: str) -> list[str]:
    """With `flag value` written as `flag=value`."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == [flag]:
            joined[-1] = f"{flag}={word}"
        else:
            joined.append(word)
    return joined


def _place_of_verb(words: list[str]) -> int:
    """It follows any flags, and a toolchain such as +nightly."""
    place = 0
    while place < len(words) and words[place].startswith(("-", "+")):
        place += 2 if words[place] in _GLOBAL_FLAGS_WITH_VALUES else 1
    return place
