"""Choosing the commits to replay."""

import re
from dataclasses import dataclass
from pathlib import Path

from brevi.integrations.checkout import git
from brevi.protocol.errors import InvalidError
from brevi_worker.proof.change import paths

# For each fix that is wanted, this many commits are read. Further back, today's tools seldom suit the code.
COMMITS_PER_FIX = 50
LEAST_COMMITS = 300

_SAYS_FIX = re.compile(r"\b(fix(e[sd]|ing)?|bug(fix)?|hotfix|regression|crash(es)?|resolves?|closes?)\b", re.I)
_CLOSES_AN_ISSUE = re.compile(r"\b(fix(e[sd])?|resolve[sd]?|close[sd]?):? +(\S*#\d|https?://|[A-Z]+-\d)", re.I)
_IS_CHORE = re.compile(r"\b(typos?|spelling|lint(er|ing)?|formatting|whitespace|revert|bump|release)\b", re.I)
_NOT_THE_PRODUCT = re.compile(r"(^|/)(docs?|examples?|benchmarks?|\.github)/|(^|/)(setup|noxfile)\.py$")


@dataclass(frozen=True)
class Fix:
    """A commit of the repository's history that may be replayed."""

    commit: str
    parent: str
    message: str
    files: list[str]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip() or "(no message)"

    @property
    def changes_tests(self) -> bool:
        return any(map(paths.is_test_file, self.files))

    @property
    def changes_code(self) -> bool:
        return any(map(_is_product_code, self.files))

    @property
    def says_that_it_fixes(self) -> bool:
        """Whether its message calls it a fix. A body may mention fixes in passing, so there it must close an issue."""
        says_so = _SAYS_FIX.search(self.subject) or _CLOSES_AN_ISSUE.search(self.message)
        return bool(says_so) and not _IS_CHORE.search(self.subject)


def find_fixes(top: Path, head: str, wanted: int) -> list[Fix]:
    """The `wanted` commits to replay, newest first. Those that do not call themselves fixes only make up the number."""
    commits = _read_commits(top, head, max(LEAST_COMMITS, wanted * COMMITS_PER_FIX))
    keeps_test_files = _keeps_test_files(top, head)
    usable = [fix for fix in commits if fix.changes_code and (fix.changes_tests or not keeps_test_files)]
    if not usable:
        what = "both code and tests" if keeps_test_files else "code"
        is_shallow = git(top, "rev-parse", "--is-shallow-repository").stdout.strip() == "true"
        advice = "this clone is shallow, so run `git fetch --unshallow`" if is_shallow else "try `brevi check` instead"
        raise InvalidError(f"No recent commit of {top} changes {what}, so there is no fix to replay; {advice}.")
    best_first = sorted(usable, key=lambda fix: not fix.says_that_it_fixes)
    chosen = {fix.commit for fix in best_first[:wanted]}
    return [fix for fix in usable if fix.commit in chosen]


def _read_commits(top: Path, head: str, most: int) -> list[Fix]:
    """The newest commits with exactly one parent.

    git lists each as an empty field, its ids, its message and its files.
    """
    listing = git(
        top,
        *("-c", "log.showSignature=false", "-c", "diff.relative=false"),
        *("log", "-z", "--min-parents=1", "--max-parents=1", f"--max-count={most}", "--encoding=UTF-8"),
        *("--name-only", "--no-renames", "--format=%x00%H %P%x00 %B", head, "--"),
        GIT_NO_REPLACE_OBJECTS="1",
    )
    if listing.returncode:
        reason = listing.stderr.strip().partition("\n")[0]
        raise InvalidError(f"git cannot read the history of {top} ({reason}); mend it until `git log` works there.")
    commits = []
    for record in filter(None, listing.stdout.strip("\0").split("\0\0")):
        ids, message, *files = record.split("\0")
        commit, parent = ids.split()
        readable = message.encode(errors="surrogateescape").decode(errors="replace")
        commits.append(Fix(commit, parent, readable.strip(), [name.removeprefix("\n") for name in files]))
    return commits


def _keeps_test_files(top: Path, head: str) -> bool:
    """Whether the repository has files of tests. Rust's tests, for one, are often inside the source files."""
    names = git(top, "ls-tree", "-r", "-z", "--name-only", head).stdout.split("\0")
    return any(paths.is_test_file(name) and paths.is_code(name) for name in names)


def _is_product_code(path: str) -> bool:
    is_other = paths.is_test_file(path) or paths.is_settings(path) or _NOT_THE_PRODUCT.search(path)
    return paths.is_code(path) and not is_other
