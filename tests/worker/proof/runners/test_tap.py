import pytest

from tests.worker.proof.runners.rig import run_check


async def printing(folder, text):
    return await run_check(folder, {"printed": text}, "cat printed")


TAPE = """\
TAP version 13
# adds
ok 1 should be strictly equal
not ok 2 should be strictly equal
  ---
    operator: equal
    expected: 2
    actual: |-
      ok 3 not a test
  ...
ok 3 later # SKIP
# subtracts
a line that the test printed
ok 4 should be strictly equal

1..4
# tests 4
"""

NODE_TAP = """\
TAP version 14
1..2
Error: Cannot find module './tax'
# Subtest: test/tax.js
    1..0 # no tests found
not ok 1 - test/tax.js # time=461.978ms
  ---
  exitCode: 1
  ...

# Subtest: test/cart.js
    # Subtest: adds
        ok 1 - item \\#1
        not ok 2 - rounds # TODO later
        1..2
    ok 1 - adds # time=30.493ms
    # Subtest: throws
        not ok 1 - total is not defined
          ---
          type: ReferenceError
          tapCaught: returnedPromiseRejection
          ...
        1..1
    not ok 2 - throws # time=3.575ms
    1..2
not ok 2 - test/cart.js # time=530.147ms
"""

WHOLE_STREAMS = {
    "tape": (
        TAPE,
        {
            "adds > should be strictly equal": "passed",
            "adds > should be strictly equal #2": "failed",
            "adds > later": "skipped",
            "subtracts > should be strictly equal": "passed",
        },
    ),
    "node-tap": (
        NODE_TAP,
        {
            "test/tax.js": "failed",
            "test/cart.js > adds > item #1": "passed",
            "test/cart.js > adds > rounds": "skipped",
            "test/cart.js > throws > total is not defined": "failed",
        },
    ),
    "subtests in braces": (
        "1..1\nok 1 - cart # time=2ms {\n    1..2\n    ok 1 - adds\n    ok 2 - drops\n}\n",
        {"cart > adds": "passed", "cart > drops": "passed"},
    ),
    "a group that fails by itself": (
        "# Subtest: cart\n    ok 1 - adds\n    1..1\nnot ok 1 - cart\n1..1\n",
        {"cart > adds": "passed", "cart": "failed"},
    ),
    "no names or numbers": ("1..2\nok\nnot ok\n", {"test 1": "passed", "test 2": "failed"}),
    "several streams": (
        "1..1\nok 1 - a\nmake: next\nok 1 - a\nok 2 - b\n1..2\nTAP version 13\nnot ok 1 - c\n1..1\n",
        {"a": "passed", "a #2": "passed", "b": "passed", "c": "failed"},
    ),
    "other runners' lines around it": (
        "ok\nok\nok\n1..2\nok 1 a\nok\nok 2 b\nok  \tshop\t0.1s\n",
        {"a": "passed", "b": "passed"},
    ),
    "Windows line ends": ("1..1\r\nok 1 - a\r\n", {"a": "passed"}),
    "everything skipped": ("1..0 # SKIP no database\n", {}),
}


@pytest.mark.parametrize(("text", "outcomes"), WHOLE_STREAMS.values(), ids=WHOLE_STREAMS)
async def test_a_whole_stream(tmp_path, text, outcomes):
    checked = await printing(tmp_path, text)
    assert checked.outcomes == outcomes
    assert checked.reading.has_runner
    assert not checked.reading.is_cut_short


BROKEN_STREAMS = {
    "no plan": ("ok 1 - a\n", {"a": "passed"}),
    "fewer than planned": ("1..3\nok 1 a\n", {"a": "passed"}),
    "bail out": ("1..1\nok 1 a\nBail out! No database\n", {"a": "passed", "Bail out!": "failed"}),
    "inside a subtest": ("TAP version 14\n# Subtest: cart\n    ok 1 - a\n", {"cart > a": "passed"}),
    "tape's exception": ("TAP version 13\n# adds\nReferenceError: total is not defined\n", {"adds": "failed"}),
}


@pytest.mark.parametrize(("text", "outcomes"), BROKEN_STREAMS.values(), ids=BROKEN_STREAMS)
async def test_a_stream_that_ends_early_is_cut_short(tmp_path, text, outcomes):
    checked = await printing(tmp_path, text)
    assert checked.outcomes == outcomes
    assert checked.reading.is_cut_short


