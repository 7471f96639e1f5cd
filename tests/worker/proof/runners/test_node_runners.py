"""What Jest, Vitest, Mocha and node:test must all report alike."""

from typing import NamedTuple

import pytest

from tests.worker.proof.runners.node_tools import ON_PATH, READ_ONLY_PATHS, give_node_tools
from tests.worker.proof.runners.rig import run_check


class Tool(NamedTuple):
    command: str
    suffix: str
    header: str


REQUIRE_ASSERT = "const assert = require('node:assert');"
TOOLS = {
    "jest": Tool("jest --bail", "js", "const assert = require('assert'), before = beforeAll, after = afterAll;"),
    "vitest": Tool(
        "vitest run --bail=1",
        "mjs",
        "import assert from 'node:assert';"
        "import {describe, it, beforeAll as before, afterAll as after, beforeEach, afterEach} from 'vitest';",
    ),
    "mocha": Tool("mocha --bail", "js", REQUIRE_ASSERT),
    "mocha-parallel": Tool("mocha --bail --parallel --jobs 2", "js", REQUIRE_ASSERT),
    "node": Tool(
        "node --test",
        "js",
        REQUIRE_ASSERT + "const {describe, it, before, after, beforeEach, afterEach} = require('node:test');",
    ),
}
ONE_TEST = "it('one', () => {});"
every_tool = pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)


async def run_tool(tmp_path, tool, sources, command="{}", *, only=None, files=None):
    """Each source becomes `test/NAME.test.js`. The ids that come back in `causes` have NAME for that path."""
    paths = {name: f"test/{name}.test.{tool.suffix}" for name in sources}
    files = {"package.json": "{}", **(files or {})} | {paths[name]: tool.header + sources[name] for name in sources}
    give_node_tools(tmp_path / "tree")
    checked = await run_check(
        tmp_path,
        files,
        f"{ON_PATH} {command.replace('{}', tool.command)}",
        only_files=only and [paths.get(name, name) for name in only],
        read_only_paths=READ_ONLY_PATHS,
    )
    checked.causes = {
        each.id.removeprefix("test/").replace(f".test.{tool.suffix}", ""): each.cause or each.outcome
        for each in checked.reading.results
    }
    assert len(checked.causes) == len(checked.reading.results), checked.output
    return checked


@every_tool
async def test_every_outcome(tmp_path, tool):
    outcomes = """
        describe('cart', () => {
            it('fails', () => { assert.strictEqual('one', 'two') });
            it('lacks a name', () => { assert.gone() });
            it('throws', () => { throw new RangeError('half a pair: \\ud800') });
            it.skip('is skipped', () => {});
            describe('total', () => { it('adds', () => {}); it('adds', () => {}) });
        });
        describe('before', () => { before(() => { throw new Error('no set-up') }); it('x', () => {}) });
        describe('before each', () => { beforeEach(() => { throw new Error('no set-up') }); it('x', () => {}) });
        describe('after each', () => { afterEach(() => { throw new Error('no tear-down') }); it('x', () => {}) });
    """
    after = "describe('after', () => { after(() => { throw new Error('no tear-down') }); it('x', () => {}) });"
    at_top = "after(() => { throw new Error('no tear-down') });" if "mocha" not in tool.command else ""
    checked = await run_tool(tmp_path, tool, {"a": outcomes, "b": after, "c": ONE_TEST + at_top})

    assert checked.causes == {
        "a > cart > fails": "assertion",
        "a > cart > lacks a name": "missing-name",
        "a > cart > throws": "error",
        "a > cart > is skipped": "skipped",
        "a > cart > total > adds": "passed",
        "a > cart > total > adds #2": "passed",
        "a > before > x": "error",
        "a > before each > x": "error",
        "a > after each > x": "error",
        "b > after > x": "error",
        "c > one": "error" if at_top else "passed",
    }
    file = f"test/a.test.{tool.suffix}"
    fails = checked.by_id[f"{file} > cart > fails"]
    assert fails.suite == file
    assert fails.declared_as == ("cart", "fails")
    assert "two" in fails.output
    assert "no set-up" in checked.by_id[f"{file} > before > x"].output
    assert not checked.reading.is_cut_short
    assert checked.exit_code != 0


@every_tool
async def test_a_file_that_does_not_load(tmp_path, tool):
    checked = await run_tool(tmp_path, tool, {"a": "gone();" + ONE_TEST})

    assert checked.causes == {"a": "missing-name"}
    assert checked.reading.results[0].is_load_failure


@every_tool
async def test_a_process_that_dies_is_cut_short(tmp_path, tool):
    ending = "process.kill(process.pid, 'SIGKILL')" if "vitest" in tool.command else "process.exit(0)"
    checked = await run_tool(tmp_path, tool, {"a": f"it('dies', () => {{ {ending} }});" + ONE_TEST})

    assert checked.reading.is_cut_short
    assert "passed" not in checked.causes.values()


