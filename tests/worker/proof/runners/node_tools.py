"""Jest, Vitest, Mocha and npm for a sandboxed project, with no network.

Add `READ_ONLY_PATHS` to the sandbox's read-only paths. Then call `give_node_tools(tree)`, or make `SET_UP` the recipe's
set-up. `node_modules/.bin` then holds `jest`, `vitest`, `mocha`, `npm` and `npx`; lead a command with `ON_PATH` to
call them by name.
"""

import os
import subprocess
from pathlib import Path

from tests.isolation import NODE_HOME, ROOT

# BREVI_TEST_NODE_MODULES points the tests at other versions of the runners.
NODE_MODULES = Path(os.environ.get("BREVI_TEST_NODE_MODULES", ROOT / "tests/node_runners/node_modules"))
READ_ONLY_PATHS = (NODE_MODULES, NODE_HOME)
ON_PATH = "PATH=/workspace/node_modules/.bin:$PATH;"

_RUNNERS = ("jest", "vitest", "mocha")
# Links in a folder of the project's own, since Vitest writes its cache beside them.
SET_UP = " && ".join(
    [
        "mkdir -p node_modules/.bin",
        *(f"ln -sfn {NODE_MODULES}/{name} node_modules/{name}" for name in _RUNNERS),
        *(f"ln -sfn {NODE_MODULES}/.bin/{name} node_modules/.bin/{name}" for name in _RUNNERS),
        *(
            f"ln -sfn {NODE_HOME}/lib/node_modules/npm/bin/{name}-cli.js node_modules/.bin/{name}"
            for name in ("npm", "npx")
        ),
    ]
)


def give_node_tools(tree):
    tree.mkdir(parents=True, exist_ok=True)
    subprocess.run(SET_UP, shell=True, cwd=tree, check=True)
