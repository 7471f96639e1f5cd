"""Projects with a package.json. A workspace is one project."""

import re
import shlex
from dataclasses import replace
from fnmatch import fnmatchcase

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder, Table, strings
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.makefile import Makefile
from brevi.rules.stacks.node.checks import TEST_SAMPLES, Checks, imported_by_tests
from brevi.rules.stacks.node.lean import lean_install
from brevi.rules.stacks.node.managers import NPM, Manager, choose_manager
from brevi.rules.stacks.node.runners import RUNNER_SETTINGS
from brevi.rules.stacks.node.scripts import Scripts
from brevi.rules.stacks.node.version import node_version
from brevi.rules.stacks.shell import unique
from brevi.rules.stacks.stack import FolderPlan
from brevi.rules.stacks.yaml_files import parse_yaml

_NEIGHBOUR = re.compile(r'"(?:file:|link:|portal:)?(\.\./[^"*\n]*)')
_MAX_MEMBERS = 100
_TEST_EVERY_MEMBER = {
    "npm": "npm run test --workspaces --if-present",
    "pnpm": "pnpm --recursive --no-bail run test",
    "yarn": "yarn workspaces foreach --all run test",
    "bun": "bun run --filter '*' test",
}


class Node:
    """The stack of JavaScript and TypeScript packages."""

    name = "node"
    manifests = r"package\.json"
    dependency_files = (
        r"package(?:-lock)?\.json|npm-shrinkwrap\.json|pnpm-(?:lock|workspace)\.yaml|yarn\.lock|bun\.lockb?"
        r"|\.npmrc|\.yarnrc(?:\.yml)?|patches/[^/]*\.patch"
    )
    other_files = rf"{RUNNER_SETTINGS}|tsconfig\.json"
    test_samples = TEST_SAMPLES
    suffixes: tuple[str, ...] = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".vue")
    is_fallback = False

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        if not folder.has("package.json"):
            return None
        package = folder.json("package.json")
        manager = choose_manager(folder, package, ci)
        members = _member_patterns(folder, package)
        ways = _ways(folder, package, manager, members, ci)
        if manager.name == "npm" or not members:
            [loose] = _ways(folder, package, NPM, members, ci)
            ways.append(replace(loose, setup=[lean_install(folder, imported_by_tests(folder))], lints=[]))
        tools = {"node": node_version(folder, package, manager, ci)}
        if manager.name != "npm":
            tools[manager.name] = manager.version
        scripts = Scripts(folder)
        programs = {step.command.program for name in ("test", "build") for step in scripts.steps(name)}
        programs |= {command.partition(" ")[0] for command in ways[0].tests}
        tools |= {name: "" for name in ("pnpm", "yarn", "bun", "make") if name in programs and name not in tools}
        if folder.has("binding.gyp"):
            tools |= {"cc": "", "make": "", "python": ""}
        uses = _NEIGHBOUR.findall(folder.text("package.json") + folder.text("tsconfig.json"))
        return FolderPlan(ways, tools, members=members, uses=uses, is_locked=bool(manager.lock))


def _ways(folder: Folder, package: Table, manager: Manager, members: list[str], ci: list[CiJob]) -> list[Way]:
    checks = Checks(folder, package, manager, ci)
    tests = checks.tests()
    scripts = {member.path: Scripts(member) for member in _members(folder, members)}
    tested = [path for path in scripts if "test" in scripts[path].bodies]
    if not all(scripts[path].is_safe("test") for path in tested):
        # A script that hands over to the members would run the harmful one too.
        hands_over = any(_hands_over(step.command.words) for step in Scripts(folder).steps("test"))
        tests = ([] if hands_over else tests) + _each_member(folder, tested, manager, ci)
    elif tested:
        is_classic_yarn = manager.name == "yarn" and manager.launcher == NPM.launcher
        tests += checks.with_build([_TEST_EVERY_MEMBER["npm" if is_classic_yarn else manager.name]])
    if not tests and (script := folder.first("test.js", "test/index.js")):
        tests = [f"node {script}"]
    tests = tests or [
        f"make {target}" for target in Makefile(folder).test_targets()[:1] if not _has_another_language(folder)
    ]
    lints = checks.lints() if all(_has_safe_lints(one) for one in scripts.values()) else []
    source = folder.full(manager.lock or "package.json")
    return [Way([install], tests, lints, source) for install in unique(manager.installs)]


def _each_member(folder: Folder, paths: list[str], manager: Manager, ci: list[CiJob]) -> list[str]:
    """One check that runs each member's own runner, and goes on after a failure."""
    runs = []
    for path in paths:
        member = folder.top.child(path)
        place = shlex.quote(f"./{path.removeprefix(folder.full(''))}")
        tests = Checks(member, member.json("package.json"), manager, ci).tests()
        runs += [f"(cd {place} && {test}) || failed=1" for test in tests[:1]]
    return ["{ " + "; ".join(["failed=0", *runs, "exit $failed"]) + "; }"] if runs else []


def _has_another_language(folder: Folder) -> bool:
    return bool(folder.first("pyproject.toml", "setup.py", "go.mod", "Cargo.toml"))


def _hands_over(words: list[str]) -> bool:
    return any(re.fullmatch(r"turbo|lerna|nx|-r|--recursive|--filter.*|-ws|(?:--)?workspaces?", word) for word in words)


def _has_safe_lints(scripts: Scripts) -> bool:
    return all(scripts.is_safe(name) for name in ("lint", "typecheck") if name in scripts.bodies)


def _member_patterns(folder: Folder, package: Table) -> list[str]:
    patterns = strings(package, "workspaces") + strings(package, "workspaces", "packages")
    patterns += strings(parse_yaml(folder.text("pnpm-workspace.yaml")), "packages")
    patterns = [pattern[:200].removeprefix("./").rstrip("/") for pattern in patterns[:_MAX_MEMBERS]]
    return [pattern for pattern in patterns if pattern not in ("", ".") and not pattern.startswith("!")]


def _members(folder: Folder, patterns: list[str]) -> list[Folder]:
    places = [path.removesuffix("/package.json") for path in folder.below() if path.endswith("/package.json")]
    matching = [place for place in places if any(fnmatchcase(place, pattern) for pattern in patterns)]
    return [folder.child(place) for place in matching[:_MAX_MEMBERS]]
