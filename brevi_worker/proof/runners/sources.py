"""Finding and opening the places where a check leaves results: its output, its report folder and its tree."""

import io
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from brevi_worker.proof.runners.runner import (
    MAX_REPORT_BYTES,
    FinishedCheck,
    Reading,
    UnreadableReportError,
    open_report,
)

MAX_REPORTS = 20_000  # of one kind, in one check
MAX_TOTAL_BYTES = 4 * MAX_REPORT_BYTES  # of those together
MAX_RESULTS = 500_000  # of one check
MAX_LINE_CHARS = 20_000
MAX_DEPTH = 16  # of folders
_CHUNK_BYTES = 2**18
_PROJECT_DEPTH = 2
_COLOUR = re.compile(r"\x1b(?:\[[0-9;]{0,30}m|\(B)")

Parser = Callable[[io.BufferedReader, str], Reading]  # takes a report and its name


def read_files(root: Path, names: Iterable[str], parse: Parser, reading: Reading, *, kind: str) -> None:
    """Adds each report's results, or else its problem. `kind` names such a report for a person."""
    total_bytes = 0
    for count, name in enumerate(names):
        if count == MAX_REPORTS or total_bytes > MAX_TOTAL_BYTES:
            reading.problems.append(f"The {kind} {name} and those after it were not read: there are too many.")
            return
        try:
            with open_report(root, name) as file:
                total_bytes += os.fstat(file.fileno()).st_size
                _add(parse(file, name), reading)
        except UnreadableReportError as error:
            reading.problems.append(f"The {kind} {name} was not read: {error}.")


def read_output(check: FinishedCheck, marks: Iterable[bytes], parse: Parser, reading: Reading, *, kind: str) -> None:
    """Parses what the check printed, if it has one of `marks`. Searching for those costs far less than parsing."""
    if not _has_any(check.output, list(marks)):
        return
    try:
        with check.output.open("rb") as file:
            found = parse(file, "")
        if found.has_runner and check.output.stat().st_size > MAX_REPORT_BYTES:
            raise UnreadableReportError(f"the output is over {MAX_REPORT_BYTES // 2**20} MiB")
        _add(found, reading)
    except UnreadableReportError as error:
        reading.problems.append(f"The {kind} in the check's output was not read: {error}.")


def _add(found: Reading, reading: Reading) -> None:
    limit_results(len(reading.results) + len(found.results))
    reading.results += found.results
    reading.has_runner |= found.has_runner
    reading.is_cut_short |= found.is_cut_short


def limit_results(count: int) -> None:
    if count > MAX_RESULTS:
        raise UnreadableReportError(f"the check has over {MAX_RESULTS:,} tests")


def _has_any(path: Path, marks: list[bytes]) -> bool:
    overlap = max(map(len, marks))
    window = b"\n"  # so that a mark can ask for the start of a line
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            window = window[-overlap:] + chunk
            if any(mark in window for mark in marks):
                return True
    return False


def lines_of(file: io.BufferedReader) -> Iterator[str]:
    """Without their ends, and cut to MAX_LINE_CHARS so that no pattern meets a huge one. Closes the file."""
    with io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as text:
        while line := text.readline(MAX_LINE_CHARS):
            rest = line
            while rest and rest[-1] != "\n":
                rest = text.readline(MAX_LINE_CHARS)
            yield line.removesuffix("\n")


def without_colours(line: str) -> str:
    return _COLOUR.sub("", line) if "\x1b" in line else line


def list_folder(root: Path, folder: str) -> tuple[list[str], list[str]]:
    """The names of the folders in `folder`, and of everything else. A link is not a folder.

    `folder` itself must come from an earlier listing, or pass `is_folder`.
    """
    folders: list[str] = []
    others: list[str] = []
    try:
        with os.scandir(root / folder) as entries:
            for entry in entries:
                if entry.name.isprintable():  # one that is not UTF-8 could not be stored or sent
                    names = folders if entry.is_dir(follow_symlinks=False) else others
                    names.append(entry.name)
    except OSError:
        return [], []
    return folders, others


def is_folder(root: Path, folder: str) -> bool:
    """Whether it is one, and is reached through no link."""
    path = root
    try:
        for part in Path(folder).parts:
            path = path / part
            if part == ".." or not stat.S_ISDIR(path.lstat().st_mode):
                return False
    except (OSError, ValueError):
        return False
    return True


def files_under(root: Path, folder: str, *, depth: int = MAX_DEPTH) -> list[str]:
    """Their paths from `root`, in order."""
    if depth == 0 or not is_folder(root, folder):
        return []
    folders, files = list_folder(root, folder)
    found = [f"{folder}/{name}" for name in sorted(files)]
    for name in sorted(folders):
        found += files_under(root, f"{folder}/{name}", depth=depth - 1)
    return found


def is_searched(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name != "node_modules"


def project_folders(tree: Path, build_files: Sequence[str], folder: str = "") -> list[str]:
    """The outermost folders near the top that have one of `build_files`, each ending in "/". The top is "".

    Looking no deeper keeps a check in another language from paying for a walk of its whole tree.
    """
    if any(os.path.lexists(f"{tree}/{folder}{name}") for name in build_files):
        return [folder]
    if folder.count("/") == _PROJECT_DEPTH:
        return []
    folders, _ = list_folder(tree, folder)
    below = [f"{folder}{name}/" for name in sorted(folders) if is_searched(name)]
    return [project for inner in below for project in project_folders(tree, build_files, inner)]


def is_fresh(check: FinishedCheck, name: str) -> bool:
    """Whether this check wrote that file of the tree."""
    try:
        return (check.tree / name).lstat().st_ctime_ns >= check.started_ns
    except OSError:
        return False
