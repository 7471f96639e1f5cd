"""The JUnit files that Maven's Surefire and Failsafe, and Gradle, write in each module without being asked.

An id is `com.shop.CartTest.total`. Below the top of the repository it starts with the module's folder: `core/com.…`.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from brevi_worker.proof.results import Result
from brevi_worker.proof.runners.junit import parse_junit
from brevi_worker.proof.runners.repeats import KnownTests
from brevi_worker.proof.runners.runner import FinishedCheck, Reading, Request, cause_of, shortened
from brevi_worker.proof.runners.sources import (
    MAX_DEPTH,
    files_under,
    is_folder,
    is_fresh,
    is_searched,
    lines_of,
    list_folder,
    project_folders,
    read_files,
    read_output,
    without_colours,
)
from brevi_worker.sandbox.spec import WORKSPACE

_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_REPORT_FOLDERS = {"target": ("surefire-reports", "failsafe-reports"), "build": ("test-results",)}
_MARKS = (b"BUILD ", b"Failed to execute goal")
_MAX_ERROR_LINES = 200

# As Maven prints it, "[ERROR] /a/B.java:[3,9] …", or javac itself, "/a/B.java:3: error: …".
_COMPILER_ERROR = re.compile(r"(?:\[ERROR\] (/\S{1,1000})\.java:\[\d|(/\S{1,1000})\.java:\d+: error: )")
_SOURCE = re.compile(r"(.*/)?src/\w+/java/(.+)")
_NO_TESTS = ("[INFO] No tests to run.", "[INFO] Tests are skipped.")


class Surefire:
    """The runner for JVM builds, which leave their reports as JUnit files."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        return {}

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        modules = {
            module: reports
            for project in project_folders(check.tree, _BUILD_FILES)
            for module, reports in _modules(check.tree, project)
        }
        if not modules:
            return
        module_of = {name: module for module, reports in modules.items() for name in reports if is_fresh(check, name)}
        no_tests = KnownTests([])

        def parse(file: io.BufferedReader, name: str) -> Reading:
            return parse_junit(file.read(), no_tests, id_prefix=module_of[name])

        count = len(reading.results)
        read_files(check.tree, module_of, parse, reading, kind="report")
        console = _Console()
        read_output(check, _MARKS, console.parse, reading, kind="build's report")
        has_failure = any(result.outcome == "failed" for result in reading.results[count:])
        if has_failure and not console.has_summary:
            # Both tools stop at a module that fails, and nothing says whether any was left.
            silent = modules.keys() - module_of.values()
            reading.is_cut_short |= any(is_folder(check.tree, f"{module}src/test") for module in silent)


def _modules(tree: Path, folder: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder that may be a module, with its reports of any age."""
    folders, files = list_folder(tree, folder)
    reports = [
        name
        for output in _REPORT_FOLDERS.keys() & folders
        for report_folder in _REPORT_FOLDERS[output]
        for name in files_under(tree, f"{folder}{output}/{report_folder}", depth=2)
        if name.endswith(".xml") and name.rpartition("/")[2].startswith("TEST-")
    ]
    if reports or any(name in files for name in _BUILD_FILES):
        yield folder, sorted(reports)
    for name in sorted(folders):
        is_source = folder.endswith("src/") and name in ("main", "test")
        if is_searched(name) and name not in _REPORT_FOLDERS and not is_source and folder.count("/") < MAX_DEPTH:
            yield from _modules(tree, f"{folder}{name}/")


class _Console:
    """What only the build's output tells: compiler errors, crashes, and modules that were left out."""

    def __init__(self) -> None:
        self.has_summary = False

    def parse(self, file: io.BufferedReader, name: str) -> Reading:
        reading = Reading()
        errors: dict[str, list[str]] = defaultdict(list)  # by source file, without ".java"
        error: list[str] | None = None
        for line in map(without_colours, lines_of(file)):
            if found := _COMPILER_ERROR.match(line):
                error = errors[(found[1] or found[2]).removeprefix(f"{WORKSPACE}/")]
            elif not line.removeprefix("[ERROR] ").startswith("  "):
                error = None
            text = line.removeprefix("[ERROR] ")
            if error is not None and len(error) < _MAX_ERROR_LINES and text not in error:  # Maven prints each twice
                error.append(text)
            if line.startswith("[INFO] Reactor Summary"):
                self.has_summary = True
            elif line in _NO_TESTS:
                reading.has_runner = True
            elif (self.has_summary and line.endswith(" SKIPPED")) or "The forked VM terminated" in line:
                reading.is_cut_short = True
        for path, lines in errors.items():
            source = _SOURCE.fullmatch(path)
            module = (source[1] or "") if source else ""
            class_name = (source[2] if source else path).replace("/", ".")
            output = shortened("\n".join(lines))
            cause = cause_of(output, is_assertion=False)
            reading.results.append(Result(module + class_name, "failed", class_name, (), cause, output, True))
            reading.has_runner = True
            reading.is_cut_short = True  # no test of the module has run
        return reading
