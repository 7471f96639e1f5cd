"""Projects that only a Makefile describes, or Autotools, which writes one."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.makefile import MAKEFILES, Makefile
from brevi.rules.stacks.stack import FolderPlan

C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp")

_TOOLS_BY_PROGRAM = {"python": "python", "python3": "python", "node": "node", "cmake": "cmake", "ruby": "ruby"}


class Make:
    """The stack of projects with a Makefile, or with an Autotools script that writes one."""

    name = "make"
    manifests = "|".join([*MAKEFILES, r"configure(?:\.ac)?"])
    dependency_files = r"configure\.ac"
    other_files = rf"(?:tests?/)?(?:{'|'.join(MAKEFILES)})|Makefile\.am"
    test_samples = ""
    suffixes: tuple[str, ...] = C_SUFFIXES
    is_fallback = True

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        tests = make_tests(folder)
        if not tests:
            return None
        makefile = Makefile(folder)
        programs = sorted({command.program for command in makefile.test_commands()} & _TOOLS_BY_PROGRAM.keys())
        tools = {"make": ""} | {_TOOLS_BY_PROGRAM[program]: "" for program in programs}
        if folder.count(C_SUFFIXES):
            tools["cc"] = ""
        if tests[0].startswith("autoreconf"):
            tools["autotools"] = ""
        source = folder.full(makefile.name or folder.first("configure.ac", "configure") or "")
        return FolderPlan([Way([], tests, source=source)], tools)


def make_tests(folder: Folder) -> list[str]:
    """Candidates for the check, the best first."""
    makefile = Makefile(folder)
    if not makefile.name and folder.has("configure"):
        return [f"sh ./configure && make && make {target}" for target in ("check", "test")]
    if not makefile.name and re.search(r"TESTS|check_|SUBDIRS", folder.text("Makefile.am")):
        return ["autoreconf --install && ./configure && make && make check"]
    targets = makefile.test_targets()[:2]
    tests = [_run(makefile, target) for target in targets]
    if targets and makefile.has_target("all") and makefile.is_safe(makefile.commands("all")):
        tests.append(f"make all && {tests[0]}")  # for a target that does not name what it needs
    for name in ("test", "tests"):
        inner = Makefile(folder.child(name))
        tests += [f"cd {name} && {_run(inner, target)}" for target in inner.test_targets()[:1]]
    return tests


def _run(makefile: Makefile, target: str) -> str:
    """A target that only compiles the tests would pass whatever they found, so what it builds is run as well."""
    program = makefile.program_left_unrun(target)
    return f"make {target} && ./{program}" if program else f"make {target}"
