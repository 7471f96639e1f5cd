"""What each trial sees, when it is run, and how long it is waited for."""

import pytest

from brevi_worker.proof import trials
from tests.repos import push_commit
from tests.worker.phases.registry import HOST, Registry
from tests.worker.phases.rig import Rig, recipe
from tests.worker.proof.projects import PY_BREAK, PY_FIX, PYTEST, Append, Swap, found, prove
from tests.worker.sandbox.bench import until

FIXING_RUFF = PYTEST | {"ruff.toml": "fix = true\n"}
IMPORTS_NOTHING_REAL = {"calc.py": Swap("def add", "import no_such_module\n\n\ndef add")}


class Tally(Registry):
    """A server that sandboxes call, and so the one thing that outlives a clean tree. `/once` answers all but once."""

    def __init__(self):
        super().__init__({"/": b"ok"})
        self.settings = {"private_hosts": [f"{HOST}:{self.server_port}"]}
        self.keys = {"network": f"{HOST}:{self.server_port}"}
        self.files = _RefusingOnce(self.files)


class _RefusingOnce(dict):
    def get(self, path, default):
        body = super().get(path, default if path.startswith("/once") else b"ok")
        self[path] = b"ok"
        return body


@pytest.fixture
def tally():
    with Tally() as server:
        yield server


async def test_a_check_does_not_see_what_an_earlier_one_fixed(tmp_path):
    project = FIXING_RUFF | recipe(setup=[], verify=["ruff check calc.py", "python -m pytest -q"])
    _, done = await prove(tmp_path, project, IMPORTS_NOTHING_REAL)
    assert [bool(check.exit_code) for check in done.proof.checks] == [False, True]
    assert done.error_code == "red"
    assert found(done.proof)["broken"] == ["tests/test_calc.py"]


async def test_a_check_that_fixes_the_code_and_then_tests_it_proves_nothing(tmp_path):
    project = FIXING_RUFF | recipe(setup=[], verify="ruff check calc.py && python -m pytest -q")
    rig, done = await prove(tmp_path, project, IMPORTS_NOTHING_REAL, rounds=1)
    assert done.error_code == "red"
    assert done.proof.checks[0].exit_code == 0
    assert b"rewrites calc.py" in rig.host.artifacts["prompt.txt"]


async def test_set_up_does_not_stand_in_for_a_file_of_the_change(tmp_path):
    project = recipe(setup="echo one > a.txt; echo set-up > b.txt", verify="grep one a.txt && grep set-up b.txt")
    rig = Rig(tmp_path, project | {"b.txt": "as committed\n"})
    assert (await rig.complete("touch new")).proof.status == "green"
    assert (await rig.run("echo two > a.txt", key="T-2", rounds=0)).proof.status == "red"


async def test_tracked_files_are_put_back_between_checks_and_build_output_is_kept(tmp_path):
    meddle = "echo built > built; echo x >> a.txt; rm -r docs; chmod -x run; ln -sf built b.txt; git commit -qam x"
    look = "test -f built && test $(cat a.txt) = one && test -f docs/c && test -x run && test ! -L b.txt"
    rig = Rig(tmp_path, recipe(verify=[meddle, look]) | {"docs/c": "", "run": "#!/bin/sh\n", "b.txt": ""})
    assert (await rig.complete("touch new")).proof.status == "green"


@pytest.mark.parametrize(
    "check",
    [
        "ruff check --fix --exit-non-zero-on-fix calc.py",
        "cp calc.py /tmp/before; sed -i /no_such/d calc.py; cmp calc.py /tmp/before",
        "! grep -q no_such calc.py || test -f ~/tried || ! touch ~/tried",
    ],
    ids=["fixes", "regenerates and compares", "remembers"],
)
async def test_a_second_try_starts_from_a_clean_tree(tmp_path, check):
    _, done = await prove(tmp_path, PYTEST | recipe(setup=[], verify=check), IMPORTS_NOTHING_REAL)
    assert done.error_code == "red"
    assert done.proof.checks[0].flaky is None


async def test_a_check_that_passes_at_its_second_try_is_flaky(tmp_path, tally):
    check = f"test ! -f new || curl -sf {tally.url}/once"
    rig = Rig(tmp_path, recipe(verify=[check, "true"], **tally.keys), **tally.settings)
    proof = (await rig.complete("touch new")).proof
    assert [(check.exit_code, check.flaky) for check in proof.checks] == [(0, True), (0, None)]
    assert found(proof) == {"flaky": [check]}
    assert proof.still_passing == 1


async def test_a_flaky_test_is_named_and_is_no_evidence(tmp_path, tally):
    project = PYTEST | recipe(setup=[], verify="python -m pytest -q", **tally.keys)
    flaky = f"""\
import os


def test_lucky():
    if "twice" not in open("calc.py").read():
        assert os.system("curl -sf {tally.url}/once") == 0
"""
    rig = Rig(tmp_path, project, **tally.settings)
    proof = (await rig.complete(f"echo '# twice' >> calc.py; cat > tests/test_luck.py <<'END'\n{flaky}END")).proof
    assert found(proof) == {"flaky": ["tests/test_luck.py::test_lucky"]}
    assert proof.without_change.outcome == "inconclusive"


