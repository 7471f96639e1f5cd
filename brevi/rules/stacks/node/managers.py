"""npm, pnpm, Yarn and Bun: which one a project uses, and how it installs without discarding `node_modules`."""

import re
from dataclasses import dataclass

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder, Table, string, table
from brevi.rules.stacks.versions import ci_versions, dotted, first_number, pinned_version

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_PNPM_BY_LOCK_VERSION = {(9,): ">=9,<11", (6,): "8", (5, 4): "7", (): "6"}
_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall", "prepublish", "prepare"}
# For peer ranges that old npm never checked, and for install scripts that download what is no longer there.
LENIENT = "--legacy-peer-deps --ignore-scripts"


@dataclass(frozen=True)
class Manager:
    """A Node project's package manager, and its ways to install."""

    name: str
    version: str
    lock: str  # empty if there is none
    installs: list[str]  # the strictest first
    launcher: str  # runs an installed package's program


NPM = Manager("npm", "", "", ["npm install --no-package-lock"], "npx --no-install")


def choose_manager(folder: Folder, package: Table, ci: list[CiJob]) -> Manager:
    declared, _, exact = string(package, "packageManager").partition("@")
    locks = [name for name in _LOCKS if folder.has(name)]
    in_ci = {command.program for job in ci for command in job.commands_in(folder)}
    locks.sort(key=lambda name: (_LOCKS[name] != declared, _LOCKS[name] not in in_ci))
    lock = locks[0] if locks else ""
    name = _LOCKS.get(lock, "npm")
    if not lock and (folder.has("pnpm-workspace.yaml") or declared == "pnpm"):
        name = "pnpm"
    version = dotted(first_number(exact)) if declared == name else ""
    version = version or dotted(first_number(string(package, "volta", name)) or pinned_version(folder, name))
    if name == "pnpm":
        return _pnpm(folder, lock, version, ci)
    if name == "yarn":
        return _yarn(folder, version)
    if name == "bun":
        return Manager("bun", version, lock, ["bun install --frozen-lockfile", "bun install --no-save"], "bun run")
    if not lock:
        return NPM
    return Manager("npm", "", lock, _locked_npm_installs(folder, package, lock), NPM.launcher)


def _locked_npm_installs(folder: Folder, package: Table, lock: str) -> list[str]:
    """`npm install --no-save` follows the lock file as `npm ci` does, and keeps what is installed."""
    installs = ["npm install --no-save", f"npm install --no-save {LENIENT}"]
    is_old = not re.search(r'"lockfileVersion": *[2-9]', folder.text(lock))
    if is_old and not _INSTALL_SCRIPTS & table(package, "scripts").keys():
        # npm asks the registry about every package in a first-generation lock file, each time.
        stamp = "node_modules/.brevi-installed"
        state = f"cksum package.json {lock}"
        return [
            f"{state} | cmp -s - {stamp} || {{ {one} && mkdir -p node_modules && {state} >{stamp}; }}"
            for one in installs
        ]
    return installs


def _pnpm(folder: Folder, lock: str, version: str, ci: list[CiJob]) -> Manager:
    if not version and lock:
        lock_version = first_number(folder.text(lock)[:100])
        version = next(pnpm for since, pnpm in _PNPM_BY_LOCK_VERSION.items() if lock_version >= since)
        if lock_version >= (9,) and (in_ci := ci_versions(ci, "pnpm", parts=1)) and in_ci[-1] >= (9,):
            version = dotted(in_ci[-1])
    strict = "pnpm install --frozen-lockfile" if lock else "pnpm install --no-lockfile"
    installs = [strict, f"{strict} --ignore-scripts", "pnpm install --no-lockfile --ignore-scripts"]
    return Manager("pnpm", version, lock, installs, "pnpm exec")


def _yarn(folder: Folder, version: str) -> Manager:
    if "__metadata:" in folder.text("yarn.lock"):
        # Any Yarn hands over to the release that the repository carries.
        version = "" if "yarnPath" in folder.text(".yarnrc.yml") else version or ">=2"
        installs = ["yarn install --immutable", "yarn install --immutable --mode=skip-build"]
        return Manager("yarn", version, "yarn.lock", installs, "yarn run")
    installs = [
        "yarn install --frozen-lockfile --ignore-engines",
        "yarn install --pure-lockfile --ignore-engines --ignore-scripts",
    ]
    return Manager("yarn", version or "1", "yarn.lock", installs, NPM.launcher)
