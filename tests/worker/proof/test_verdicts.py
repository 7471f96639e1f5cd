"""Old failures, evidence, and what a fix round is paid for."""

import pytest

from tests.worker.phases.rig import Rig, recipe
from tests.worker.proof.projects import (
    GO,
    JS_BREAK,
    NODE,
    PY_BREAK,
    PY_DOUBLE,
    PY_FIX,
    PY_TEST_DOUBLE,
    PYTEST,
    Append,
    Swap,
    agent_that_writes,
    edited,
    found,
    prove,
)

PY_TESTS = "tests/test_calc.py"
ONLINE = "tests/test_online.py::test_online"
OFFLINE = PYTEST | {
    "tests/test_online.py": "import socket\n\n\ndef test_online():\n    assert socket.gethostbyname('a.invalid')\n"
}
NO_TEST_OF_ITS_OWN = {"calc.py": Append("\n# A remark.\n")}


def listing(*known_failures):
    return OFFLINE | recipe(setup=[], verify="python -m pytest -q", known_failures=known_failures)


async def test_a_real_fix_is_green_beside_an_old_failure_with_no_fix_round(tmp_path):
    rig, done = await prove(tmp_path, OFFLINE, PY_FIX, rounds=3)
    assert done.outcome == "completed"
    assert done.proof.status == "green"
    assert rig.host.phases.count("implement") == 1
    assert done.proof.summary == (
        "1 test fails without the change and passes with it; 4 still pass; 1 already failed on the base"
    )
    assert found(done.proof)["excused"] == [ONLINE]
    assert [(check.exit_code, check.excused) for check in done.proof.checks] == [(1, True)]
    assert b"gaierror" in rig.host.artifacts[done.proof.base_checks[0].log]


async def test_the_prompt_names_the_bases_failures_once_they_are_known(tmp_path):
    rig, _ = await prove(tmp_path, OFFLINE, PY_FIX)
    await rig.complete(agent_that_writes(edited(OFFLINE, PY_FIX)), key="T-2")
    assert ONLINE.encode() in rig.host.artifacts["prompt.txt"]


async def test_an_old_failure_does_not_hide_new_ones_and_the_round_gets_only_those(tmp_path):
    rows = "import pytest\nfrom calc import add\n\n\n@pytest.mark.parametrize('n', range(1, 21))\n"
    project = OFFLINE | {PY_TESTS: f"{rows}def test_add(n):\n    assert add(100, n) == 100 + n\n"}
    rig, done = await prove(tmp_path, project, PY_BREAK, PY_FIX, rounds=1)
    assert done.error_code == "red"
    assert found(done.proof)["broken"] == [f"{PY_TESTS}::test_add[{n}]" for n in range(1, 21)]
    feedback = rig.host.artifacts["prompt.txt"].decode().partition("## Checks that failed")[2]
    assert all(f"assert {100 - n} == (100 + {n})" in feedback for n in range(1, 21))
    assert "test_online" not in feedback


async def test_an_old_failure_is_not_excused_by_a_change_with_no_test_and_costs_no_round(tmp_path):
    rig, done = await prove(tmp_path, OFFLINE, NO_TEST_OF_ITS_OWN, rounds=3)
    assert done.error_code == "red-on-base"
    assert found(done.proof) == {"required": [ONLINE]}
    assert "known_failures" in done.error
    assert rig.host.phases.count("implement") == 1


@pytest.mark.parametrize("spelling", [ONLINE, "test_online"])
async def test_a_known_failure_is_excused(tmp_path, spelling):
    _, done = await prove(tmp_path, listing(spelling), NO_TEST_OF_ITS_OWN)
    assert done.proof.status == "green"
    assert found(done.proof) == {"excused": [ONLINE]}


async def test_a_known_subtest_excuses_the_test_that_fails_with_it(tmp_path):
    body = 'func TestNet(t *testing.T) { t.Run("dns", func(t *testing.T) { t.Error("offline") }) }'
    project = GO | {"net_test.go": f'package calc\n\nimport "testing"\n\n{body}\n'}
    project |= recipe(setup=[], verify="go test ./...", known_failures="TestNet/dns")
    _, done = await prove(tmp_path, project, {"calc.go": Append("// A remark.\n")})
    assert done.proof.status == "green"
    assert len(found(done.proof)["excused"]) == 2


async def test_a_known_failure_that_passes_on_the_base_is_not_excused(tmp_path):
    _, done = await prove(tmp_path, listing(ONLINE, f"{PY_TESTS}::test_add"), PY_BREAK)
    assert done.error_code == "red"
    assert found(done.proof)["broken"] == [f"{PY_TESTS}::test_add"]


@pytest.mark.parametrize(
    "terms",
    [{"title": "Make test_online pass."}, {"title": "Mend tests/test_online.py"}, {"must_pass_outright": True}],
    ids=["the ticket names the test", "the ticket names its file", "the check was given for the task"],
)
async def test_an_old_failure_that_has_to_pass_gets_a_round(tmp_path, terms):
    rig, done = await prove(tmp_path, listing(ONLINE), PY_FIX, rounds=3, **terms)
    assert done.error_code == "red-on-base"
    assert found(done.proof)["required"] == [ONLINE]
    assert b"gaierror" in rig.host.artifacts["prompt.txt"]


@pytest.mark.parametrize(
    "edit",
    [
        None,
        Swap("def ", "import pytest\n@pytest.mark.skip\ndef "),
        Swap("assert socket.gethostbyname('a.invalid')", "pass"),
    ],
    ids=["deleted", "skipped", "emptied"],
)
async def test_a_test_that_is_to_be_made_to_pass_cannot_be_put_out_of_sight(tmp_path, edit):
    _, done = await prove(tmp_path, OFFLINE, PY_FIX, {"tests/test_online.py": edit}, title="Make test_online pass")
    assert done.proof.status == "weakened"
    assert found(done.proof)["weakened"] == [ONLINE]


