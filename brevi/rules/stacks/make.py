"""Projects that only a Makefile describes, or Autotools, which writes one."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.makefile import MAKEFILES, Makefile
from brevi.rules.stacks.shell import is_harmful
from brevi.rules.stacks.stack import Plan

_C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_TOOLS_BY_PROGRAM = {"python": "python", "python3": "python", "node": "node", "cmake": "cmake", "ruby": "ruby"}


class Make:
    name = "make"
    manifests = "|".join([*MAKEFILES, r"configure(?:\.ac)?"])
    dependency_files = r"configure\.ac"
    other_files = rf"(?:tests?/)?(?:{'|'.join(MAKEFILES)})|Makefile\.am"
    is_fallback = True

    def plan(self, folder: Folder, ci: list[CiJob]) -> Plan | None:
        tests = make_tests(folder)
        if not tests:
            return None
        makefile = Makefile(folder)
        programs = sorted({command.program for command in makefile.test_commands()} & _TOOLS_BY_PROGRAM.keys())
        tools = {"make": ""} | {_TOOLS_BY_PROGRAM[program]: "" for program in programs}
        if any(path.endswith(_C_SUFFIXES) for path in folder.below()):
            tools["cc"] = ""
        source = folder.full(makefile.name or folder.first("configure.ac", "configure") or "")
        return Plan([Way([], tests, source=source)], tools)


def make_tests(folder: Folder) -> list[str]:
    """Candidates for the check, the best first."""
    makefile = Makefile(folder)
    if not makefile.name and folder.has("configure"):
        return [f"sh ./configure && make && make {target}" for target in ("check", "test")]
    if not makefile.name and re.search(r"TESTS|check_|SUBDIRS", folder.text("Makefile.am")):
        return ["autoreconf --install && ./configure && make && make check"]
    targets = makefile.test_targets()[:2]
    tests = [f"make {target}" for target in targets]
    if targets and (build := makefile.commands("all")) and not any(map(is_harmful, build)):
        tests.append(f"make all && make {targets[0]}")  # for a target that does not name what it needs
    for name in ("test", "tests"):
        tests += [f"make -C {name} {target}" for target in Makefile(folder.child(name)).test_targets()[:1]]
    return tests
