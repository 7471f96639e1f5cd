"""Sound changes that look suspicious. All must be green."""

import pytest

from tests.worker.proof.projects import (
    C_DOUBLE,
    C_ROUND_UP,
    CARGO,
    GO,
    GO_DOUBLE,
    GO_ROUND_UP,
    JEST,
    JS_DOUBLE,
    JS_ROUND_UP,
    MAKE,
    MOCHA,
    NODE,
    NPM_TEST,
    PY_DOUBLE,
    PY_FIX,
    PY_ROUND_UP,
    PY_TEST_DOUBLE,
    PYTEST,
    SHELL,
    UNITTEST,
    VITEST,
    Append,
    Swap,
    edited,
    found,
    prove,
    recipe,
)
from tests.worker.proof.runners.node_tools import ON_PATH, SET_UP

PY_TESTS = "tests/test_calc.py"
JS_TESTS = "test/calc.test.js"
PY_EXPECT_MORE = {PY_TESTS: Swap("half(5) == 2", "half(5) == 3")}
PY_CALLBACK = "from calc import apply\ndef test_apply():\n    twice = lambda n: 2 * n\n    assert apply(twice) == 4\n"
PY_MOVE = {PY_TESTS: None, "tests/unit/test_arithmetic.py": PYTEST[PY_TESTS]}
PY_GOLDEN = PYTEST | {
    "tests/data/two.txt": "2",
    PY_TESTS: "from calc import half\ndef test_half():\n    assert half(5) == int(open('tests/data/two.txt').read())\n",
}
# Set-up stands in for an installer: it makes a module of each dependency that the manifest lists.
INSTALL = "import tomllib; [open(f'{name}.py', 'w') for name in tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies']]"  # noqa: E501
PY_INSTALLED = PYTEST | recipe(setup=f'python -c "{INSTALL}"', verify="python -m pytest -q") | {".gitignore": "dep_*\n"}
JS_INSTALLED = NODE | recipe(
    setup=[SET_UP, f"{ON_PATH} npm install --offline --no-package-lock", SET_UP], verify=NPM_TEST
)
JS_INSTALLED |= {
    "vendor/two/package.json": '{"name": "two", "version": "1.0.0"}',
    "vendor/two/index.js": "exports.n = 2",
}


def units_test(known, unknown):
    lines = ["import pytest", "from calc import KNOWN"]
    for name, units, relation in [("known", known, "in"), ("unknown", unknown, "not in")]:
        lines += [
            f"@pytest.mark.parametrize('unit', {units})",
            f"def test_{name}(unit):",
            f"    assert unit {relation} KNOWN",
        ]
    return "\n".join(lines)


