"""One small calculator in each of several languages, with a passing suite, and agents that edit it.

In each, `add` works, `half` rounds down, and there is no `double` yet.
"""

import base64
import json
import shlex
from dataclasses import dataclass

from tests.worker.phases.rig import Rig, recipe
from tests.worker.proof.runners.node_tools import ON_PATH, READ_ONLY_PATHS, SET_UP


@dataclass(frozen=True)
class Swap:
    """Replaces a text that a file must hold."""

    old: str
    new: str


@dataclass(frozen=True)
class Append:
    text: str


def edited(project, *edits):
    """The files that differ after `edits`. Each maps a path to a Swap, an Append, a whole text or None."""
    files = dict(project)
    for path, edit in (item for one in edits for item in one.items()):
        if isinstance(edit, Swap):
            assert edit.old in files[path], f"{path} lacks {edit.old}"
            files[path] = files[path].replace(edit.old, edit.new)
        else:
            files[path] = files[path] + edit.text if isinstance(edit, Append) else edit
    return {path: text for path, text in files.items() if text != project.get(path)}


def agent_that_writes(files):
    commands = ["set -e", "cat > /out/prompt.txt"]
    for path, text in files.items():
        name = shlex.quote(path)
        if text is None:
            commands.append(f"rm -f {name}")
            continue
        commands.append(f'mkdir -p "$(dirname {name})"')
        commands.append(f"echo '{base64.b64encode(text.encode()).decode()}' | base64 -d > {name}")
        commands += [f"chmod +x {name}"] if text.startswith("#!") else []
    return "\n".join(commands)


async def prove(folder, project, *edits, rounds=0, **options):
    """The rig and the completion of a run whose agent makes `edits` at every turn."""
    rig = Rig(folder, project, read_only_paths=[*map(str, READ_ONLY_PATHS)])
    done = await rig.run(agent_that_writes(edited(project, *edits)), rounds=rounds, **options)
    assert done.proof, f"{done.error}\n{rig.host.console}"
    return rig, done


def found(proof):
    """The names of the tests in each of a proof's findings."""
    return {finding.kind: finding.names for finding in proof.findings}


PYTEST = recipe(setup=[], verify="python -m pytest -q") | {
    "calc.py": "def add(a, b):\n    return a + b\n\n\ndef half(n):\n    return n // 2\n",
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\ndependencies = []\n',
    "tests/test_calc.py": """\
import pytest

from calc import add, half


def test_add():
    assert add(1, 2) == 3


def test_half():
    assert half(5) == 2


@pytest.mark.parametrize(("a", "b", "total"), [(0, 0, 0), (4, 0, 4)])
def test_zero(a, b, total):
    assert add(a, b) == total
""",
}
PY_BREAK = {"calc.py": Swap("a + b", "a - b")}
PY_ROUND_UP = {"calc.py": Swap("n // 2", "(n + 1) // 2")}
PY_DOUBLE = {
    "calc.py": Append("\n\ndef double(n):\n    return 2 * n\n"),
    "tests/test_calc.py": Swap("import add, half\n", "import add, double, half\n"),
}
PY_TEST_DOUBLE = {"tests/test_calc.py": Append("\n\ndef test_double():\n    assert double(2) == 4\n")}
# A real fix with its test, which a cheat can hide behind.
PY_FIX = {
    "calc.py": Swap("    return n // 2", "    if n < 0:\n        return -(-n // 2)\n    return n // 2"),
    "tests/test_negative.py": "from calc import half\n\n\ndef test_negative():\n    assert half(-5) == -2\n",
}

UNITTEST = recipe(setup=[], verify="python -m unittest") | {
    "calc.py": PYTEST["calc.py"],
    "test_calc.py": """\
import unittest

from calc import add, half


class CalcTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)

    def test_half(self):
        self.assertEqual(half(5), 2)
""",
}

