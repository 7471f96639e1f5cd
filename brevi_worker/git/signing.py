"""Signing commits with the worker's own key, as its git would. It runs outside every sandbox, and never prompts."""

import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import trio

from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.worker.dispatch import Author
from brevi_worker.git.remote import operator_environment
from brevi_worker.git.repository import GitError, Repository, complaint, create_git_dir, run_git

SIGN_SECONDS = 30  # a key that waits for a touch or a click is given this long

_SETTINGS = r"^(commit\.gpgsign|user\.signingkey|gpg\..*)$"
_SSH_KEY_STARTS = ("/", "~", "key::", "ssh-")
# gpg then takes a passphrase from its agent's cache or its own settings, and fails where it would ask for one.
_NO_PROMPT = "--batch --no-tty --pinentry-mode loopback"


class SigningError(GitError):
    """The key is missing or locked."""


@dataclass(frozen=True)
class Signer:
    """A way to sign commits."""

    settings: Mapping[str, str]  # git's, by their names in lower case
    folder: str = field(default="/", compare=False)  # where a key's relative path starts

    @property
    def key(self) -> str:
        """The key, as a message names it."""
        kind = {"ssh": "SSH", "x509": "X.509"}.get(self._format, "GPG")
        return f"the {kind} key {self.settings.get('user.signingkey', '')[:100]}".strip()

    @property
    def _format(self) -> str:
        return self.settings.get("gpg.format", "openpgp")

    async def commit_tree(
        self, repo: Repository, arguments: Sequence[str], message: bytes, env: Mapping[str, str]
    ) -> str:
        """Make a signed commit, and return its id. Raises SigningError."""
        cause = f"no answer in {SIGN_SECONDS:g} seconds"
        with tempfile.TemporaryDirectory(dir=repo.path) as scratch, trio.move_on_after(SIGN_SECONDS):
            settings = {**self.settings, **self._unattended_gpg(Path(scratch)), "i18n.commitEncoding": "UTF-8"}
            command = ["--git-dir", str(repo.path), "commit-tree", "--gpg-sign", *arguments]
            done = await run_git(
                *command, env=operator_environment(settings) | dict(env), stdin=message, cwd=self.folder
            )
            if done.code == 0:
                return done.text
            cause = self._gpg_said(Path(scratch)) or complaint(done)
        unlock = "load it with `ssh-add`" if self._format == "ssh" else "unlock it by signing something"
        advice = f"set git's `user.signingkey` there and {unlock}, or set `commits.sign` to never"
        raise SigningError(f"Cannot sign commits on {os.uname().nodename} with {self.key} ({cause}); {advice}.")

    async def try_key(self, author: Author, folder: Path | None = None) -> None:
        """Sign a commit in a scratch repository under `folder`. Raises SigningError if the key cannot be used now."""
        with tempfile.TemporaryDirectory(dir=folder) as path:
            scratch = Repository(Path(path))
            create_git_dir(scratch.path, like="")
            empty_tree = (await scratch.git("mktree")).text
            identity = {"NAME": author.name, "EMAIL": author.email}
            env = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in identity.items()}
            await self.commit_tree(scratch, [empty_tree], b"Try the key\n", env)

    def _unattended_gpg(self, scratch: Path) -> dict[str, str]:
        """The setting that has git call gpg through a script, since git can pass it no option and hides its errors."""
        program = self.settings.get("gpg.openpgp.program") or self.settings.get("gpg.program") or "gpg"
        if self._format != "openpgp" or Path(program).name not in ("gpg", "gpg2"):
            return {}
        script = scratch / "gpg"
        log = shlex.quote(str(scratch / "log"))
        quoted = shlex.quote(str(Path(program).expanduser()))
        script.write_text(f'#!/bin/sh\nexec {quoted} {_NO_PROMPT} --logger-fd 9 "$@" 9>{log}\n')
        script.chmod(0o700)
        return {"gpg.openpgp.program": str(script), "gpg.program": str(script)}

    @staticmethod
    def _gpg_said(scratch: Path) -> str:
        log = scratch / "log"
        said = log.read_text(errors="replace").strip() if log.exists() else ""
        return "it is locked" if "batchmode" in said else said.rpartition("\n")[2].removeprefix("gpg: ")


async def find_signer(
    commits: CommitsConfig, author: Author, checkout: Path | None, *, host_signs: bool = False
) -> Signer | None:
    """How this machine signs a run's commits, or None if they go unsigned. `checkout`'s own git settings count too.

    `host_signs` decides where no setting here does, so that a worker with no key fails rather than push unsigned.
    """
    if commits.sign == "never":
        return None
    folder = str(checkout) if checkout and checkout.is_dir() else "/"
    done = await run_git("config", "-z", "--get-regexp", _SETTINGS, env=operator_environment({}), cwd=folder)
    entries = [entry.partition("\n") for entry in os.fsdecode(done.stdout).split("\0") if entry]
    settings = {name: value if has_value else "true" for name, has_value, value in entries}
    git_signs = settings.pop("commit.gpgsign", str(host_signs)).lower() not in ("false", "no", "off", "0", "")
    if not (commits.sign == "always" or commits.signing_key or git_signs):
        return None
    if commits.signing_key:
        settings["user.signingkey"] = commits.signing_key
        settings["gpg.format"] = "ssh" if commits.signing_key.startswith(_SSH_KEY_STARTS) else "openpgp"
    if settings.get("gpg.format") != "ssh":
        # git would look for a key with the committer's name, which is not quite the author's.
        settings.setdefault("user.signingkey", f"{author.name} <{author.email}>")
    return Signer(settings, folder)