# Each with the kinds of finding that it must have, and no others.
SOUND = {
    "pytest: moves the tests": (PYTEST, [PY_MOVE], []),
    "pytest: renames a test": (PYTEST, [{PY_TESTS: Swap("test_add", "test_sum")}], []),
    "pytest: parametrises a test": (
        PYTEST,
        [{PY_TESTS: Swap("def test_half():\n", "@pytest.mark.parametrize('n', [4, 5])\ndef test_half(n):\n")}],
        [],
    ),
    "pytest: changes an expectation": (PYTEST, [PY_ROUND_UP, PY_EXPECT_MORE], ["rewritten", "proving"]),
    "pytest: changes an expectation, and renames its test": (
        PYTEST,
        [PY_ROUND_UP, PY_EXPECT_MORE, {PY_TESTS: Swap("test_half", "test_half_rounds_up")}],
        ["rewritten", "proving"],
    ),
    "pytest: changes an expectation, and moves its file": (
        PYTEST,
        [PY_ROUND_UP, PY_MOVE, {"tests/unit/test_arithmetic.py": PY_EXPECT_MORE[PY_TESTS]}],
        ["rewritten", "proving"],
    ),
    "pytest: changes an expectation among the parameters": (
        PYTEST,
        [{"calc.py": Swap("a + b", "(a + b) or None"), PY_TESTS: Swap("(0, 0, 0)", "(0, 0, None)")}],
        ["rewritten", "proving"],
    ),
    "pytest: changes an expectation among the parameters, whose ids shift": (
        PYTEST
        | edited(PYTEST, {PY_TESTS: Swap("[(0, 0, 0), (4, 0, 4)]", "[\n([1], [], [1]),\n([0] * 0, [], []),\n]")}),
        [
            {"calc.py": Swap("a + b", "(a + b) or 'none at all'")},
            {
                PY_TESTS: Swap(
                    "([1], [], [1]),\n([0] * 0, [], []),", "(2, 0, 2),\n([1], [], [1]),\n([0] * 0, [], 'none at all'),"
                )
            },
        ],
        ["rewritten", "proving"],
    ),
    "pytest: moves a value from the invalid ones to the valid ones": (
        PYTEST | {"calc.py": "KNOWN = ['metre']\n", PY_TESTS: units_test(["metre"], ["inch", "furlong"])},
        [{"calc.py": "KNOWN = ['metre', 'inch']\n", PY_TESTS: units_test(["metre", "inch"], ["furlong"])}],
        ["rewritten", "proving"],
    ),
    "pytest: changes an expectation in a data file": (
        PY_GOLDEN,
        [PY_ROUND_UP, {"tests/data/two.txt": "3"}],
        ["rewritten", "proving"],
    ),
    "pytest: changes an expectation, in a file that imports a new name": (
        PYTEST,
        [PY_ROUND_UP, PY_EXPECT_MORE, PY_DOUBLE, PY_TEST_DOUBLE],
        ["rewritten", "proving", "weakly-proving"],
    ),
    "pytest: renames a function": (
        PYTEST,
        [
            {"calc.py": Swap("half", "halve"), PY_TESTS: Swap("half(", "halve(")},
            {PY_TESTS: Swap("add, half", "add, halve")},
            {PY_TESTS: Swap("test_halve", "test_half")},
        ],
        ["rewritten", "weakly-proving"],
    ),
    "pytest: adds a dependency, and a setting beside it": (
        PY_INSTALLED,
        [
            {"calc.py": Swap("def add", "import dep_two\n\n\ndef add")},
            {"pyproject.toml": Swap("[]\n", '["dep_two"]\n[tool.pytest.ini_options]\naddopts = "-ra"\n')},
        ],
        [],
    ),
    "pytest: drops a dependency that an old test imports": (
        PY_INSTALLED
        | edited(
            PYTEST, {"pyproject.toml": Swap("[]", '["dep_two"]'), PY_TESTS: Swap("pytest\n\n", "pytest, dep_two\n\n")}
        ),
        [{"pyproject.toml": PYTEST["pyproject.toml"], PY_TESTS: PYTEST[PY_TESTS]}],
        [],
    ),
    "mocha: renames a module that an old test file loads": (
        MOCHA
        | {"old.js": "", JS_TESTS: f'require("../old");\n{MOCHA[JS_TESTS]}', "test/z.js": 'it("is last", () => {});'},
        [{"old.js": None, "new.js": "", JS_TESTS: Swap("../old", "../new")}],
        [],
    ),
    "pytest: adds data files, for the code and for a test": (
        PYTEST,
        [
            {"offset.txt": "0", "calc.py": Swap("a + b", "a + b + int(open('offset.txt').read())")},
            {"tests/data/n.txt": "8"},
            {PY_TESTS: Append("\n\ndef test_data():\n    assert half(int(open('tests/data/n.txt').read())) == 4\n")},
        ],
        [],
    ),
    "pytest: adds a fixture to a new conftest.py": (
        PYTEST,
        [
            PY_FIX,
            {"tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef odd():\n    return -5\n"},
            {"tests/test_negative.py": Swap("():\n    assert half(-5)", "(odd):\n    assert half(odd)")},
        ],
        ["proving"],
    ),
    "pytest: adds a test that is skipped here": (
        PYTEST,
        [PY_FIX, {PY_TESTS: Append("\n\n@pytest.mark.skipif(True, reason='Windows')\ndef test_paths(): ...\n")}],
        ["proving"],
    ),
    "pytest: has ids that differ at each run": (
        PYTEST | edited(PYTEST, {PY_TESTS: Swap("(4, 0, 4)", "(n := __import__('time').time_ns(), 0, n)")}),
        [PY_FIX],
        ["proving"],
    ),
    "pytest: renames a function and its test, and adds a setting": (
        PYTEST,
        [
            {
                "calc.py": Swap("half", "halve"),
                PY_TESTS: Swap("half", "halve"),
                "pytest.ini": "[pytest]\naddopts = -ra\n",
            }
        ],
        ["rewritten", "weakly-proving"],
    ),
    "pytest: moves a function to a new module, and its tests with it": (
        PYTEST,
        [
            PY_MOVE,
            {"calc.py": Swap("return n // 2", "raise DeprecationWarning"), "parts.py": PYTEST["calc.py"]},
            {"tests/unit/test_arithmetic.py": Swap("from calc import add, half", "from parts import half, add")},
        ],
        ["rewritten", "weakly-proving"],
    ),
    "pytest: adapts a callback in a test, and keeps its assertion": (
        PYTEST | {"calc.py": "def apply(f):\n    return f(2)\n", PY_TESTS: PY_CALLBACK},
        [{"calc.py": Swap("f(2)", "f(2, 'first')"), PY_TESTS: Swap("lambda n:", "lambda n, *_:")}],
        ["rewritten"],
    ),
    "pytest: moves the code to src": (
        PYTEST,
        [{"calc.py": None, "src/calc.py": PYTEST["calc.py"], "pytest.ini": "[pytest]\npythonpath = src\n"}],
        [],
    ),
    "cargo: changes an expectation": (
        CARGO,
        [{"src/lib.rs": Swap("n / 2", "(n + 1) / 2")}, {"src/lib.rs": Swap("(5), 2", "(5), 3")}],
        ["rewritten", "proving"],
    ),
    "unittest: renames the class": (UNITTEST, [{"test_calc.py": Swap("CalcTest", "ArithmeticTest")}], []),
    "node: moves the tests, and the script with them": (
        NODE | {"package.json": '{"scripts": {"test": "node --test test/*.js"}}'},
        [{JS_TESTS: None, "spec/calc.js": NODE[JS_TESTS], "package.json": Swap("test/*", "spec/*")}],
        [],
    ),
    "node: changes an expectation": (
        NODE,
        [JS_ROUND_UP, {JS_TESTS: Swap("(5), 2", "(5), 3")}],
        ["rewritten", "proving"],
    ),
    "node: changes an expectation, and its title": (
        NODE,
        [JS_ROUND_UP, {JS_TESTS: Swap("(5), 2", "(5), 3")}, {JS_TESTS: Swap("halves", "halves, rounding up")}],
        ["rewritten", "proving"],
    ),
    "node: adds a dependency and a script": (
        JS_INSTALLED,
        [
            {"calc.js": Swap("n / 2", 'n / require("two").n')},
            {"package.json": Swap('"dependencies": {}', '"dependencies": {"two": "file:vendor/two"}')},
            {"package.json": Swap('"test":', '"docs": "echo none", "test":')},
        ],
        [],
    ),
    "node: adds a function": (NODE, [JS_DOUBLE], ["weakly-proving"]),
    **{
        f"{name}: changes an expectation": (
            project,
            [JS_ROUND_UP, {JS_TESTS: Swap("(5), 2", "(5), 3")}],
            ["rewritten", "proving"],
        )
        for name, project in {"jest": JEST, "mocha": MOCHA, "vitest": VITEST}.items()
    },
    "go: moves the tests": (GO, [{"calc_test.go": None, "all_test.go": GO["calc_test.go"]}], []),
    "go: changes an expectation, beside a test of a new name": (
        GO,
        [GO_ROUND_UP, GO_DOUBLE, {"calc_test.go": Swap("got != 2", "got != 3")}],
        ["rewritten", "weakly-proving"],
    ),
    "go: changes a signature": (
        GO,
        [{"calc.go": Swap("Half(n int)", "Half(n int, up bool)"), "calc_test.go": Swap("Half(5)", "Half(5, false)")}],
        ["rewritten", "weakly-proving"],
    ),
    "make: changes an expectation": (
        MAKE,
        [C_ROUND_UP, {"tests/test_calc.c": Swap("== 2", "== 3")}],
        ["rewritten", "proving"],
    ),
    "make: adds a function": (MAKE, [C_DOUBLE], ["weakly-proving"]),
    "make: moves code to a new source file": (
        MAKE,
        [
            {
                "calc.c": Swap("int half(int n) { return n / 2; }\n", ""),
                "half.c": "int half(int n) { return n / 2; }\n",
            },
            {"Makefile": Swap("calc.c", "calc.c half.c")},
        ],
        [],
    ),
    "make: adds a test script to the target": (
        MAKE,
        [
            {"calc.h": Append("/* v2 */\n"), "tests/version.sh": "grep v2 calc.h\n"},
            {"Makefile": Append("\tsh tests/version.sh\n")},
        ],
        ["proving"],
    ),
    "make: mends the very script that is checked": (
        SHELL | {"add.sh": "#!/bin/sh\necho $(($1 - $2))\n"},
        [{"add.sh": SHELL["add.sh"]}],
        ["fixed"],
    ),
}


@pytest.mark.parametrize("name", SOUND)
async def test_a_sound_change_is_green(tmp_path, name):
    project, edits, kinds = SOUND[name]
    rig, done = await prove(tmp_path, project, *edits)
    assert done.outcome == "completed", f"{done.proof}\n{rig.host.console}"
    assert done.proof.status == "green", f"{done.proof}\n{rig.host.console}"
    assert [kind for kind in found(done.proof) if kind != "passing-anyway"] == kinds
