"""Runs `go test` with -json for the report, and prints what the check's own flags would have printed."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from .recording import STDERR, STDOUT, Recording, run_unchanged, show

# Any other flag takes the next argument as its value, unless it has one after "=".
_SWITCHES = {
    *("a", "artifacts", "asan", "benchmem", "buildvcs", "c", "cover", "failfast", "fullpath", "h", "help", "i"),
    *("json", "linkshared", "modcacherw", "msan", "n", "race", "short", "trimpath", "v", "work", "x"),
}
_RUNS_NO_TEST = {"c", "h", "help", "i", "list", "n"}
_VERBOSE = {"v", "context", "fuzz"}
_PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME) ")


class Arguments:
    """What follows `go test`."""

    def __init__(self, words: list[str]) -> None:
        self.words: list[str] = []  # without -failfast
        self.packages: list[int] = []  # their places in `words`
        self.flags: set[str] = set()  # the names of those in force, here or in GOFLAGS
        for word in os.environ.get("GOFLAGS", "").split():
            self._note_flag(word)
        is_value = False
        for place, word in enumerate(words):
            if is_value:
                is_value = False
            elif word in ("-args", "--args", "--"):
                self.words += words[place:]
                break
            elif word.startswith("-"):
                name = self._note_flag(word)
                is_value = "=" not in word and name not in _SWITCHES
                if name == "failfast":
                    continue
            else:
                self.packages.append(len(self.words))
            self.words.append(word)

    def _note_flag(self, word: str) -> str:
        name, _, value = word.lstrip("-").removeprefix("test.").partition("=")
        if name in _SWITCHES and value in ("false", "0"):
            self.flags.discard(name)
        else:
            self.flags.add(name)
        return name

    def narrowed_to(self, folders: list[Path]) -> list[str]:
        """`words`, with each pattern such as ./... replaced by those of `folders` that it covers."""
        if "C" in self.flags:
            return self.words
        words = []
        for place, word in enumerate(self.words):
            is_wildcard = place in self.packages and word.startswith("./") and word.endswith("/...")
            covered = _patterns_under(Path(word).parent, folders) if is_wildcard else []
            words += covered or [word]
        return words


def _patterns_under(top: Path, folders: list[Path]) -> list[str]:
    """They stay wildcards, because go lets a wildcard match nothing, as when a build tag excludes every file."""
    patterns = []
    for folder in folders:
        if not folder.is_relative_to(top.absolute()) or not folder.is_dir():
            continue
        below = folder.relative_to(top.absolute())
        steps = [below, *below.parents][:-1]
        is_hidden = any(part[0] in "._" or part in ("testdata", "vendor") for part in below.parts)
        is_other_module = any((top / step / "go.mod").exists() for step in steps)
        if not is_hidden and not is_other_module:
            patterns.append(f"./{top / below}/..." if steps else f"./{top}")
    return patterns


class Console:
    """Turns go's events back into text."""

    def __init__(self, arguments: Arguments) -> None:
        self._is_json = "json" in arguments.flags
        self._is_verbose = bool(arguments.flags & _VERBOSE)
        # Given packages, go prints one line for each that passes. Given none, it prints as the tests do.
        self._has_packages = bool(arguments.packages)
        self._held: dict[str, list[str]] = defaultdict(list)

    def print_event(self, event: dict[str, Any], line: bytes) -> None:
        if self._is_json:
            show(STDOUT, line)
        elif event["Action"] == "build-output":
            show(STDERR, event["Output"].encode())
        elif self._is_verbose:
            show(STDOUT, event.get("Output", "").encode())
        elif "Package" in event and "Test" not in event:
            self._add(event["Package"], [event["Output"]] if "Output" in event else [])
            if event["Action"] in ("pass", "fail", "skip"):
                held = self._held.pop(event["Package"], [])
                show(STDOUT, "".join(held if event["Action"] == "fail" else held[-1:]).encode())

    def print_test(self, package: str, output: list[str], *, has_failed: bool) -> None:
        if self._is_json or self._is_verbose:
            return
        output = [text for text in output if not _PROGRESS.match(text)]
        if has_failed:
            # The verdict heads the test's log, though the events give it last.
            output.sort(key=lambda text: not text.lstrip().startswith("--- FAIL: "))
        else:
            output = [text for text in output if not text.startswith(("    ", "--- "))]
        self._add(package, output)

    def finish(self, exit_code: int) -> None:
        for held in self._held.values():
            show(STDOUT, "".join(held).encode())
        if exit_code == 1 and self._has_packages and not self._is_json:
            show(STDOUT, b"FAIL\n")

    def _add(self, package: str, output: list[str]) -> None:
        if self._has_packages:
            self._held[package] += output
        else:
            show(STDOUT, "".join(output).encode())


def relay(recording: Recording, console: Console) -> None:
    """The report leaves out what passing tests print, which may be far more than a report may hold."""
    running: dict[str, dict[str, list[tuple[bytes, str]]]] = defaultdict(dict)  # package: test: its output so far

    def release(package: str, test: str, *, has_failed: bool) -> None:
        held = running[package].pop(test, [])
        console.print_test(package, [text for _, text in held], has_failed=has_failed)
        if has_failed:
            recording.keep(b"".join(line for line, _ in held))

    for stream, line in recording.lines():
        event = _event_in(line) if stream == STDOUT else None
        if event is None:
            show(stream, line)
            recording.keep(line)
            continue
        package = event.get("Package", "")
        action = event["Action"]
        if "Test" in event and action == "output":
            running[package].setdefault(event["Test"], []).append((line, event["Output"]))
        else:
            if "Test" in event and action in ("pass", "fail", "skip"):
                release(package, event["Test"], has_failed=action == "fail")
            elif "Test" not in event and event.get("Output", "").startswith(("FAIL\t", "ok  \t")):
                for test in list(running[package]):  # the package has ended, and these have no verdict
                    release(package, test, has_failed=True)
            recording.keep(line)
        console.print_event(event, line)
    for package, tests in running.items():
        for test in list(tests):
            release(package, test, has_failed=True)


def _event_in(line: bytes) -> dict[str, Any] | None:
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) and "Action" in event else None


def _length_of_chdir(words: list[str]) -> int:
    """How many of the first words are a -C flag, which go accepts only before every other."""
    first = words[0] if words else ""
    if first == "-C":
        return 2
    return 1 if first.startswith("-C=") else 0


def main(words: list[str]) -> None:
    verb = _length_of_chdir(words)
    arguments = Arguments(words[verb + 1 :])
    if words[verb : verb + 1] != ["test"] or arguments.flags & _RUNS_NO_TEST:
        run_unchanged(["go", *words])
    added = ["-json", "-failfast=false"] if "failfast" in arguments.flags else ["-json"]
    if "count" not in arguments.flags:
        added.append("-count=1")  # or else go may repeat an earlier result, and run nothing
    folders = [Path(folder) for folder in json.loads(os.environ.get("BREVI_GO_FOLDERS", "[]"))]
    own = arguments.words if verb else arguments.narrowed_to(folders)
    first = _length_of_chdir(own)
    recording = Recording(["go", *words[: verb + 1], *own[:first], *added, *own[first:]])
    console = Console(arguments)
    relay(recording, console)
    console.finish(recording.wait())
    recording.exit()
