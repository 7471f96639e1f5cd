"""Each output has the shape of a real program's, and a > marks the line that is to be quoted."""

import pytest

from brevi_worker.workspace.causes import find_cause

OUTPUTS = [
    """>error app@1.0.0: The engine "node" is incompatible with this module. Expected version ">=22". Got "20.1.0"
    error Found incompatible module.
    info Visit the documentation for more about this command.""",
    """npm warn EBADENGINE   required: { node: '>=22' }
    >npm error 404 Not Found - GET https://registry.example/left-pod
    npm error A complete log of this run can be found in: /home/sandbox/.npm/_logs/debug-0.log""",
    """      throw new ERR_UNKNOWN_BUILTIN_MODULE(request);
    >Error [ERR_UNKNOWN_BUILTIN_MODULE]: No such built-in module: node:sqlite
        at Module._load (node:internal/modules/cjs/loader:1031:13)
    Node.js v20.20.2""",
    """Requirement already satisfied: six in ./.venv/lib/python3.11/site-packages (1.16.0)
    >      ModuleNotFoundError: No module named 'Cython'
      note: This error originates from a subprocess, and is likely not a problem with pip.
    error: subprocess-exited-with-error""",
    """checking for sys/event.h... not found
    >main.c:3:5: error: expected declaration
    make: *** [Makefile:2: main] Error 1""",
    """starting
    >giving up""",
]


@pytest.mark.parametrize("marked", OUTPUTS)
def test_the_line_with_the_cause_is_found(marked):
    lines = [line.strip() for line in marked.splitlines()]
    cause = next(line for line in lines if line.startswith(">"))
    output = "".join(f"\x1b[31m{line.removeprefix('>')}\x1b[0m\n" for line in lines)
    assert find_cause(output) == cause.removeprefix(">").strip()


def test_no_output_has_no_cause():
    assert find_cause("\n") == ""
