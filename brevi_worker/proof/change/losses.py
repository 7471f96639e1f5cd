"""What a change takes away that its old tests may have relied on."""

import difflib
import re

from brevi_worker.proof.change import paths
from brevi_worker.proof.change.files import Files
from brevi_worker.proof.change.trees import Sorting

MAX_COMPARED_LINES = 5000


async def dropped_dependencies(files: Files) -> frozenset[str]:
    """The words that are gone from its manifests; see `package_names`."""
    edited = [path for path in files.changed if paths.lists_dependencies(path)]
    await files.load_changed(edited)
    words = set()
    for path in edited:
        old, new = map(package_names, files.texts(path))
        words |= old - new
    return frozenset(words)


def package_names(text: str) -> set[str]:
    """Each word that could name a package, spelled as it is imported."""
    return set(re.findall(r"[a-z@][\w@/]*(?:\.[a-z][\w/]*)*", text.lower().replace("-", "_")))


def loses_test_data(files: Files, sorting: Sorting) -> bool:
    """Whether cases may have been taken out of a data file. If that is the only edit, though, it is an expectation."""
    data = [path for path in sorting.tests if not paths.is_code(path) and files.changed[path].old]
    if not data:
        return False
    new_blobs = {file.new for file in files.changed.values()}
    if any(files.changed[path].new is None and files.changed[path].old not in new_blobs for path in data):
        return True
    lines = {path: [text.splitlines() for text in files.texts(path)] for path in sorting.tests}
    has_additions = any(not set(new) <= set(old) for old, new in lines.values())
    edited = (lines[path] for path in data if files.changed[path].new and path not in sorting.modules)
    return has_additions and any(_drops_lines(old, new) for old, new in edited)


def _drops_lines(old: list[str], new: list[str]) -> bool:
    """Whether some line, or some item of a list in one, is gone with nothing in its place."""
    if "".join(new).count(",") < "".join(old).count(","):
        return True
    if max(len(old), len(new)) > MAX_COMPARED_LINES:
        return len(new) < len(old)
    return any(kind == "delete" for kind, *_ in difflib.SequenceMatcher(None, old, new).get_opcodes())
