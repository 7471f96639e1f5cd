"""Ways to leave a workspace behind, which the first release's rig can play as well as today's.

`first_release/` has the journal.json that commit e408399 wrote in each of them.
"""

import trio

from brevi.protocol.work.follow_ups import FollowUp
from tests.repos import push_commit
from tests.worker.phases.rig import BRANCH, Rig, recipe

CHECK = "test ! -f bad || { echo remove-the-bad-file; exit 1; }"
# Its folder is relative, so that the digest of the assignment does not depend on where a test runs.
FOLLOW_UP = {
    "attempt": 2,
    "kind": "follow-up",
    "follow_up": FollowUp(head_remote="./remote.git", head_branch=BRANCH, base_branch="main", feedback="Add a file."),
}


async def fix_round(folder):
    """The first commit is pushed and red, and the run is cut off as the agent is asked to mend it."""
    rig = Rig(folder, recipe(verify=CHECK))
    with trio.CancelScope() as scope:
        at = {"verify": lambda: rig.host.at.update(implement=scope.cancel)}
        await rig.run("touch work bad; echo 'Do it well' > /out/summary.md", at=at)
    return rig


async def unpushed(folder):
    """The agent failed, and its work is only in the workspace and its bundle."""
    rig = Rig(folder, recipe(verify=CHECK))
    await rig.run("echo half > work; exit 1")
    return rig


async def conflict(folder):
    """A follow-up is cut off as the agent is asked to resolve a conflict with the base."""
    rig = Rig(folder, recipe(verify=CHECK))
    await rig.complete("echo ours > a.txt")
    push_commit(rig.clone, "main", {"a.txt": "base\n"})
    await rig.interrupt("true", "implement", **FOLLOW_UP)
    return rig