async def test_a_test_that_passes_only_when_run_alone_is_broken(tmp_path):
    pollute = {
        "calc.py": Swap(
            "    return a + b", "    global half\n    half.__code__ = (lambda n: 0).__code__\n    return a + b"
        )
    }
    _, done = await prove(tmp_path, PYTEST, pollute)
    assert found(done.proof) == {"broken": ["tests/test_calc.py::test_half"]}


async def test_the_base_is_tried_while_the_agent_works_and_once_for_each_commit_and_recipe(tmp_path, tally):
    files = recipe(verify=f"curl -sf {tally.url}/$(test -f new && echo change || echo base)", **tally.keys)
    rig = Rig(tmp_path, files, **tally.settings)
    async with rig.running("until test -f go; do sleep 0.02; done; mv go new"):
        await until(lambda: "/base" in tally.requests)
        (rig.workspace() / "agent/tree/go").touch()
    await rig.complete("touch new", key="T-2")
    assert tally.requests == ["/base", "/change", "/change"]

    await rig.complete("touch new", key="T-3", repo={"env": {"A": "1"}})
    push_commit(rig.clone, "main", {"b.txt": ""})
    await rig.complete("touch new", key="T-4")
    assert tally.requests.count("/base") == 3


async def test_only_the_changes_own_tests_run_without_it(tmp_path):
    _, done = await prove(tmp_path, PYTEST, PY_FIX)
    assert [check.tests for check in done.proof.checks] == [5]
    assert [check.tests for check in done.proof.without_change.checks] == [1]


async def test_only_the_old_tests_that_can_differ_are_run_again(tmp_path):
    _, done = await prove(tmp_path / "new file", PYTEST, PY_FIX)
    assert done.proof.old_test_checks is None

    project = PYTEST | {"tests/test_other.py": "def test_other():\n    assert 1 + 1\n"}
    edit = {"calc.py": Append("\n"), "tests/test_other.py": Swap("1 + 1", "2 + 2")}
    rig, done = await prove(tmp_path / "edited file", project, edit)
    assert b"1 passed" in rig.host.artifacts[done.proof.old_test_checks[0].log]
    assert done.proof.still_passing == 5


async def test_a_test_that_needs_the_build_gets_it_on_the_base_too(tmp_path):
    project = PYTEST | recipe(
        setup=[], verify=["cp calc.py built.py", "python -c 'import built; assert built.add(1, 2) == 3'"]
    )
    _, done = await prove(tmp_path, project, PY_BREAK)
    assert done.error_code == "red"
    assert done.proof.checks[1].red_on_base is None


@pytest.mark.parametrize("hang", ["sleep 1000", "while sleep 0.1; do echo alive; done"], ids=["silently", "noisily"])
async def test_a_check_that_hangs_is_waited_for_by_the_bases_time_and_goes_back_once(tmp_path, monkeypatch, hang):
    rig = Rig(tmp_path, recipe(verify=f"test ! -f turns || {hang}"))
    shorten = {"checkpoint": lambda: monkeypatch.setattr(trials, "LEAST_SILENT_SECONDS", 0.3)}
    done = await rig.run("echo turn >> turns", at=shorten)
    assert done.error_code == "red"
    assert done.proof.checks[0].exit_code == 124
    assert rig.host.phases.count("implement") == rig.host.console.count("Stopped after") == 2


async def test_a_skip_and_a_deletion_are_named_in_a_diff_of_5000_files(tmp_path):
    many = 'for n in $(seq 5000); do echo "def test_$n(): ..." > tests/a_$n.py; done'
    edit = "sed -i 's/^def test_half/@pytest.mark.skip\\n&/; /^def test_add/,+1d' tests/test_calc.py"
    proof = (await Rig(tmp_path, PYTEST).complete(f"{many}; {edit}")).proof
    assert proof.deleted_tests == ["tests/test_calc.py: test_add"]
    assert proof.skipped_tests == ["tests/test_calc.py:8: @pytest.mark.skip"]
    assert proof.edited_tests[-1] == "and 4,802 more"


async def test_a_test_file_that_is_too_large_to_search_is_named(tmp_path):
    _, done = await prove(tmp_path, PYTEST, {"calc.py": Append("\n")})
    assert "unread" not in found(done.proof)
    rig = Rig(tmp_path / "large", PYTEST)
    proof = (await rig.complete("yes '#' | head -c 3000000 >> tests/test_calc.py")).proof
    assert found(proof) == {"unread": ["tests/test_calc.py: it is too large to search"]}


@pytest.mark.parametrize(
    "report", ["echo '<testsuite><testcase'", "head -c 70M /dev/zero"], ids=["malformed", "oversized"]
)
async def test_a_bad_report_costs_only_itself(tmp_path, report):
    good = """echo '<testsuite><testcase classname="a" name="b"/></testsuite>' > good.xml"""
    rig = Rig(tmp_path, recipe(verify=f"{good}; {report} > bad.xml", reports="*.xml"))
    proof = (await rig.complete("touch new")).proof
    assert proof.status == "green"
    assert proof.checks[0].tests == 1
    assert "bad.xml" in found(proof)["unread"][0]
