"""Ignored files that the change seems to need.

Nearly every new ignored file is a build's or a test's. One counts only if a line that the change adds names it.
"""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePath

from brevi_worker.git.recorder import products
from brevi_worker.git.recorder.baseline import Baseline
from brevi_worker.git.recorder.files import read_start
from brevi_worker.git.recorder.git import SCRATCH, run_git, split_fields
from brevi_worker.git.recorder.new_files import walk_files
from brevi_worker.git.recorder.untracked import Untracked, folders_above

MAX_FILES_IN_FOLDER = 20  # a tool filled an ignored folder that has more
MAX_DIFF_BYTES = 2 * 2**20

REASON = "the change names it, but git ignores it, so it needs `git add --force`"

# These are imported without their suffix.
_MODULE_SUFFIXES = (".py", ".js", ".jsx", ".mjs", ".ts", ".tsx", ".rb", ".rs", ".java", ".kt")
_IMPORT = re.compile(r"\b(?:import|from|require|require_relative|mod|use)\b")


def find_needed_files(untracked: Untracked, baseline: Baseline, *, index: Path, start: str, tree: str) -> list[str]:
    """The ignored files that the change seems to refer to. `index` and `tree` hold the change."""
    candidates = [path for path in _ignored_files(untracked, index) if _may_be_handwritten(path, untracked, baseline)]
    if not candidates:
        return []
    lines = _added_lines(start, tree)
    file_names = {word.rstrip(".") for line in lines for word in re.findall(r"[\w.-]+", line)}
    imported = {word for line in lines if _IMPORT.search(line) for word in re.findall(r"[\w-]+", line)}
    # A compiled `a.js` beside `a.ts` is not what `import "./a"` is missing.
    imported -= {_stem(path) for path in split_fields(run_git("ls-files", "-z", index=index).stdout)}
    named = (
        path
        for path in candidates
        if PurePath(path).name in file_names or (path.endswith(_MODULE_SUFFIXES) and _stem(path) in imported)
    )
    return [path for path in named if not products.looks_generated(path) or path.endswith(".log")]


def _ignored_files(untracked: Untracked, index: Path) -> Iterator[str]:
    done = run_git("ls-files", "-z", "--others", "--ignored", "--directory", *untracked.ignore_options, index=index)
    for path in split_fields(done.stdout):
        folder = path.removesuffix("/")
        if folder == path:
            yield path
        elif not products.is_named_for_dependencies(folder):
            files = list(islice(walk_files(folder), MAX_FILES_IN_FOLDER + 1))
            yield from files if len(files) <= MAX_FILES_IN_FOLDER else ()


def _may_be_handwritten(path: str, untracked: Untracked, baseline: Baseline) -> bool:
    names = path.split("/")
    if names[-1].startswith(".env") or any(map(products.is_cache, names)) or not Path(path).is_file():
        return False
    # `build/` at the top is a build's. Further down it may be a package that a careless rule catches.
    if any(products.is_build_folder(folder) and _is_beside_a_manifest(folder) for folder in folders_above(path)):
        return False
    return not baseline.is_untouched_since(path) and untracked.dependency_holding(path) is None


def _is_beside_a_manifest(folder: str) -> bool:
    manifests = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "pom.xml", "CMakeLists.txt", "Makefile")
    return "/" not in folder or any(Path(folder).with_name(name).exists() for name in manifests)


def _added_lines(start: str, tree: str) -> list[str]:
    """The lines that the change adds, except in lists of what to ignore and in documents, which name build output as
    readily as sources.
    """
    diff = SCRATCH / "diff"
    passed_over = (":!*ignore", ":!*.md", ":!*.rst")
    run_git("diff-tree", "-r", "-p", "--unified=0", f"--output={diff}", start, tree, "--", *passed_over)
    lines = read_start(diff, MAX_DIFF_BYTES).decode(errors="replace").split("\n")
    return [line[1:] for line in lines if line.startswith("+") and not line.startswith("+++ ")]


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]
