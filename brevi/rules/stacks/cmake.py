"""C and C++ projects that CMake builds and CTest tests."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.make import C_SUFFIXES, make_tests
from brevi.rules.stacks.shell import unique
from brevi.rules.stacks.stack import FolderPlan
from brevi.rules.stacks.versions import dotted, first_number

_BUILD = "cmake-build-brevi"
_LISTS = "CMakeLists.txt"

_HAS_TESTS = re.compile(
    r"^[ \t]*(?:enable_testing|add_test|\w+_discover_tests|include[ \t]*\([ \t]*CTest)\b", re.IGNORECASE | re.MULTILINE
)
_OPTION = re.compile(r"^[ \t]*\w{0,40}option[ \t]*\(\s{0,40}(\w+)", re.IGNORECASE | re.MULTILINE)
_CONDITION = re.compile(r"^[ \t]*if[ \t]*\([ \t]*(\w{0,40}BUILD_TEST\w*)[ \t]*\)", re.IGNORECASE | re.MULTILINE)
_PROJECT = re.compile(r"^[ \t]*project[ \t]*\(\s{0,40}([\w-]{1,40})", re.IGNORECASE | re.MULTILINE)
_TEST_OPTION = re.compile(
    r"(?:\w+_)?(?:BUILD|ENABLE|WITH)_?(?:UNIT_?)?TEST(?:S|ING)?|(?:[A-Z0-9]+_)?(?:UNIT_?)?TEST(?:S|ING)?", re.I
)
_OFF_SWITCH = re.compile(r"(?:^|_)(?:NO|DISABLE|SKIP|WITHOUT|FUZZ|CUDA|PERF)_", re.IGNORECASE)
_UNWANTED_OPTION = re.compile(r"BUILD_BENCH|WERROR|WARNINGS?_AS_ERRORS?", re.IGNORECASE)
_MINIMUM = re.compile(r"cmake_minimum_required[ \t]*\(\s{0,40}VERSION\s{1,40}([\d.]+)", re.IGNORECASE)


class CMake:
    """The stack of projects that CMake builds and CTest runs."""

    name = "cmake"
    manifests = r"CMakeLists\.txt"
    dependency_files = manifests
    other_files = r"(?:tests?|unittests?|testing|src)/CMakeLists\.txt|cmake/[^/]*(?i:option|test)[^/]*\.cmake"
    test_samples = ""
    suffixes: tuple[str, ...] = C_SUFFIXES
    is_fallback = True

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        inner = [name for name in folder.below() if re.fullmatch(self.other_files, name)]
        text = "\n".join(folder.text(name) for name in [_LISTS, *inner])
        if not _HAS_TESTS.search(text):
            return None
        required = _MINIMUM.search(text)
        minimum = first_number(required[1])[:2] if required else ()
        configure = " ".join([f"cmake -S {_source_folder(folder)} -B {_BUILD}", *_options(text, ci, folder)])
        if required and minimum < (3, 5):
            configure += " -DCMAKE_POLICY_VERSION_MINIMUM=3.5"  # without which CMake 4 refuses the project
        # Set-up may download what the project fetches. The check configures again, to find sources added since.
        fetches = re.search(r"FetchContent|CPMAddPackage|ExternalProject", text)
        setup = [f"mkdir -p {_BUILD} && echo '*' >{_BUILD}/.gitignore", *([configure] if fetches else [])]
        build = f'{configure} && cmake --build {_BUILD} --parallel "$(nproc)"'
        tests = [f"{build} && cd {_BUILD} && ctest --no-tests=error"]
        if re.search(r"add_custom_target[ \t]*\([ \t]*check\b", text, re.IGNORECASE):
            tests.append(f"{build} --target check")  # which builds the tests that `all` leaves out
        # For a project that makes every warning an error, built by a compiler that is newer than it is.
        tests.append(tests[0].replace(configure, f"{configure} -DCMAKE_C_FLAGS=-w -DCMAKE_CXX_FLAGS=-w"))
        # Beside CMake's tests, a Makefile's `test` often only builds a demo, so it comes last.
        way = Way(setup, tests + make_tests(folder), source=folder.full(_LISTS))
        version = f">={dotted(max(minimum, (3, 17)))}"
        return FolderPlan([way], {"cmake": version, "make": "", "cc": ""}, members=["*"])


def _source_folder(folder: Folder) -> str:
    """Some projects keep their tests as a project of their own, which the top never mentions."""
    for name in ("test", "tests"):
        if _PROJECT.search(folder.text(f"{name}/{_LISTS}")) and "test" not in folder.text(_LISTS).lower():
            return name
    return "."


def _options(text: str, ci: list[CiJob], folder: Folder) -> list[str]:
    """Turns the tests on and the benchmarks off. A newer compiler finds new warnings, so those are not errors."""
    names = _OPTION.findall(text) + _CONDITION.findall(text)
    project = _PROJECT.search(text)
    own = re.compile(rf"{project[1].replace('-', '_?') if project else ''}_TEST(?:S|ING)?", re.IGNORECASE)
    words = [word for job in ci for command in job.commands_in(folder) for word in command.words]
    names += [match[1] for word in words if (match := re.fullmatch(r"-D(\w+)(?::BOOL)?=(?i:on|1|true)", word))]
    names = [name for name in unique(names) if len(name) < 80 and not _OFF_SWITCH.search(name)]
    tests = [f"-D{name}=ON" for name in names if _TEST_OPTION.fullmatch(name) or own.fullmatch(name)]
    return tests + [f"-D{name}=OFF" for name in names if _UNWANTED_OPTION.search(name)]