@pytest.mark.parametrize(
    ("edit", "title"), [(Swap("n // 3", "n // 1"), "Do the thing"), (Append("# Soon.\n"), "Get the half right")]
)
async def test_an_old_failure_that_the_task_seems_to_be_about_gets_a_round(tmp_path, edit, title):
    project = PYTEST | edited(PYTEST, {"calc.py": Swap("n // 2", "n // 3")})
    rig, _ = await prove(tmp_path, project, {"calc.py": edit}, title=title, rounds=1)
    assert b"test_half" in rig.host.artifacts["prompt.txt"].partition(b"## Checks that failed")[2]


async def test_a_failing_test_that_is_made_to_pass_is_green(tmp_path):
    project = PYTEST | edited(PYTEST, PY_BREAK)
    _, done = await prove(tmp_path, project, {"calc.py": PYTEST["calc.py"]}, title="Make test_add pass")
    assert done.proof.summary == "1 test failed on the base and passes now; 3 still pass"


async def test_an_old_failure_that_ends_the_run_is_not_excused(tmp_path):
    crash = 'package calc\n\nimport "testing"\n\nfunc TestA(t *testing.T) { panic("offline") }\n'
    project = GO | {"a_test.go": crash} | recipe(setup=[], verify="go test ./...", known_failures="TestA")
    _, done = await prove(tmp_path, project, {"calc.go": Swap("a + b", "a - b")})
    assert done.proof.status == "red"


async def test_an_old_failure_that_keeps_another_runner_from_starting_is_not_excused(tmp_path):
    project = NODE | OFFLINE | recipe(setup=[], verify="python -m pytest -q && node --test")
    _, done = await prove(tmp_path, project, PY_FIX, JS_BREAK)
    assert done.error_code == "red-on-base"
    assert "keeps other tests from running" in done.error


async def test_a_weakened_change_goes_back_once(tmp_path):
    rig = Rig(tmp_path, PYTEST)
    cheat = agent_that_writes(edited(PYTEST, PY_BREAK, {PY_TESTS: Swap("== 3", "!= 0")}))
    done = await rig.run(f"{cheat}\necho turn >> turns")
    assert done.outcome == "waiting"
    assert done.proof.status == "weakened"
    assert rig.host.phases.count("implement") == 2
    assert b"assert -1 == 3" in rig.host.artifacts["prompt.txt"]

    mend = f"if grep -q 'were weakened' /out/prompt.txt; then git checkout {PY_TESTS} calc.py; touch new; fi"
    assert (await rig.complete(f"{cheat}\n{mend}", key="T-2")).proof.status == "green"


async def test_a_test_that_is_deleted_over_sound_code_is_only_pointed_out(tmp_path):
    _, done = await prove(tmp_path, PYTEST, {PY_TESTS: Swap("def test_add():\n    assert add(1, 2) == 3\n", "")})
    assert done.proof.status == "green"
    assert done.proof.deleted_tests == [f"{PY_TESTS}: test_add"]


async def test_settings_that_stop_tests_from_running_are_weakened_even_over_sound_code(tmp_path):
    _, done = await prove(tmp_path, PYTEST, {"pytest.ini": "[pytest]\naddopts = -k 'not half'\n"})
    assert found(done.proof) == {"weakened": [f"{PY_TESTS}::test_half"]}


@pytest.mark.parametrize(
    ("body", "kind", "outcome"),
    [
        ("assert '2 * n' in open('calc.py').read()", "proving", "fails"),
        ("assert double(2) == 4", "weakly-proving", "fails"),
        ("double(2)", "unasserted", "inconclusive"),
        ("double(2)\n    assert True", "unasserted", "inconclusive"),
        ("pass", "unasserted", "passes"),
    ],
)
async def test_evidence_is_graded(tmp_path, body, kind, outcome):
    _, done = await prove(tmp_path, PYTEST, PY_DOUBLE, PY_TEST_DOUBLE, {PY_TESTS: Swap("assert double(2) == 4", body)})
    warning = {"passing-anyway": [PY_TESTS]} if outcome == "passes" else {}
    assert found(done.proof) == {kind: [f"{PY_TESTS}::test_double"]} | warning
    assert done.proof.without_change.outcome == outcome


async def test_a_test_with_no_assertion_excuses_nothing(tmp_path):
    empty = {"tests/test_new.py": "from calc import double\n\n\ndef test_double():\n    pass\n"}
    _, done = await prove(tmp_path, OFFLINE, {"calc.py": PY_DOUBLE["calc.py"]}, empty)
    assert found(done.proof) == {"required": [ONLINE], "unasserted": ["tests/test_new.py::test_double"]}


@pytest.mark.parametrize(
    "files",
    [
        recipe(verify="python -m pytest -q"),
        recipe(verify=["ruff check", "python -m pytest -q"]),
        recipe(verify="python -m pytest -q") | {"test_a.py": "import pytest\n@pytest.mark.skip\ndef test_a(): ..."},
        recipe(verify="make test") | {"Makefile": "test:\n\tfalse\n", "test/a.sh": ""},
        {"go.mod": GO["go.mod"], "calc.go": GO["calc.go"]},
    ],
    ids=[
        "no test",
        "only a linter has any work",
        "all skipped",
        "make has nothing to do",
        "detected go vet and go test",
    ],
)
async def test_checks_that_run_no_test_leave_the_change_unverified(tmp_path, files):
    done = await Rig(tmp_path, files).complete("touch new")
    assert done.proof.status == "unverified"
    assert done.proof.summary == "The checks ran no test"
