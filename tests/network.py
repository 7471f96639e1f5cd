"""Loopback stand-ins for what lies between machines."""

import socket
import subprocess
import threading
from contextlib import suppress

from tests.harness import Daemon


def git_daemon(folder, port):
    """Serves the repositories in `folder` as git://127.0.0.1:PORT/NAME, pushes included."""
    program = subprocess.check_output(["git", "--exec-path"], text=True).strip() + "/git-daemon"
    options = ["--listen=127.0.0.1", f"--port={port}", "--export-all", "--enable=receive-pack"]
    return Daemon(folder.with_name(f"{folder.name}-daemon"), [program, *options, f"--base-path={folder}"])


class Cable:
    """A TCP relay that can swallow everything, or drop its connections."""

    def __init__(self, target_port):
        self.is_cut = False
        self._target_port = target_port
        self._ends = []
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def drop(self):
        ends = self._ends
        self._ends = []
        for end in ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            near, _ = self._server.accept()
            try:
                far = socket.create_connection(("127.0.0.1", self._target_port))
            except OSError:
                near.close()
                continue
            self._ends += [near, far]
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                if not self.is_cut:
                    sink.sendall(data)
        with suppress(OSError):
            if not self.is_cut:
                sink.shutdown(socket.SHUT_WR)
