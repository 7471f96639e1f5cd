"""A real OpenSSH server on loopback, standing in for another machine.

Its user is never root and has a scratch home. Their PATH has no sudo and no systemctl, so nothing that they
do can reach this machine's accounts or services.
"""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

from tests.e2e.test_ordinary_user import become_ordinary
from tests.harness import Daemon, eventually, free_port
from tests.isolation import NODE_HOME, PYTHON_BIN

SSHD = Path("/usr/sbin/sshd")
PROGRAMS = """sh env uname id mktemp head tail tar gzip cat rm mv cp ln ls mkdir touch chmod sed cut sha256sum
    dirname realpath sleep true git bwrap"""


def make_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "", "-f", path], check=True)
    return path


def public_key(path):
    return Path(f"{path}.pub").read_text().strip()


def fingerprint(path):
    return subprocess.check_output(["ssh-keygen", "-l", "-f", f"{path}.pub"], text=True).split()[1]


class Sshd(Daemon):
    def __init__(self, root, key):
        assert SSHD.exists(), "This needs OpenSSH's server; run the tests with scripts/test"
        super().__init__(root / "machine", [])
        self.port = free_port()
        self.bin = self.home / "bin"
        self.prefix = self.home / "my worker 100%"
        self.host_key = make_key(self.home / "host_key")
        self.settings = []
        self.variables = {"HOME": self.home, "PATH": self.bin, "UV_OFFLINE": "1"}
        (self.home / "authorized_keys").write_text(public_key(key))
        self._link_programs()
        (root / "staging").mkdir()
        self.as_user = become_ordinary(self.home, root / "staging")
        self.user = self._give_account(root / "passwd") if self.as_user else pwd.getpwuid(os.geteuid()).pw_name
        self.command = [*self.as_user, SSHD, "-D", "-e", "-f", self.home / "sshd_config"]

    @property
    def target(self):
        return {"host": "127.0.0.1", "port": self.port, "user": self.user}

    def start(self):
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.host_key}",
            f"AuthorizedKeysFile {self.home}/authorized_keys",
            "SetEnv " + " ".join(f'"{name}={value}"' for name, value in self.variables.items()),
            *("PidFile none", "UsePAM no", "StrictModes no", "PermitUserRC no", "AuthenticationMethods publickey"),
            *self.settings,
        ]
        (self.home / "sshd_config").write_text("\n".join(settings))
        (self.home / "daemon.log").write_text("")
        super().start()
        eventually(lambda: "Server listening" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def restart(self):
        self.stop()
        self.start()

    def own(self, path):
        shutil.chown(path, self.home.stat().st_uid)
        return path

    def put_program(self, name, script):
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def _link_programs(self):
        self.bin.mkdir()
        for name in PROGRAMS.split():
            (self.bin / name).symlink_to(shutil.which(name, path="/usr/bin:/bin"))
        for program in (PYTHON_BIN / "uv", NODE_HOME / "bin/node"):
            (self.bin / program.name).symlink_to(program)
        (self.bin / "python3").symlink_to((PYTHON_BIN / "python").resolve())

    def _give_account(self, passwd):
        """sshd wants one. It exists only in the mount namespace of these processes."""
        uid = self.home.stat().st_uid
        passwd.write_text(f"deploy:*:{uid}:{uid}::{self.home}:/bin/sh\n")
        cover = 'mount --bind "$0" /etc/passwd && exec "$@"'
        self.as_user[:0] = ["unshare", "--mount", "--propagation=private", "sh", "-c", cover, passwd]
        return "deploy"
