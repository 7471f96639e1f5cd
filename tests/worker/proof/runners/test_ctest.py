import pytest

from brevi.rules.stacks.detection import detect
from tests.repos import git
from tests.worker.proof.runners.rig import run_check

HEAD = "cmake_minimum_required(VERSION 3.19)\nproject(shop NONE)\nenable_testing()\n"
SHOP = {
    "CMakeLists.txt": HEAD
    + """
add_test(NAME adds COMMAND echo "a passing test's print")
add_test(NAME "totals up" COMMAND sh -c "printf 'its own print'; exit 1")
add_test(NAME missing COMMAND nonesuch)
add_test(NAME disabled COMMAND true)
add_test(NAME skips COMMAND sh -c "exit 77")
add_test(NAME hangs COMMAND sleep 1000)
set_tests_properties(disabled PROPERTIES DISABLED ON)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(hangs PROPERTIES TIMEOUT 0.1)
"""
}
OUTCOMES = {
    "adds": "passed",
    "totals up": "failed",
    "missing": "failed",
    "disabled": "skipped",
    "skips": "skipped",
    "hangs": "failed",
}


@pytest.mark.parametrize(
    "command",
    [
        "cmake -B build && cd build && ctest -j3",
        "cmake -B /tmp/build && make -C /tmp/build test",
        "cmake -B /tmp/build && cd /tmp/build && ctest -V --repeat until-pass:2",
        "cmake -B out/debug && make -C out/debug test >log 2>&1",
        "cmake -B build && cd build && ctest | head -n 1000 | tail -n 15",
    ],
)
async def test_every_verdict_is_read_however_ctest_is_started(tmp_path, command):
    checked = await run_check(tmp_path, SHOP, command)
    assert checked.outcomes == OUTCOMES
    assert len(checked.reading.results) == len(OUTCOMES)
    assert not checked.reading.is_cut_short
    failure = checked.by_id["totals up"]
    assert failure.cause == "assertion"
    assert "its own print" in failure.output
    assert "a passing test's print" not in failure.output

    checked = await run_check(tmp_path, {}, "true")
    assert not checked.reading.has_runner


@pytest.mark.parametrize("flags", ["", "--quiet"])
async def test_a_stop_at_the_first_failure_is_cut_short(tmp_path, flags):
    checked = await run_check(tmp_path, SHOP, f"cmake -B build && cd build && ctest --stop-on-failure {flags}")
    assert checked.outcomes == {"adds": "passed", "totals up": "failed"}
    assert checked.reading.is_cut_short


async def test_a_project_with_no_tests_has_a_runner_and_no_results(tmp_path):
    checked = await run_check(tmp_path, {"CMakeLists.txt": HEAD}, "cmake -B build && cd build && ctest")
    assert checked.reading.has_runner
    assert checked.reading.results == []


async def test_the_detected_check_finds_what_a_makefiles_demo_would_miss(tmp_path):
    files = {
        "Makefile": "test:\n\techo a demo\n",
        "CMakeLists.txt": HEAD.replace("NONE", "C") + "add_executable(parse parse.c)\nadd_test(parses parse)\n",
        "parse.c": "#include <assert.h>\nint main(void) { assert(1 == 2); }\n",
    }
    way = detect(files, {name: text.encode() for name, text in files.items()}).projects[0].ways[0]
    checked = await run_check(tmp_path, files, " && ".join([*way.setup, way.tests[0]]))
    assert checked.outcomes == {"parses": "failed"}
    assert checked.by_id["parses"].cause == "assertion"
    git(tmp_path / "tree", "init")
    assert git(tmp_path / "tree", "ls-files", "--others", "--exclude-standard").split() == sorted(files)
