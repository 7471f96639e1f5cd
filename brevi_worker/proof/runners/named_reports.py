"""The files that the recipe's `reports` names: JUnit XML, or else TAP."""

import codecs
import io
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from brevi_worker.proof.runners.junit import parse_junit
from brevi_worker.proof.runners.repeats import KnownTests
from brevi_worker.proof.runners.runner import FinishedCheck, Reading, Request, UnreadableReportError
from brevi_worker.proof.runners.sources import MAX_DEPTH, is_folder, is_fresh, lines_of, list_folder, read_files
from brevi_worker.proof.runners.tap import parse_tap
from brevi_worker.sandbox.spec import WORKSPACE

_XML_STARTS = (b"<", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class NamedReports:
    """It must come after the runners that report by themselves, so that it can leave out their tests."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        return {}

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        known = KnownTests(reading.results)

        def parse(file: io.BufferedReader, name: str) -> Reading:
            if file.peek().removeprefix(codecs.BOM_UTF8).lstrip().startswith(_XML_STARTS):
                return parse_junit(file.read(), known)
            found = parse_tap(lines_of(file), KnownTests([]))
            if not found.has_runner:
                raise UnreadableReportError("it is neither JUnit XML nor TAP")
            names = [result.id for result in found.results]
            has_failure = any(result.outcome == "failed" for result in found.results)
            return Reading() if known.are_repeated_by(names, has_failure=has_failure) else found

        names = {name for pattern in check.report_patterns for name in _matches(check.tree, pattern)}
        fresh = [name for name in sorted(names) if is_fresh(check, name)]
        read_files(check.tree, fresh, parse, reading, kind="report")


def _matches(tree: Path, pattern: str) -> Iterator[str]:
    """A folder stands for the XML files in it."""
    parts = PurePosixPath(pattern.removeprefix(f"{WORKSPACE}/")).parts
    if not parts or parts[0].startswith("/") or ".." in parts:
        return
    if is_folder(tree, "/".join(parts)) or parts[-1] == "**":
        parts = (*parts, "*.xml")
    yield from _walk(tree, "", parts)


def _walk(tree: Path, folder: str, parts: tuple[str, ...]) -> Iterator[str]:
    """Unlike `glob`, it follows no link, and no wildcard leads into node_modules or a hidden folder."""
    if folder.count("/") > MAX_DEPTH:
        return
    folders, files = list_folder(tree, folder)
    if parts[0] == "**":
        for name in folders:
            if _is_match(name, "*"):
                yield from _walk(tree, f"{folder}{name}/", parts)
        parts = parts[1:]
    if len(parts) == 1:
        yield from (folder + name for name in files if _is_match(name, parts[0]))
        return
    for name in folders:
        if _is_match(name, parts[0]):
            yield from _walk(tree, f"{folder}{name}/", parts[1:])


def _is_match(name: str, part: str) -> bool:
    if name == part:
        return True
    is_hidden = name == "node_modules" or (name.startswith(".") and not part.startswith("."))
    return not is_hidden and fnmatchcase(name, part)
