"""What the proof says of a change's own tests."""

import pytest

from brevi_worker.proof import trials
from tests.repos import push_commit
from tests.worker.phases.rig import Rig, recipe

SUITE = recipe(verify='for one in tests/*.sh; do sh "$one" || exit 1; done') | {"tests/old.sh": "true\n"}
NEEDS_THE_CHANGE = "echo two > a.txt; echo 'grep two a.txt' > tests/new.sh"


@pytest.mark.parametrize(
    ("files", "agent", "outcome", "exit_codes"),
    [
        ({}, NEEDS_THE_CHANGE, "fails", [1]),
        ({}, "echo two > a.txt; echo 'test -f a.txt' > tests/new.sh", "passes", [0]),
        ({}, "echo true > tests/new.sh", "passes", []),
        ({"tests/old.sh": "grep two a.txt"}, "echo two > a.txt; echo true > tests/new.sh", "inconclusive", [1]),
    ],
    ids=["needs the change", "passes anyway", "only tests", "red on the base"],
)
async def test_new_tests_are_tried_without_the_change(tmp_path, files, agent, outcome, exit_codes):
    rig = Rig(tmp_path, SUITE | files)
    proof = (await rig.complete(agent)).proof
    assert proof.status == "green"
    assert proof.without_change.outcome == outcome
    assert [check.exit_code for check in proof.without_change.checks] == exit_codes
    for check in proof.without_change.checks:
        assert b"[exit code %d]" % check.exit_code in rig.host.artifacts[check.log]
    assert b"[exit code 0]" in rig.host.artifacts[proof.checks[0].log]


async def test_they_are_tried_on_a_base_that_has_moved_once_the_branch_has_caught_up(tmp_path):
    rig = Rig(tmp_path, SUITE)
    await rig.complete(NEEDS_THE_CHANGE)
    push_commit(rig.clone, "main", {"a.txt": "two\n"})
    done = await rig.complete("true", attempt=2)
    assert done.proof.without_change.outcome == "passes"  # the base has since made the same change


async def test_a_test_that_hangs_without_the_change_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "LEAST_SILENT_SECONDS", 3)
    rig = Rig(tmp_path, SUITE)
    done = await rig.complete("echo two > a.txt; echo 'grep two a.txt || sleep 1000' > tests/new.sh")
    assert done.proof.without_change.outcome == "fails"
    assert done.proof.without_change.checks[0].exit_code == 124


async def test_deleted_and_skipped_tests_and_edited_configuration_are_named(tmp_path):
    before = {
        "tests/test_a.py": "".join(f"def test_{name}(): ...\n" for name in ("kept", "dropped", "moved", "off")),
        "tests/test_gone.py": "def test_gone(): ...\n",
        "tests/test_old_name.py": "@pytest.mark.skip\ndef test_renamed_with_its_file(): ...\n",
        'web/a "b".test.ts': "it('adds', f)\nit('divides', f)\n",
        "pyproject.toml": "[project]\nversion = '1'\n",
        "api/pyproject.toml": "",
    }
    after = {
        "tests/test_a.py": "def test_kept(x): ...\n# def test_dropped(): ...\n@pytest.mark.skip\ndef test_off(): ...\n",
        "tests/test_b.py": "def test_moved(): ...\n",
        "tests/test_gone.py": None,
        "tests/test_old_name.py": None,
        "tests/test_new_name.py": before["tests/test_old_name.py"],
        'web/a "b".test.ts': "it.skip('adds', f)\n",
        "pyproject.toml": "[project]\nversion = '2'\n",
        "api/pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k kept'\n",
        ".github/workflows/test.yml": "on: push\n",
    }
    rig = Rig(tmp_path, before | recipe(setup=[], verify=[]))
    await rig.complete("touch new")
    push_commit(rig.clone, "brevi/t-abc123", after)
    proof = (await rig.complete("true", attempt=2)).proof
    assert proof.deleted_tests == ["tests/test_a.py: test_dropped", "tests/test_gone.py", 'web/a "b".test.ts: divides']
    assert proof.skipped_tests == ["tests/test_a.py:3: @pytest.mark.skip", "web/a \"b\".test.ts:1: it.skip('adds', f)"]
    assert proof.edited_config == [".github/workflows/test.yml", "api/pyproject.toml"]
    assert proof.without_change is None  # there was no check to run


async def test_a_c_source_that_a_build_file_lists_is_not_taken_for_part_of_the_checks(tmp_path):
    files = {"Makefile": "test:\n\ttrue\n", "sources.mk": "define SOURCES\nsrc/api.c\nendef\n", "src/api.c": ""}
    rig = Rig(tmp_path, recipe(verify="make test") | files)
    proof = (await rig.complete("echo 'int api;' > src/api.c")).proof
    assert not proof.edited_config
