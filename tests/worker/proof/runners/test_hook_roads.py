"""The hooks reach the runners through whatever starts them, and leave the check as it was."""

import json
import sysconfig

import pytest

from tests.worker.proof.runners.node_tools import ON_PATH, READ_ONLY_PATHS, give_node_tools
from tests.worker.proof.runners.rig import run_check

PACKAGES = sysconfig.get_path("purelib")
NEEDS_SRC = {
    "src/shop.py": "",
    "tests/test_a.py": "import shop, unittest\nclass T(unittest.TestCase):\n    def test_one(self): pass\n",
}
ONE_PASSED = {"tests/test_a.py::T::test_one": "passed"}


@pytest.mark.parametrize(
    "makefile",
    [
        "test:\n\tPYTHONPATH=src pytest",
        "export PYTHONPATH ?= src\ntest:\n\tPYTEST_ADDOPTS=-q python -m pytest",
        "test:\n\tcd src && PYTHONPATH=$$PYTHONPATH:other pytest ../tests",  # the empty entry is the current folder
    ],
)
async def test_a_makefile_that_sets_pythonpath(tmp_path, makefile):
    checked = await run_check(tmp_path, NEEDS_SRC | {"Makefile": makefile}, "make test")

    assert checked.outcomes == ONE_PASSED


async def test_a_virtual_environment_called_by_path_with_pythonpath_set(tmp_path):
    await run_check(tmp_path, NEEDS_SRC, "python -m venv --without-pip .venv")
    checked = await run_check(tmp_path, {}, "PYTHONPATH=src .venv/bin/python -W error -m unittest tests.test_a")

    assert checked.outcomes == {"tests.test_a.T.test_one": "passed"}
    assert "Warning" not in checked.output


async def test_a_check_that_no_hook_reaches_still_passes(tmp_path):
    checked = await run_check(tmp_path, NEEDS_SRC, 'env -i PATH="$PATH" PYTHONPATH=src pytest')

    assert checked.exit_code == 0
    assert not checked.reading.has_runner


async def test_no_shim_pretends_that_a_missing_program_is_there(tmp_path):
    checked = await run_check(tmp_path, {}, "PYTHONPATH=src command -v nox")

    assert checked.exit_code != 0


async def test_tox_with_a_pythonpath_of_its_own(tmp_path):
    settings = f"""
[testenv]
skip_install = true
list_dependencies_command = python -V
setenv = PYTHONPATH=src:{PACKAGES}
commands = python -m pytest
"""
    env = {"VIRTUALENV_NO_SEED": "1"}
    checked = await run_check(tmp_path, NEEDS_SRC | {"tox.ini": settings}, "tox -e py", env=env)

    assert checked.outcomes == ONE_PASSED


async def test_the_hooks_do_not_count_towards_coverage(tmp_path):
    command = "coverage run -m pytest && coverage report --fail-under=100"
    checked = await run_check(tmp_path, NEEDS_SRC, command, env={"PYTHONPATH": "src"})

    assert checked.outcomes == ONE_PASSED
    assert checked.exit_code == 0
    assert "/run/brevi" not in checked.output


async def test_the_repositorys_own_sitecustomize_still_runs(tmp_path):
    files = {"site/sitecustomize.py": "OWNER = 'repository'"}
    command = "python -c 'import sitecustomize; print(sitecustomize.OWNER)'"
    checked = await run_check(tmp_path, files, command, env={"PYTHONPATH": "site"})

    assert checked.output == "repository\n"


@pytest.mark.parametrize("options", ["--experimental-vm-modules", "${NODE_OPTIONS:---experimental-vm-modules}"])
async def test_an_npm_script_that_sets_node_options(tmp_path, options):
    files = {
        "package.json": json.dumps({"type": "module", "scripts": {"test": f"NODE_OPTIONS={options} jest"}}),
        "a.test.js": "import assert from 'node:assert'; it('one', () => assert.ok(import.meta.url));",
    }
    give_node_tools(tmp_path / "tree")
    checked = await run_check(tmp_path, files, f"{ON_PATH} npm test", read_only_paths=READ_ONLY_PATHS)

    assert checked.outcomes == {"a.test.js > one": "passed"}


async def test_node_with_permissions_still_runs(tmp_path):
    checked = await run_check(tmp_path, {}, "node --permission -p '1 + 1'")

    assert checked.output == "2\n"
