"""What a change does to its own checks. Nothing is forbidden; a reviewer is told."""

import json
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from brevi.rules.recipes import RECIPE_FILE
from brevi_worker.git.edits import Edit, read_edits
from brevi_worker.git.inventory import read_files
from brevi_worker.phases.job import Job

MAX_QUOTED_CHARS = 120

_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata|e2e|cypress)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$"
    r"|([._-](tests?|spec)|Tests?|Spec)\.\w+$"
)
_CONFIG_FILE = re.compile(
    r"^(\.github/(workflows|actions)|\.(gitea|forgejo)/workflows|\.circleci|\.buildkite|\.woodpecker|\.ci)/"
    r"|^(\.(gitlab-ci|travis|drone|pre-commit-config)|(azure|bitbucket)-pipelines|\.?codecov)\.ya?ml$"
    r"|(^|/)(Jenkinsfile|pytest\.ini|tox\.ini|noxfile\.py|\.coveragerc|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.rspec)$"
    r"|(^|/)((jest|vitest|playwright|cypress|eslint)\.config|\.eslintrc|\.mocharc|\.golangci|\.rubocop)\.\w+$"
)
_PYTHON_CHECKERS = ("pytest", "coverage", "mypy", "pyright", "ruff", "tox", "pylint")
# Manifests change for many reasons. Only these parts of them decide what a check does.
_CHECK_SETTINGS: dict[str, Callable[[str], object]] = {
    "package.json": lambda text: _pick(json.loads(text or "{}"), ("scripts", "jest", "mocha", "eslintConfig")),
    "pyproject.toml": lambda text: _pick(tomllib.loads(text).get("tool", {}), _PYTHON_CHECKERS),
}
# The program of each command in a line, or the script that it hands to an interpreter.
_PROGRAM = re.compile(r"(?:^|[;&|(\n])\s*(?:(?:\w+ run +)?(?:sh|bash|python3?|node|ruby) +)?([\w./-]+)")
_TEST_NAME = re.compile(
    r"\b(?:def|func|fn|fun|function|void) +((?:test|Test)\w*)"
    r"|^\s*[xf]?(?:it|test|specify)(?:\.\w+)?[( ]\s*([\"'`])(.+?)\2"
)
_SKIP = re.compile(
    r"\bpytest\.(mark\.)?(skip|skipif|xfail|importorskip)\b|\bcollect_ignore|\b(skipTest|SkipTest)\b"
    r"|@(unittest\.|mark\.)?(skip|skipIf|skipif|skipUnless|xfail|expectedFailure)\b"
    r"|\b(it|test|describe|context|suite)\.(skip|only|todo|fixme)\b|^\s*(xit|xtest|fit|[xf]describe)[( ]\s*[\"'`]"
    r"|\b[tb]\.Skip(f|Now)?\(|#\[ignore\b|@(Disabled|Ignore)\b|\bmarkTestSkipped\(|^\s*(skip|pending)( [\"']|$)"
)


@dataclass(frozen=True)
class EditedTests:
    files: list[str]
    written: bool  # some test was added or edited, and not only deleted
    deleted: list[str]
    skipped: list[str]
    config: list[str]


async def find_edited_tests(job: Job) -> EditedTests:
    paths = (await job.change()).paths
    files = [path for path in paths if _TEST_FILE.search(path) and not _CONFIG_FILE.search(path)]
    deciders = _runners(job.recipe.verify or ()) | {path for path in paths if await _has_new_settings(job, path)}
    config = [path for path in paths if path in deciders or _CONFIG_FILE.search(path)]
    edits = await read_edits(job.mirror, job.journal.base, job.journal.head, files, job.log.redactor.redact_bytes)
    written = any(edit.is_written for edit in edits)
    return EditedTests(files, written, [*_deleted(edits)], [*_skipped(edits)], config)


def _deleted(edits: Sequence[Edit]) -> Iterator[str]:
    """A test that turns up in another file has only moved."""
    arrived = Counter(name for edit in edits for _, line in edit.added if (name := _test_name(line)))
    for edit in edits:
        names = Counter(filter(None, map(_test_name, edit.removed)))
        lost, arrived = names - arrived, arrived - names
        if edit.is_deleted and lost == names:
            yield edit.path
        else:
            yield from (f"{edit.path}: {name[:MAX_QUOTED_CHARS]}" for name in lost)


def _skipped(edits: Sequence[Edit]) -> Iterator[str]:
    moved = Counter(line.strip() for edit in edits for line in edit.removed)
    for edit in edits:
        for number, line in edit.added:
            if _SKIP.search(line):
                moved[text := line.strip()] -= 1
                if moved[text] < 0:
                    yield f"{edit.path}:{number}: {text[:MAX_QUOTED_CHARS]}"


def _test_name(line: str) -> str | None:
    match = None if line.lstrip().startswith(("#", "//")) else _TEST_NAME.search(line)
    return match and (match[1] or match[3])


def _runners(commands: Sequence[str]) -> set[str]:
    programs = {posixpath.normpath(program) for command in commands for program in _PROGRAM.findall(command)}
    return {RECIPE_FILE, *programs, *(("GNUmakefile", "makefile", "Makefile") if "make" in programs else ())}


async def _has_new_settings(job: Job, path: str) -> bool:
    if posixpath.basename(path) not in _CHECK_SETTINGS:
        return False
    return await _settings(job, await job.fork(), path) != await _settings(job, job.journal.head, path)


async def _settings(job: Job, commit: str, path: str) -> object:
    files = await read_files(job.mirror, (await job.source(commit)).inventory.files, [path])
    try:
        return _CHECK_SETTINGS[posixpath.basename(path)](files.get(path, b"").decode("utf-8-sig"))
    except (ValueError, AttributeError, RecursionError):
        return None


def _pick(table: Any, keys: Sequence[str]) -> list[object]:
    return [table.get(key) for key in keys]
