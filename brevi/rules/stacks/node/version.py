"""Which releases of Node suit a project."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder, Table, string
from brevi.rules.stacks.node.managers import Manager
from brevi.rules.stacks.versions import Version, between, ci_versions, first_number, parse_version, pinned_version

# Before this, the npm that comes with Node lacks flags that set-up uses, and the test reports' hook does not load.
_OLDEST = 16
_NEWEST_ASSUMED = 24  # for a project that names no upper bound
# Tools whose old releases fail on a new Node: the first major without the fault, and the last Node for those before.
_OUTGROWN_TOOLS = {
    "webpack": (5, 16),
    "esm": (4, 20),
    "jest": (27, 20),
    "ava": (4, 20),
    "tap": (16, 20),
    "mocha": (9, 20),
}
_OLDEST_FOR_PNPM = {11: 22, 9: 18}


def node_version(folder: Folder, package: Table, manager: Manager, ci: list[CiJob]) -> str:
    """Development tools need a newer Node than a package's `engines` admits to, so CI's newest releases count most."""
    floor = _floor(manager)
    pinned = pinned_version(folder, "node") or parse_version(string(package, "volta", "node"))
    if pinned:
        return str(max(pinned[0], floor))
    oldest, newest = _engines(string(package, "engines", "node") or string(package, "devEngines", "runtime", "version"))
    tested = [major for (major,) in ci_versions(ci, "node", parts=1)]
    long_term = [major for major in tested if major % 2 == 0] or tested
    written = [text for job in ci for text in job.versions.get("node", [])]
    follows_latest = any(re.match(r"lts|latest|current|node|\*", text) for text in written)
    if long_term:
        oldest = max(oldest, (long_term[-2:][0],))
        newest = newest if follows_latest and long_term[-1] >= 18 else (long_term[-1],)
    oldest = max(oldest, (floor,))
    newest = min(newest or (_NEWEST_ASSUMED,), _newest_for_tools(package))
    if manager.name == "pnpm" and () < first_number(manager.version) < (7,):
        newest = min(newest, (18,))  # on a later Node, it can download nothing
    return between(oldest, newest)


def _newest_for_tools(package: Table) -> Version:
    limits = [
        node
        for name, (mended_in, node) in _OUTGROWN_TOOLS.items()
        if () < first_number(string(package, "devDependencies", name))[:1] < (mended_in,)
    ]
    return (min(limits, default=999),)


def _floor(manager: Manager) -> int:
    major = (first_number(manager.version) or (0,))[0]
    if manager.name == "pnpm":
        return next((node for pnpm, node in _OLDEST_FOR_PNPM.items() if major >= pnpm), _OLDEST)
    return 18 if manager.name == "yarn" and major >= 4 else _OLDEST


def _engines(written: str) -> tuple[Version, Version]:
    """The oldest release and the newest major of an npm range. Of several choices, the last is the newest."""
    choice = written[:200].rpartition("||")[2].strip()
    if below := re.search(r"<(=?) *v?(\d{1,3})([\d.]*)", choice):
        includes_major = below[1] or below[3].strip(".0")
        oldest = () if choice.startswith("<") else first_number(choice)
        return oldest, (int(below[2]) - (not includes_major),)
    oldest = first_number(choice)
    if " - " in choice:
        return oldest, first_number(choice.partition(" - ")[2])[:1]
    while len(oldest) > 1 and oldest[-1] == 0:
        oldest = oldest[:-1]
    return oldest, () if choice.startswith(">") else oldest[:1]
