"""A small project with a history of fixes, whose tests need nothing installed."""

from tests.repos import commit, make_repo

CHECK = "python3 -m unittest"
RECIPE = {"brevi.toml": f'verify = "{CHECK}"\n'}
OFFLINE = {"uv.toml": "offline = true\n"}  # or a detected set-up would fetch pytest from the public index
BUGGY = "def add(a, b):\n    return a + b\n\n\ndef half(n):\n    return n // 2\n"
FIXED = BUGGY.replace("//", "/")


def unit_tests(**assertions):
    """A test module with one test for each keyword, which asserts its expression."""
    methods = "".join(f"\n    def test_{name}(self):\n        assert {code}\n" for name, code in assertions.items())
    return f"import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):{methods}"


def make_calculator(path, files=RECIPE):
    sources = {"calc.py": BUGGY, "test_calc.py": unit_tests(add="calc.add(1, 2) == 3")}
    return make_repo(path, sources | OFFLINE | files)


def fix_half(repo, more_files=None):
    tests = unit_tests(add="calc.add(1, 2) == 3", half="calc.half(1) == 0.5")
    return commit(repo, {"calc.py": FIXED, "test_calc.py": tests, **(more_files or {})}, "Fix half() for odd numbers")
