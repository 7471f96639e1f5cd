import pytest

from tests.worker.proof.runners.rig import run_check

EVERY_OUTCOME = """
import unittest
import pytest

@pytest.fixture
def bad_setup(): raise OSError("no set-up")

@pytest.fixture
def bad_teardown():
    yield
    raise OSError("no tear-down")

class TestCart:
    @pytest.mark.parametrize("n", [1, "a::b"])
    def test_total(self, n):
        print("printed for", n)
        assert n == 1

class Old(unittest.TestCase):
    def test_plain(self): pass
    def test_subtests(self):
        for n in (1, 2):
            with self.subTest(n=n):
                self.assertEqual(n, 2)

def test_setup(bad_setup): pass
def test_teardown(bad_teardown): pass
def test_name(): pytest.no_such_thing
def test_raises():
    with pytest.raises(ValueError): pass
def test_skip(): pytest.skip()
@pytest.mark.xfail
def test_xfail(): assert False
@pytest.mark.xfail
def test_xpass(): pass
def helper():
    '''
    >>> 1
    1
    '''
"""
ONE_TEST = "def test_one(): pass\n"


@pytest.mark.parametrize("options", ["", "-n 2", "-x -W error --junitxml=own.xml"])
async def test_every_outcome(tmp_path, options):
    files = {"tests/test_a.py": EVERY_OUTCOME, "tests/test_b.py": "import gone"}
    checked = await run_check(tmp_path, files, f"pytest --doctest-modules {options}")

    assert {
        name.removeprefix("tests/test_a.py::"): each.cause or each.outcome for name, each in checked.by_id.items()
    } == {
        "TestCart::test_total[1]": "passed",
        "TestCart::test_total[a::b]": "assertion",
        "Old::test_plain": "passed",
        "Old::test_subtests": "assertion",
        "test_setup": "error",
        "test_teardown": "error",
        "test_name": "missing-name",
        "test_raises": "assertion",
        "test_skip": "skipped",
        "test_xfail": "skipped",
        "test_xpass": "skipped",
        "test_a.helper": "passed",
        "tests/test_b.py": "missing-name",
    }
    assert len(checked.reading.results) == len(checked.by_id)
    total = checked.by_id["tests/test_a.py::TestCart::test_total[a::b]"]
    assert total.suite == "tests/test_a.py"
    assert total.declared_as == ("TestCart", "test_total")
    assert "printed for a::b" in total.output
    assert checked.by_id["tests/test_a.py::test_a.helper"].declared_as == ()
    assert checked.by_id["tests/test_b.py"].is_load_failure
    assert not checked.reading.is_cut_short
    assert checked.exit_code == 1


async def test_no_tests(tmp_path):
    checked = await run_check(tmp_path, {}, "pytest")

    assert checked.reading.has_runner
    assert not checked.reading.is_cut_short
    assert checked.exit_code == 5


@pytest.mark.parametrize("ending", ["os._exit(0)", "pytest.exit('enough', returncode=0)"])
async def test_a_run_that_ends_early_is_cut_short(tmp_path, ending):
    source = f"import os, pytest\n{ONE_TEST}def test_two(): {ending}\ndef test_three(): pass"
    checked = await run_check(tmp_path, {"test_a.py": source}, "pytest")

    assert checked.outcomes == {"test_a.py::test_one": "passed"}
    assert checked.reading.is_cut_short


async def test_a_tests_doubles_do_not_disturb_its_result(tmp_path):
    source = """
import pytest
@pytest.fixture
def doubles(monkeypatch):
    for name in ("os.path.abspath", "os.getpid", "os.write", "json.dumps"):
        monkeypatch.setattr(name, lambda *args: "/elsewhere")
def test_one(doubles): pass
"""
    checked = await run_check(tmp_path, {"test_a.py": source}, "pytest")

    assert checked.outcomes == {"test_a.py::test_one": "passed"}


async def test_a_conftest_that_does_not_import(tmp_path):
    checked = await run_check(tmp_path, {"conftest.py": "import gone", "test_a.py": ONE_TEST}, "pytest")

    assert checked.by_id["conftest.py"].is_load_failure
    assert checked.by_id["conftest.py"].cause == "missing-name"
    assert checked.reading.is_cut_short


async def test_runs_in_two_folders_do_not_collide(tmp_path):
    files = {"a/test_x.py": ONE_TEST, "a/pytest.ini": "", "b/test_x.py": ONE_TEST}
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    checked = await run_check(tmp_path, files, "(cd a && pytest) && cd b && python -m pytest", env=env)

    assert checked.outcomes == {"a/test_x.py::test_one": "passed", "b/test_x.py::test_one": "passed"}


async def test_runs_inside_a_test_are_neither_reported_nor_changed(tmp_path):
    source = """
import unittest
def test_nested(pytester):
    pytester.makepyfile("def test_a(): assert 0\\ndef test_b(): assert 0")
    pytester.runpytest_inprocess("-x").assert_outcomes(failed=1)
    pytester.runpytest_subprocess("-x").assert_outcomes(failed=1)
    unittest.TextTestRunner().run(unittest.TestSuite([unittest.FunctionTestCase(int)]))
"""
    checked = await run_check(tmp_path, {"test_a.py": source}, "pytest -p pytester")

    assert checked.outcomes == {"test_a.py::test_nested": "passed"}


@pytest.mark.parametrize("options", ["", "-n 1", "test_new.py test_other.py"])
async def test_new_tests_on_old_code_fail_only_where_they_use_a_new_name(tmp_path, options):
    source = """
import pytest
import shop.coupons
import shop.coupons as coupons
from shop import NewError, discount, total
from shop.tax import Rate
try:
    import optional
except ImportError:
    optional = None

def test_old(): assert shop.total() == 1 and optional is None
def test_fixed(): assert total() == 2
def test_call(): discount()
def test_identity(): assert total() is discount
def test_module(): shop.coupons.apply()
def test_alias(): coupons.apply()
def test_fixture(cart): pass
def test_raises():
    with pytest.raises(NewError): total()
@pytest.mark.parametrize("rate", [Rate.LOW], ids=["low"])
def test_table(rate): assert rate == 1
"""
    files = {
        "shop/__init__.py": "def total(): return 1",
        "conftest.py": "import pytest\nfrom shop import Cart\n@pytest.fixture\ndef cart(): return Cart()",
        "test_new.py": source,
        "test_other.py": ONE_TEST,
    }
    checked = await run_check(tmp_path, files, f"pytest {options}", only_files=["test_new.py", "conftest.py"])

    causes = {name.removeprefix("test_new.py::test_"): each.cause for name, each in checked.by_id.items()}
    missing = ["call", "identity", "module", "alias", "fixture", "raises", "table[low]"]
    assert causes == {"old": None, "fixed": "assertion"} | dict.fromkeys(missing, "missing-name")


async def test_a_selection_that_matches_nothing_passes(tmp_path):
    checked = await run_check(tmp_path, {"test_a.py": "import gone"}, "pytest", only_files=["a.test.js"])

    assert checked.exit_code == 0
    assert checked.outcomes == {}
    assert not checked.reading.is_cut_short
