"""Starts brevi's daemons by forking a process that has imported their code, and done nothing else.

The tests start hundreds of daemons, and importing is most of what a start costs. Each is still a process of its own
that runs the real entry point. Daemons that brevi itself starts, as `brevi run` does, import everything as usual.
"""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

from brevi.system import ids

PROGRAMS = Path(sys.executable).parent
ENTRY_POINTS = {PROGRAMS / "brevi": "brevi.cli.main:main", PROGRAMS / "brevi-worker": "brevi_worker.main:main"}

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["brevi.cli.main", "brevi.cli.commands.serve", "brevi_worker.command"])


class ForkedProgram:
    """One of ENTRY_POINTS, running. It has as much of `subprocess.Popen` as the tests use."""

    def __init__(self, command, env, folder, log):
        self.args = [str(word) for word in command]
        entry_point = ENTRY_POINTS[command[0]]
        # Unless it is marked as a daemon, one that a test left running would keep pytest from exiting.
        self._process = _forks.Process(target=_become, args=(entry_point, self.args, env, folder, log), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def _become(entry_point, arguments, env, folder, log):
    """In the new process: take on what an exec would have given it, and run."""
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    with log.open("ab") as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
        os.dup2(output.fileno(), sys.stderr.fileno())
    sys.argv = arguments
    ids._SOURCE.seed()  # it was seeded on import, so every daemon would draw the same ids
    pkgutil.resolve_name(entry_point)()
