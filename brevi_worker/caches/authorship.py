"""Whether a run's base is itself an agent's work, as when it is stacked, or starts on a `brevi/` branch."""

import re

from brevi.protocol.settings.commits import DEFAULT_BRANCH_PREFIX
from brevi_worker.git.remote import LIST_SECONDS, Remote
from brevi_worker.workspace.job import Job

_BEFORE_BRANCH = re.compile(r"^refs/(heads|remotes/[^/]+)/")


async def is_base_an_agents_work(job: Job) -> bool:
    """A person who has put the commit on a branch of their own has made it theirs."""
    prefixes = (DEFAULT_BRANCH_PREFIX, job.dispatch.commits.branch_prefix)
    if job.journal.start.parent_branch or (job.journal.start.base_branch or "").startswith(prefixes):
        return True
    if job.dispatch.base_commit is None or job.checkout is None:
        return False
    # The base is the operator's HEAD, and only their checkout knows which branches hold it.
    listing = ["for-each-ref", "--format=%(refname)", "--contains", job.journal.base, "refs/heads", "refs/remotes"]
    done = await Remote(str(job.checkout)).git("-C", job.checkout, *listing, seconds=LIST_SECONDS)
    return all(_BEFORE_BRANCH.sub("", ref).startswith(prefixes) for ref in done.text.splitlines())
