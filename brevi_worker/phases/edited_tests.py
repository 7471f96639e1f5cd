"""The files of a change that decide what its own checks do. Nothing is forbidden; a reviewer is told."""

import json
import posixpath
import re
from collections.abc import Sequence

from brevi.rules.recipes import RECIPE_FILE
from brevi_worker.git.inventory import read_files
from brevi_worker.phases.job import Job

_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata|e2e|cypress)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py|pytest\.ini|tox\.ini|noxfile\.py)$"
    r"|(^|/)(jest|vitest|playwright|cypress)\.config\.\w+$"
    r"|([._-](tests?|spec)|Tests?|Spec)\.\w+$"
)
# The program of each command in a line, or the script that it hands to an interpreter.
_PROGRAM = re.compile(r"(?:^|[;&|(\n])\s*(?:(?:\w+ run +)?(?:sh|bash|python3?|node|ruby) +)?([\w./-]+)")


async def find_edited_tests(job: Job) -> list[str]:
    paths = (await job.change()).paths
    runners = _runners(job.recipe.verify or ())
    if "package.json" in paths and await _npm_scripts(job, job.journal.base) != await _npm_scripts(
        job, job.journal.head
    ):
        runners.add("package.json")
    return [path for path in paths if path in runners or _TEST_FILE.search(path)]


def _runners(commands: Sequence[str]) -> set[str]:
    programs = {posixpath.normpath(program) for command in commands for program in _PROGRAM.findall(command)}
    return {RECIPE_FILE, *programs, *(("GNUmakefile", "makefile", "Makefile") if "make" in programs else ())}


async def _npm_scripts(job: Job, commit: str) -> object:
    files = await read_files(job.mirror, (await job.source(commit)).inventory.files, ["package.json"])
    try:
        return json.loads(files.get("package.json", b"{}")).get("scripts")
    except (ValueError, AttributeError, RecursionError):
        return None
