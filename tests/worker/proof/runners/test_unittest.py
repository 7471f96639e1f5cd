import pytest

from tests.worker.proof.runners.rig import run_check

EVERY_OUTCOME = """
import subprocess, sys, unittest

class Cart(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self):
        print("printed")
        self.assertEqual(1, 2)
    def test_name(self): unittest.gone
    @unittest.skip("later")
    def test_skip(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
    @unittest.expectedFailure
    def test_unexpected(self): pass
    def test_subtests(self):
        for n in (1, 2):
            with self.subTest(n=n):
                self.assertEqual(n, 2)
    def test_skipped_subtest(self):
        with self.subTest(): pass
        with self.subTest(): self.skipTest("later")
    def test_nested(self):
        unittest.TextTestRunner().run(unittest.TestSuite([Cart("test_fails")]))
        subprocess.run([sys.executable, "-m", "unittest", "tests.test_a.Cart.test_fails", "gone"])

class Before(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no set-up")
    def test_it(self): pass

class After(unittest.TestCase):
    @classmethod
    def tearDownClass(cls): raise OSError("no tear-down")
    def test_it(self): pass
"""
ONE_TEST = "import unittest\nclass T(unittest.TestCase):\n    def test_one(self): pass\n"


@pytest.mark.parametrize("arguments", ["-b", "-b --failfast tests.test_a tests.test_b"])
async def test_every_outcome(tmp_path, arguments):
    files = {"tests/__init__.py": "", "tests/test_a.py": EVERY_OUTCOME, "tests/test_b.py": "import gone"}
    checked = await run_check(tmp_path, files, f"python -W error -m unittest {arguments}")

    assert {name.removeprefix("tests.test_a."): each.cause or each.outcome for name, each in checked.by_id.items()} == {
        "Cart.test_passes": "passed",
        "Cart.test_fails": "assertion",
        "Cart.test_name": "missing-name",
        "Cart.test_skip": "skipped",
        "Cart.test_expected": "skipped",
        "Cart.test_unexpected": "error",
        "Cart.test_subtests": "assertion",
        "Cart.test_skipped_subtest": "passed",
        "Cart.test_nested": "passed",
        "Before.test_it": "error",
        "After.test_it": "error",
        "tests/test_b.py": "missing-name",
    }
    assert len(checked.reading.results) == len(checked.by_id)
    fails = checked.by_id["tests.test_a.Cart.test_fails"]
    assert fails.suite == "tests/test_a.py"
    assert fails.declared_as == ("Cart", "test_fails")
    assert "1 != 2" in fails.output
    assert "printed" in fails.output
    assert checked.by_id["tests/test_b.py"].is_load_failure
    assert not checked.reading.is_cut_short
    assert checked.exit_code == 1


async def test_ids_tell_programs_and_folders_apart(tmp_path):
    files = {"a/test_x.py": ONE_TEST + "unittest.main()", "b/test_x.py": ONE_TEST}
    checked = await run_check(tmp_path, files, "python a/test_x.py && cd b && python -m unittest")

    suites = {name: each.suite for name, each in checked.by_id.items()}
    assert suites == {"a.test_x.T.test_one": "a/test_x.py", "b::test_x.T.test_one": "b/test_x.py"}


async def test_a_runner_of_the_repositorys_own(tmp_path):
    runner = "import unittest\nunittest.defaultTestLoader.discover('.').run(unittest.TestResult())"
    checked = await run_check(tmp_path, {"test_a.py": ONE_TEST, "run.py": runner}, "python run.py")

    assert checked.outcomes == {"test_a.T.test_one": "passed"}


async def test_a_process_that_exits_midway_is_cut_short(tmp_path):
    source = ONE_TEST + "    def test_two(self): __import__('os')._exit(0)"
    checked = await run_check(tmp_path, {"test_a.py": source}, "python -m unittest")

    assert checked.outcomes == {"test_a.T.test_one": "passed"}
    assert checked.reading.is_cut_short


async def test_a_named_module_with_a_syntax_error(tmp_path):
    checked = await run_check(tmp_path, {"test_a.py": "def ("}, "python -m unittest test_a")

    assert checked.by_id["test_a.py"].is_load_failure
    assert checked.reading.is_cut_short


async def test_only_the_selected_files_run_with_lenient_imports(tmp_path):
    files = {
        "test_new.py": f"from os import newer\n{ONE_TEST}    def test_two(self): newer()",
        "test_other.py": ONE_TEST,
        "test_broken.py": "import gone",
    }
    checked = await run_check(tmp_path, files, "python -m unittest", only_files=["test_new.py"])

    causes = {name: each.cause for name, each in checked.by_id.items()}
    assert causes == {"test_new.T.test_one": None, "test_new.T.test_two": "missing-name"}


@pytest.mark.parametrize("command", ["python -m unittest", "pytest"])
async def test_assertions_that_were_replaced_are_a_failure(tmp_path, command):
    source = ONE_TEST + "unittest.TestCase.assertEqual = lambda *args: None"
    checked = await run_check(tmp_path, {"test_a.py": source}, command)

    assert "assertEqual" in checked.by_id["unittest's assertions can fail"].output
