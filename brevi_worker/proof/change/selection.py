"""Which test files the two mixed trials have to run. None stands for all of them."""

import re

from brevi_worker.proof.change import paths
from brevi_worker.proof.change.files import Files
from brevi_worker.proof.change.trees import Sorting

MAX_SELECTED_FILES = 200  # their names go in a variable

# Ways for one test file to change what the tests in another see, as many runners keep them all in one process.
_SIDE_EFFECT = re.compile(
    r"^\s*(?!self\.|this\.|cls\.)[\w\])]+(\.\w+)+(\[.{0,200}\])?\s*[+|]?=(?!=)"
    r"|(?<!monkeypatch\.)\bsetattr\b|__dict__|\b(vars|exec|eval|reload|globals)\(|\bsys\.(modules|path|meta_path)"
    r"|\.start\(\)|__enter__|\bObject\.(assign|defineProperty)|\brequire\.cache|\bprocess\.(exit|on)|\b(_?exit|atexit)\b"
    r"|\bpytest_\w+|\bload_tests\b|\bfunc (TestMain|init)\(|\.only\b|\b(writeFile\w*|write_text|write_bytes)\("
    r"|^(before|after)(Each)?\(|^(?!import\b|from\b|describe\b|test\b|it\b|suite\b|tap\b|t\.)[\w.]+\("
)


def files_without_change(files: Files, sorting: Sorting) -> list[str] | None:
    """The change's own test files. An edited helper or data file, though, may serve any test."""
    written = [path for path in sorting.tests if files.changed[path].new]
    modules = [path for path in written if path in sorting.modules]
    has_edited_support = any(files.changed[path].old for path in set(written) - set(modules))
    if has_edited_support or sorting.with_inline_tests or not 0 < len(modules) <= MAX_SELECTED_FILES:
        return None
    return modules


async def files_that_can_differ(files: Files, sorting: Sorting) -> list[str] | None:
    """The base's test files whose results may depend on whether the tests are the base's or the change's."""
    if sorting.machinery or sorting.programs or sorting.with_inline_tests or len(sorting.tests) > MAX_SELECTED_FILES:
        return None
    edited = [path for path in sorting.tests if files.changed[path].old]
    for path in sorting.tests:
        is_new_data = path not in edited and not paths.is_code(path)
        if not is_new_data and (path not in sorting.modules or _may_act_on_others(files, path)):
            return None
    if await _is_imported(files, edited):
        return None
    # The files of one Go package are compiled together, so a new one can change the meaning of the others.
    return edited + [path for path in sorting.tests if path.endswith(".go") and path not in edited]


def _may_act_on_others(files: Files, path: str) -> bool:
    old, new = files.texts(path)
    added = set(new.splitlines()) - set(old.splitlines())
    return not files.is_loaded(path) or any(_SIDE_EFFECT.search(line[:500]) for line in added)


async def _is_imported(files: Files, modules: list[str]) -> bool:
    """Whether some file may take a class or a helper from one of these."""
    if not modules:
        return False
    names = "|".join(re.sub(r"\W", ".", paths.stem(path)) for path in modules)
    pattern = rf"(import|require|from).*[ ./'\"]({names})([ .,'\"]|$)"
    return (await files.repo.git("grep", "--quiet", "-I", "-E", pattern, files.base, ok=(0, 1))).code == 0