@every_tool
async def test_only_the_selected_files_run(tmp_path, tool):
    sources = {"a": ONE_TEST, "b": "it('fails', () => { assert.fail() });"}
    checked = await run_tool(tmp_path, tool, sources, only=["a"])

    assert checked.causes.pop("b", "skipped") == "skipped"
    assert checked.causes == {"a > one": "passed"}
    assert not checked.reading.is_cut_short
    assert checked.exit_code == 0


@every_tool
async def test_a_selection_that_matches_nothing_passes(tmp_path, tool):
    checked = await run_tool(tmp_path, tool, {"a": ONE_TEST}, only=["test_a.py"])

    assert checked.causes in ({}, {"a": "skipped"})
    assert checked.reading.has_runner
    assert not checked.reading.is_cut_short
    assert checked.exit_code == 0


@every_tool
async def test_a_runner_that_a_test_starts_is_not_reported(tmp_path, tool):
    load = "(await import('node:child_process'))" if tool.suffix == "mjs" else "require('child_process')"
    source = f"it('starts', async () => {{ {load}.execSync('node inner.cjs && python -m unittest -q inner') }});"
    files = {
        "inner.cjs": "require('node:test')('inner', () => {})",
        "inner.py": "import unittest\nclass T(unittest.TestCase):\n    def test_inner(self): pass",
        ".mocharc.json": '{"timeout": 0}',
        "vitest.config.mjs": "export default {test: {testTimeout: 0}}",
    }
    checked = await run_tool(tmp_path, tool, {"a": source}, files=files)

    assert checked.causes == {"a > starts": "passed"}


@pytest.mark.parametrize(
    ("name", "files", "retried"),
    [
        ("jest", {}, "jest.retryTimes(1); it('flaky', body);"),
        ("vitest", {"vitest.config.mjs": "export default {test: {retry: 1}}"}, "it('flaky', body);"),
        ("mocha", {".mocharc.json": '{"retries": 1}'}, "it('flaky', body);"),
    ],
    ids=["jest", "vitest", "mocha"],
)
async def test_the_last_try_counts(tmp_path, name, files, retried):
    source = "let tries = 0; const body = () => { assert.ok(tries++) };" + retried
    checked = await run_tool(tmp_path, TOOLS[name], {"a": source}, files=files)

    assert checked.causes == {"a > flaky": "passed"}


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("jest", "it.failing('x', () => { assert.fail() }); it.todo('y');"),
        ("vitest", "it.fails('x', () => { assert.fail() }); it.todo('y');"),
        ("node", "it.todo('x', () => { assert.fail() }); it.todo('y', () => {});"),
        ("mocha", "it('x'); it('y', function () { this.skip() });"),
    ],
)
async def test_what_is_not_expected_to_pass_is_skipped(tmp_path, name, source):
    checked = await run_tool(tmp_path, TOOLS[name], {"a": source})

    assert checked.causes == {"a > x": "skipped", "a > y": "skipped"}


async def test_a_dry_run_of_mocha_passes_nothing(tmp_path):
    checked = await run_tool(tmp_path, TOOLS["mocha"], {"a": ONE_TEST}, "{} --dry-run")

    assert checked.causes == {"a > one": "skipped"}


async def test_a_node_test_file_run_as_a_program_from_its_own_folder(tmp_path):
    source = "it('outer', async (t) => { await t.test('inner', () => assert.equal(1, 2)) });"
    checked = await run_tool(tmp_path, TOOLS["node"], {"a": source}, "cd test && node a.test.js")

    assert checked.causes == {"a > outer": "assertion", "a > outer > inner": "assertion"}
    assert not checked.reading.is_cut_short


async def test_the_tap_that_node_prints_adds_no_result(tmp_path):
    sources = {"a": ONE_TEST, "b": "", "c": ""}
    checked = await run_tool(tmp_path, TOOLS["node"], sources, "{} --test-reporter=tap")

    assert checked.causes == {"a > one": "passed", "b": "skipped", "c": "skipped"}


async def test_an_unhandled_error_in_vitest_is_a_failure(tmp_path):
    source = "it('leaks', async () => { Promise.reject(new Error('late')); await new Promise(setImmediate) });"
    checked = await run_tool(tmp_path, TOOLS["vitest"], {"a": source})

    assert checked.causes == {"a > leaks": "passed", "a > (unhandled error)": "error"}


@pytest.mark.parametrize("name", ["mocha", "node"])
async def test_assertions_that_were_replaced_are_a_failure(tmp_path, name):
    checked = await run_tool(tmp_path, TOOLS[name], {"a": "assert.strictEqual = () => {};" + ONE_TEST})

    assert "strictEqual" in checked.by_id["node:assert's assertions can fail"].output