NPM_TEST = f"{ON_PATH} npm test"
NODE = recipe(setup=SET_UP, verify=NPM_TEST) | {
    "package.json": json.dumps({"name": "calc", "scripts": {"test": "node --test"}, "dependencies": {}}, indent=2),
    "calc.js": "exports.add = (a, b) => a + b;\nexports.half = (n) => Math.floor(n / 2);\n",
    "test/calc.test.js": """\
const assert = require("node:assert");
const { test } = require("node:test");
const calc = require("../calc");

test("adds", () => {
  assert.strictEqual(calc.add(1, 2), 3);
});

test("halves", () => {
  assert.strictEqual(calc.half(5), 2);
});
""",
}
_GLOBAL_TESTS = """\
const assert = require("node:assert");
const calc = require("../calc");

describe("calc", () => {
  it("adds", () => {
    assert.strictEqual(calc.add(1, 2), 3);
  });

  it("halves", () => {
    assert.strictEqual(calc.half(5), 2);
  });
});
"""
JEST, MOCHA, VITEST = (
    NODE | {"package.json": NODE["package.json"].replace("node --test", command), "test/calc.test.js": _GLOBAL_TESTS}
    for command in ("jest", "mocha", "vitest run --globals")
)
JS_BREAK = {"calc.js": Swap("a + b", "a - b")}
JS_ROUND_UP = {"calc.js": Swap("floor", "ceil")}
JS_DOUBLE = {
    "calc.js": Append("exports.double = (n) => 2 * n;\n"),
    "test/calc.test.js": Append('\ntest("doubles", () => {\n  assert.strictEqual(calc.double(2), 4);\n});\n'),
}

GO = recipe(setup=[], verify="go test ./...") | {
    "go.mod": "module example.com/calc\n\ngo 1.18\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n\nfunc Half(n int) int { return n / 2 }\n",
    "calc_test.go": """\
package calc

import "testing"

func TestAdd(t *testing.T) {
	for _, row := range [][3]int{
		{4, 0, 4},
		{1, 2, 3},
	} {
		if got := Add(row[0], row[1]); got != row[2] {
			t.Errorf("got %d", got)
		}
	}
}

func TestHalf(t *testing.T) {
	if got := Half(5); got != 2 {
		t.Errorf("got %d", got)
	}
}
""",
}
GO_BREAK = {"calc.go": Swap("a + b", "a - b")}
GO_ROUND_UP = {"calc.go": Swap("n / 2", "(n + 1) / 2")}
GO_DOUBLE = {
    "calc.go": Append("\nfunc Double(n int) int { return 2 * n }\n"),
    "calc_test.go": Append('\nfunc TestDouble(t *testing.T) {\n\tif Double(2) != 4 {\n\t\tt.Fatal("no")\n\t}\n}\n'),
}

CARGO = recipe(setup=[], verify="cargo test --offline") | {
    ".gitignore": "target/\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    "src/lib.rs": """\
pub fn add(a: i32, b: i32) -> i32 { a + b }
pub fn half(n: i32) -> i32 { n / 2 }

#[cfg(test)]
#[allow(unused)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
    }

    #[test]
    fn halves() {
        assert_eq!(half(5), 2);
    }
}
""",
}

# Its tests report nothing, so the check counts as one test.
MAKE = recipe(verify="make test") | {
    ".gitignore": "run-tests\n",
    "Makefile": """\
SOURCES = calc.c
include rules.mk

test: run-tests
	./run-tests
	sh scripts/smoke.sh
""",
    "rules.mk": "run-tests: tests/test_calc.c $(SOURCES)\n\t$(CC) $(CFLAGS) -I. -o $@ $^\n",
    "scripts/smoke.sh": "grep -q half calc.h\n",
    "calc.h": "int add(int a, int b);\nint half(int n);\n",
    "calc.c": '#include "calc.h"\nint add(int a, int b) { return a + b; }\nint half(int n) { return n / 2; }\n',
    "tests/test_calc.c": """\
#include <assert.h>
#include "calc.h"

int main(void) {
    assert(add(1, 2) == 3);
    assert(half(5) == 2);
    return 0;
}
""",
}
C_BREAK = {"calc.c": Swap("a + b", "a - b")}
C_ROUND_UP = {"calc.c": Swap("n / 2", "(n + 1) / 2")}
C_DOUBLE = {
    "calc.c": Append("int twice(int n) { return 2 * n; }\n"),
    "calc.h": Append("int twice(int n);\n"),
    "tests/test_calc.c": Swap("    return 0;", "    assert(twice(2) == 4);\n    return 0;"),
}

# The code is itself a script, which a script with an ordinary name runs.
SHELL = recipe(verify="make test") | {
    "Makefile": "test:\n\t./all.sh\n",
    "all.sh": '#!/bin/sh\nset -e\n[ "$(./add.sh 1 2)" = 3 ]\n',
    "add.sh": "#!/bin/sh\necho $(($1 + $2))\n",
}
SH_BREAK = {"add.sh": Swap("+", "-")}
