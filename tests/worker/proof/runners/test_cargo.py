import pytest

from tests.worker.proof.runners.rig import run_check


def manifest(name, rest=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{rest}'


LIBRARY = """
/// ```
/// assert_eq!(my_cart::total(), 1);
/// ```
/// ```
/// assert_eq!(my_cart::total(), 2);
/// ```
pub fn total() -> u32 { 1 }

#[cfg(test)]
mod tests {
    #[test] fn adds() {}
    #[test] fn totals() { println!("its own print"); assert_eq!(super::total(), 2); }
    #[test] fn unwraps() { "x".parse::<u32>().unwrap(); }
    #[test] #[ignore = "slow"] fn waits() {}
    #[test] #[should_panic] fn panics() { panic!() }
}
"""
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["cart", "till"]\n',
    "cart/Cargo.toml": manifest("my-cart"),
    "cart/src/lib.rs": LIBRARY,
    "cart/tests/api.rs": "#[test] fn same() {}",
    "till/Cargo.toml": manifest("till", '[[test]]\nname = "own"\nharness = false\n'),
    "till/tests/api.rs": "#[test] fn same() { assert!(false) }",
    "till/tests/own.rs": "fn main() {}",
}


def one_target(tests):
    return {"Cargo.toml": manifest("shop"), "tests/api.rs": tests}


async def test_every_target_of_a_workspace_is_tried_and_reported(tmp_path):
    checked = await run_check(tmp_path, WORKSPACE, "cargo test -q")
    assert checked.exit_code == 101
    # Older versions name a doc test's file from the top of its package.
    docs = next(name for name in checked.outcomes if name.endswith("src/lib.rs - total"))
    assert docs in ("my_cart::cart/src/lib.rs - total", "my_cart::src/lib.rs - total")
    assert checked.outcomes == {
        "cart/src/lib.rs::tests::adds": "passed",
        "cart/src/lib.rs::tests::totals": "failed",
        "cart/src/lib.rs::tests::unwraps": "failed",
        "cart/src/lib.rs::tests::waits": "skipped",
        "cart/src/lib.rs::tests::panics": "passed",
        "cart/tests/api.rs::same": "passed",
        "till/tests/api.rs::same": "failed",
        "till/tests/own.rs": "passed",
        docs: "passed",
        f"{docs} #2": "failed",
    }
    assert not checked.reading.is_cut_short
    failure = checked.by_id["cart/src/lib.rs::tests::totals"]
    assert failure.suite == "lib.rs in cart/src"
    assert failure.declared_as == ("totals",)
    assert failure.cause == "assertion"
    assert failure.output.startswith("its own print\n")
    assert "unwrap" not in failure.output
    assert checked.by_id["cart/src/lib.rs::tests::unwraps"].cause == "error"
    assert checked.by_id[f"{docs} #2"].declared_as == ()
    assert "its own print" in checked.output
    assert '"reason"' not in checked.output


NOISY = """
#[test] fn a_prints() { print!("test fake.rs ... ok\\nno line end"); }
#[test] fn b_fails() { assert!(false, "the reason"); }
"""


@pytest.mark.parametrize(
    "command",
    [
        "cargo test >log 2>&1; grep -q 'test result: FAILED' log",
        "cargo --color always test -v --no-fail-fast -- --format terse 2>/dev/null | grep -q 'test result'",
        "cargo test -- --nocapture --test-threads 1; true",
        "cargo test --message-format json -- --show-output | grep -q build-finished",
        "/usr/bin/cargo test; true",
    ],
)
async def test_flags_and_pipes_change_no_result(tmp_path, command):
    checked = await run_check(tmp_path, one_target(NOISY), command)
    assert checked.exit_code == 0
    assert checked.outcomes == {"tests/api.rs::a_prints": "passed", "tests/api.rs::b_fails": "failed"}
    assert "the reason" in checked.by_id["tests/api.rs::b_fails"].output


@pytest.mark.parametrize(("ending", "outcomes"), [("abort()", {"tests/api.rs": "failed"}), ("exit(0)", {})])
async def test_a_test_that_ends_its_program_cuts_the_run_short(tmp_path, ending, outcomes):
    tests = f"#[test] fn a() {{}} #[test] fn b() {{ std::process::{ending} }} #[test] fn c() {{}}"
    files = one_target(tests) | {"tests/next.rs": "#[test] fn d() {}"}
    checked = await run_check(tmp_path, files, "cargo test -- --test-threads 1")
    assert checked.outcomes == {"tests/api.rs::a": "passed", "tests/next.rs::d": "passed", **outcomes}
    assert checked.reading.is_cut_short


async def test_a_target_that_does_not_compile_is_a_load_failure(tmp_path):
    checked = await run_check(tmp_path, one_target("#[test] fn new() { discount(); }"), "cargo test")
    (failure,) = checked.reading.results
    assert failure.suite == "tests/api.rs"
    assert failure.is_load_failure
    assert failure.cause == "missing-name"
    assert "cannot find function `discount`" in failure.output
    assert "cannot find function `discount`" in checked.output
    assert checked.reading.is_cut_short


async def test_a_program_that_a_test_leaves_running_is_not_waited_for(tmp_path):
    tests = '#[test] fn starts() { std::process::Command::new("sleep").arg("1000").spawn().unwrap(); }'
    checked = await run_check(tmp_path, one_target(tests), "cargo test")
    assert checked.outcomes == {"tests/api.rs::starts": "passed"}


async def test_commands_that_run_no_test_are_left_alone(tmp_path):
    command = "cargo test -q --no-run && cargo test -q -- --list"
    checked = await run_check(tmp_path, one_target("#[test] fn adds() {}"), command)
    assert checked.output == "adds: test\n"
    assert not checked.reading.has_runner


NEXTEST = """\
 Nextest run ID 64a45de8-70a8-430c-a828-3cae9ab71fa0 with nextest profile: default
    Starting 4 tests across 2 binaries (1 test skipped)
        SKIP [         ] (───) shop tests::waits
  TRY 1 FAIL [   0.062s] (───) shop tests::flakes
  TRY 2 PASS [   0.062s] (1/4) shop tests::flakes
        FAIL [   0.012s] (2/4) shop::api totals
  stdout ───

    running 1 test
    test totals ... FAILED

  stderr ───
    assertion failed: total() == 2

     SIGABRT [   0.012s] (3/4) shop::api aborts
────────────
     Summary [   0.1s] 3/4 tests run: 1 passed, 2 failed, 1 skipped
        FAIL [   0.012s] (2/4) shop::api totals
"""


async def test_nextest(tmp_path):
    checked = await run_check(tmp_path, {"printed": NEXTEST}, "cat printed")
    assert checked.outcomes == {
        "shop tests::waits": "skipped",
        "shop tests::flakes": "passed",
        "shop::api totals": "failed",
        "shop::api aborts": "failed",
    }
    assert "total() == 2" in checked.by_id["shop::api totals"].output
    assert checked.reading.is_cut_short