async def test_ordinary_output_is_not_tap(tmp_path):
    text = "ok  \tshop\t0.1s\ntest_a (T) ...\nok\nok then\nnot ok at all\nok 200 GET /\nok 1 file copied\n1..5 done\n"
    checked = await printing(tmp_path, text)
    assert checked.reading.results == []
    assert not checked.reading.has_runner


async def test_a_failure_has_its_place_cause_and_diagnostics(tmp_path):
    checked = await printing(tmp_path, TAPE + NODE_TAP)
    unequal = checked.by_id["adds > should be strictly equal #2"]
    assert unequal.declared_as == ("adds",)
    assert unequal.cause == "assertion"
    assert "expected: 2" in unequal.output
    thrown = checked.by_id["test/cart.js > throws > total is not defined"]
    assert thrown.suite == "test/cart.js"
    assert thrown.declared_as == ("throws",)
    assert thrown.cause == "missing-name"
    unloaded = checked.by_id["test/tax.js"]
    assert unloaded.is_load_failure
    assert "Cannot find module './tax'" in unloaded.output


async def test_bats(tmp_path):
    tests = '@test "fails" {\n echo the reason\n false\n}\n@test "passes" {\n true\n}\n@test "waits" {\n skip soon\n}\n'
    checked = await run_check(tmp_path, {"cart.bats": tests}, "bats cart.bats")
    assert checked.outcomes == {"fails": "failed", "passes": "passed", "waits": "skipped"}
    assert "the reason" in checked.by_id["fails"].output


PERL = {
    "t/cart.t": "use Test::More; ok 1; is 1, 2, 'total'; subtest tax => sub { pass 'rounds'; done_testing };"
    "done_testing;",
    "t/exit.t": "use Test::More tests => 1; ok 1, 'total'; exit 3;",
    "t/load.t": "use Shop::Missing;",
    "t/skip.t": "use Test::More skip_all => 'no database';",
}


@pytest.mark.parametrize("command", ["prove", "prove -v", "prove -j2 t"])
async def test_prove(tmp_path, command):
    checked = await run_check(tmp_path, PERL, command)
    assert checked.exit_code == 1
    assert checked.outcomes == {
        "t/cart.t > test 1": "passed",
        "t/cart.t > total": "failed",
        "t/cart.t > tax > rounds": "passed",
        "t/exit.t > total": "passed",
        "t/exit.t": "failed",
        "t/load.t": "failed",
    }
    assert checked.by_id["t/load.t"].is_load_failure
    if "-j2" not in command:  # in parallel, the files' messages may interleave
        assert "expected: '2'" in checked.by_id["t/cart.t > total"].output
        assert checked.by_id["t/load.t"].cause == "missing-name"


async def test_tap_that_a_failed_test_printed_is_not_a_report(tmp_path):
    test = "def test_formatter():\n    print('1..1\\nok 1 - sample')\n    assert False\n"
    checked = await run_check(tmp_path, {"test_tap.py": test}, "python -m pytest")
    assert "\nok 1 - sample\n" in checked.output
    assert list(checked.outcomes) == ["test_tap.py::test_formatter"]


@pytest.mark.parametrize("command", ["node --test --test-reporter=tap", "node cart.test.js"])
async def test_the_tap_of_nodes_own_runner_adds_nothing(tmp_path, command):
    tests = """const { describe, it } = require('node:test');
    describe('cart', () => { it('adds', () => {}); it('totals', () => { throw new Error('no'); }); });"""
    checked = await run_check(tmp_path, {"cart.test.js": tests}, command)
    assert sorted(result.outcome for result in checked.reading.results) == ["failed", "passed"]


async def test_tap_beside_another_runner_is_added(tmp_path):
    checked = await run_check(tmp_path, {"test_a.py": "def test_a(): pass"}, "python -m pytest; echo 1..1; echo ok 1 b")
    assert list(checked.outcomes) == ["test_a.py::test_a", "b"]


async def test_a_huge_line_costs_nothing_and_endless_nesting_costs_the_report(tmp_path):
    checked = await printing(tmp_path, "1..2\nok 1 a" + " " * 2**23 + "#\nok 2 b\n")
    assert checked.outcomes == {"a": "passed", "b": "passed"}
    checked = await printing(tmp_path, "1..1\n" + "    " * 1000 + "ok 1 a\n")
    assert checked.reading.problems == [
        "The TAP in the check's output was not read: its subtests are nested too deeply."
    ]
