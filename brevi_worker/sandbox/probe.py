"""Can this machine run a sandbox?"""

import sys
import tempfile
from pathlib import Path

import trio

from brevi.protocol.settings.config import SandboxConfig
from brevi.system.home import find_home
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import Egress, SandboxError, SandboxSpec, StartError

PROBE_SECONDS = 20

# A kernel setting, the value that keeps bwrap from running, and the fix.
_BLOCKING_SETTINGS = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor denies it user namespaces, so give it a profile with `brevi doctor --fix`",
    ),
    ("kernel/unprivileged_userns_clone", "0", "run `sudo sysctl kernel.unprivileged_userns_clone=1`"),
    ("user/max_user_namespaces", "0", "run `sudo sysctl user.max_user_namespaces=15000`"),
)
_GENERAL_FIX = "it needs user namespaces, so in a container lift the seccomp, AppArmor and /proc restrictions"


async def sandbox_problem(sandboxes: Sandboxes | None = None, *, sysctl: Path = Path("/proc/sys")) -> str | None:
    """Start a real sandbox. None if that worked, or else one sentence with the fix.

    Pass the worker's `sandboxes` to have its settings checked too.
    """
    if sys.platform != "linux":
        return "Agents run only on Linux, in bubblewrap; run `brevi-worker` on a Linux machine or in a Linux VM."
    sandboxes = sandboxes or Sandboxes(SandboxConfig(), find_home())
    with tempfile.TemporaryDirectory(prefix="brevi-probe-") as workspace, trio.move_on_after(PROBE_SECONDS):
        try:
            done = await sandboxes.capture(SandboxSpec(workspace=Path(workspace), egress=Egress()), ["true"])
        except StartError as error:
            return f"bubblewrap is installed but cannot run ({error.reason}); {_fix(sysctl)}."
        except SandboxError as error:
            return str(error)
        if done.exit_code == 0:
            return None
        return f"`true` exits with code {done.exit_code} in the sandbox; check that /usr/bin is readable."
    return f"bubblewrap did not start within {PROBE_SECONDS} seconds; check for a hung network mount on PATH."


def _fix(sysctl: Path) -> str:
    for setting, blocking, fix in _BLOCKING_SETTINGS:
        path = sysctl / setting
        if path.exists() and path.read_text().strip() == blocking:
            return fix
    return _GENERAL_FIX
