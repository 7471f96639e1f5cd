"""One push, under a lease on the head that we last saw."""

import re

from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Remote
from brevi_worker.git.repository import GitError, complaint

PUSH_SECONDS = 15 * 60

# A repository set to `updateInstead` or `ignore` would let a push change its working tree or current branch.
_LOCAL_RECEIVER = "git -c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack"
# The remote reports these as rejections too, though the next try may work.
_PASSING_TROUBLE = re.compile(r"\block|fail|error|unable|missing|time.?out", re.IGNORECASE)


class PushError(GitError):
    """The push may still have landed: only the remote's refs can say."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause or message


class PushRefusedError(PushError):
    """The remote said no, so trying again will not help."""


class BranchCheckedOutError(PushRefusedError):
    pass


async def push(mirror: Mirror, remote: Remote, commit: str | None, ref: str, *, expected: str | None) -> None:
    """Point `ref` at `commit`, or delete it, if it is still at `expected`. None expects no such ref."""
    options = ["--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--no-signed"]
    options.append(f"--force-with-lease={ref}:{expected or ''}")
    if remote.is_local:
        options.append(f"--receive-pack={_LOCAL_RECEIVER}")
    command = ["push", *options, "--", remote.url, f"{commit or ''}:{ref}"]
    done = await remote.git("--git-dir", mirror.path, *command, seconds=PUSH_SECONDS)
    if done.code == 0:
        return
    verdict = next((line.rpartition("\t")[2] for line in done.text.split("\n") if line.startswith("!")), "")
    cause = f"{verdict}: {complaint(done)}" if verdict else complaint(done)
    message = f"Cannot push to {remote.url} ({cause}); mend that and retry, as the work is kept."
    if "currently checked out" in verdict:
        raise BranchCheckedOutError(message, cause)
    is_refused = verdict.startswith("[remote rejected]") and not _PASSING_TROUBLE.search(verdict)
    raise PushRefusedError(message, cause) if is_refused else PushError(message, cause)
