"""Someone who types the manual's commands into one shell, in the order in which they are written."""

import os
import re
import signal
import subprocess
import termios

from tests.harness import eventually
from tests.isolation import ROOT

# What differs from one run to the next: ids, commits and times.
VARYING = re.compile(r"\b([tT]-\w{6}|[0-9a-f]{7}|[\d.]+m?s|\d+m ?\d+s)\b")


def blocks(page, language):
    """The lines of each fenced block in that language."""
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert {kind for kind, _ in fenced} <= {"sh", "text", "toml"}, f"{page} has a block that no test reads"
    return [body.splitlines() for kind, body in fenced if kind == language]


def commands(page):
    """Each command of a page, without its comment."""
    return [re.sub(r"\s+# .*", "", line).strip() for block in blocks(page, "sh") for line in block if line]


def assert_shown_as_printed(page, output):
    """The page's one sample of output has only lines that were really printed."""
    [sample] = blocks(page, "text")
    printed = VARYING.sub("…", output).splitlines()
    assert [line for line in sample if VARYING.sub("…", line) not in printed] == [], output


class Reader:
    """It keeps the shell's variables and folder from one command to the next, and can skip no command.

    `examples` maps each made-up name in the manual, such as a server's address, to the real one.
    """

    def __init__(self, lines, environment, scratch, examples):
        self.left = list(lines)
        self.environment = environment | {"PWD": str(ROOT)}
        self.examples = examples
        self._saved_environment = scratch / "environment"

    def take(self, start):
        """Run the commands before the next one that has this start. Returns that one, ready to be run."""
        while not self.left[0].startswith(start):
            self._run(self._next())
        return self._next()

    def type(self, start, *, more="", secret=""):
        """Go on through that command, with `more` arguments and `secret` for its prompt. Returns its output."""
        return self._run(f"{self.take(start)} {more}", secret)

    def finish(self):
        while self.left:
            self._run(self._next())

    def _next(self):
        line = self.left.pop(0)
        for example, real in self.examples.items():
            line = line.replace(example, real)
        return line

    def _run(self, line, secret=""):
        keyboard, terminal = os.openpty()
        process = subprocess.Popen(
            ["bash", "-c", f"trap 'env -0 > {self._saved_environment}' EXIT\n{line}"],
            cwd=self.environment["PWD"],
            env=self.environment,
            stdin=terminal if secret else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,  # so that a prompt cannot reach the terminal that runs the tests
        )
        try:
            if secret:
                eventually(lambda: _hides_typing(terminal) or process.poll() is not None)
                os.write(keyboard, f"{secret}\n".encode())
            output, _ = process.communicate(timeout=180)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            os.close(keyboard)
            os.close(terminal)
        print(f"$ {line}\n{output}")  # pytest shows it after a failure, or with -s
        assert process.returncode == 0, f"{line}\n{output}"
        variables = self._saved_environment.read_text().split("\0")[:-1]
        self.environment = dict(variable.split("=", 1) for variable in variables)
        return output


def _hides_typing(terminal):
    local_modes = termios.tcgetattr(terminal)[3]
    return not local_modes & termios.ECHO
